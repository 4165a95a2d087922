//! What really comes out of the speakers.

use agentwire_harness::pulse::Pulse;
use agentwire_harness::sound::Sound;
use agentwire_harness::tmux::Tmux;
use agentwire_harness::{World, assert_has};
use serde_json::json;

#[test]
fn six_callers_at_once_are_each_heard_once_whole_and_alone() {
    let world = World::running("tts: {default_voice: en, announce: false}");
    let pulse = Pulse::start(&world, &["desk"]);
    let mut recorder = pulse.record(&world, "desk");
    let tmux = Tmux::new(&world);
    let rooms = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot"];
    let mut agents = rooms.map(|room| (room, tmux.agent(room)));
    let calls = agents.each_mut().map(|(room, agent)| {
        agent.start_call("speak", json!({"text": format!("{room} is done"), "wait": true}))
    });
    for ((room, agent), call) in agents.iter_mut().zip(calls) {
        let result = agent.result(call);
        assert_eq!((&result["state"], &result["room"]), (&json!("spoken"), &json!(room)));
    }
    // An overlap would mix the samples, so finding each exactly shows that there was none.
    let mut heard = recorder.take();
    for room in rooms {
        let places = heard.places_of(&Sound::of_espeak(&world, &[&format!("{room} is done")]));
        assert_eq!(places.len(), 1, "{room}");
        heard.samples[places[0].clone()].fill(0);
    }
    assert!(heard.trimmed().is_empty());
}

#[test]
fn speech_follows_the_default_device_unless_one_is_set() {
    let world = World::running("");
    let pulse = Pulse::start(&world, &["desk", "headset"]);
    // Otherwise the recorder of the default sink would follow the default too.
    pulse.control(&world, &["set-default-source", "desk.monitor"]);
    let mut recorders = ["desk", "headset"].map(|sink| pulse.record(&world, sink));
    let hello = Sound::of_espeak(&world, &["hello"]);
    let mut heard_on = || {
        world.run(&["say", "--wait", "hello"]);
        recorders.each_mut().map(|recorder| recorder.take().places_of(&hello).len())
    };
    assert_eq!(heard_on(), [1, 0]);
    pulse.control(&world, &["set-default-sink", "headset"]);
    assert_eq!(heard_on(), [0, 1]);
    world.configure("audio: {device: desk}");
    assert_eq!(heard_on(), [1, 0]);
    world.configure("audio: {device: attic}");
    assert_has!(world.refuse(&["say", "hello"]), "audio.device \"attic\" doesn't exist");
}

#[test]
fn speech_survives_a_restart_of_the_sound_server() {
    let world = World::running("");
    let pulse = Pulse::start(&world, &["desk"]);
    let mut agent = world.agent();
    let call = agent.start_call("speak", json!({"text": "a long tale ".repeat(50), "wait": true}));
    pulse.record(&world, "desk").onset();
    drop(pulse);
    assert_has!(agent.result(call)["error"], "sound server went away");

    let pulse = Pulse::start(&world, &["desk"]);
    let mut recorder = pulse.record(&world, "desk");
    agent.speak_fully("back");
    assert_eq!(recorder.take().places_of(&Sound::of_espeak(&world, &["back"])).len(), 1);
}

#[test]
fn no_sound_device_is_an_error() {
    let world = World::running("");
    let refusal = || world.agent().refusal("speak", json!({"text": "hello"}));
    assert_has!(refusal(), "no sound device");
    for sinks in [&[][..], &["auto_null"]] {
        let _pulse = Pulse::start(&world, sinks);
        assert_has!(refusal(), "no sound device");
    }
    world.script("aplay", "echo 'audio open error: No such file' >&2; exit 1");
    assert_has!(refusal(), "aplay failed (exit status: 1): audio open error");
    assert_has!(world.status()["voice"]["last_failure"], "no sound device");
}

#[test]
fn with_no_sound_server_the_first_player_that_works_is_used() {
    let world = World::running("");
    world.script("pw-play", "exit 1");
    world.script("aplay", "cat >~/played.wav");
    world.run(&["say", "--wait", "hello"]);
    let played = Sound::of_stream(&std::fs::read(world.path("played.wav")).unwrap());
    assert_eq!(played, Sound::of_espeak(&world, &["hello"]));
}

#[test]
fn a_chosen_player_overrides_the_sound_server() {
    let world = World::default();
    let pulse = Pulse::start(&world, &["desk", "headset"]);
    let mut recorder = pulse.record(&world, "headset");
    world.provide("paplay");
    world.configure("audio: {player: [paplay, --device=headset]}");
    world.start();
    world.run(&["say", "--wait", "hello"]);
    assert_eq!(recorder.take().places_of(&Sound::of_espeak(&world, &["hello"])).len(), 1);
    for (player, expected) in [
        ("[absent]", "check audio.player"),
        ("cat -u", "as a list"),
        ("[sh, -c, 'exit 0']", "quit before it had read"),
        ("[sh, -c, 'sleep 0.6; echo no route >&2; exit 1']", "no route"),
    ] {
        world.configure(&format!("audio:\n  player: {player}"));
        assert_has!(world.refuse(&["say", "hello"]), expected);
    }
}
