use std::fs;

use agentwire_harness::sound::Sound;
use agentwire_harness::stage::Stage;
use agentwire_harness::world::printed;
use agentwire_harness::{World, event, eventually};
use serde_json::{Value, json};

use super::{Wire, capped, check, text};

fn paused() -> World {
    let world = capped(Stage::running("queue: {merge_repeats: false}").0);
    world.run(&["pause"]);
    world
}

/// A world whose engine gives whatever is in `sound.wav`, and has these voices.
fn with_engine(voices: usize) -> World {
    let world = capped(World::running(""));
    set_voices(&world, voices);
    world
}

fn set_voices(world: &World, count: usize) {
    let voices = json!(Vec::from_iter((0..count).map(|number| format!("v{number}"))));
    world.configure(&format!(
        "tts: {{backend: command, command: [sh, -c, 'cat ~/sound.wav'], voices: {voices}}}\n\
         audio: {{player: [cat], pause_ms: 0}}\nqueue: {{merge_repeats: false}}"
    ));
}

#[test]
fn one_utterance() {
    let world = paused();
    let speak = |arguments: Value| world.agent().content("speak", arguments).to_string();
    check(10_000, "the limit is", |length| speak(json!({"text": text(length)})));
    check(600, "words per minute", |rate| speak(json!({"text": "x", "rate": rate})));
    check(0, "words per minute", |below| speak(json!({"text": "x", "rate": 50 - below})));
}

#[test]
fn the_queue() {
    let world = paused();
    let say =
        |count| world.agent().content("say", json!({"phrases": vec!["x"; count]})).to_string();
    check(200, "must hold from", say);
    check(200, "already have", |count| {
        let mut agent = world.agent();
        (0..count).map(|_| agent.content("speak", json!({"text": "x"})).to_string()).collect()
    });
    (600..1999).step_by(200).for_each(|waiting| drop(say(200.min(1999 - waiting))));
    check(2000, "2000 utterances are already waiting", |_| say(1));
}

#[test]
fn history() {
    let world = capped(World::running("tts: {backend: none, raw: true}"));
    let mut agent = world.agent();
    let mut speak = |count: usize, text: &str| {
        (0..count).for_each(|_| drop(agent.speak(text)));
        world.history("id")
    };
    assert_eq!((speak(1000, "x")[0].as_str(), speak(1, "x")[0].as_str()), ("1", "2"));
    // Each entry holds its text as it was given and as it was spoken.
    assert_eq!((speak(256, &text(8192)).len(), speak(1, &text(8192)).len()), (256, 256));
}

#[test]
fn voices_in_a_result() {
    let world = with_engine(0);
    check(50, "cut to the first 50", |count| {
        set_voices(&world, count);
        world.agent().call("list_voices", json!({})).to_string()
    });
}

#[test]
fn rooms_whose_voices_are_remembered() {
    let world = World::default();
    let part = |number| json!({"backend": "system", "room": format!("r{number}"), "voice": "en"});
    fs::create_dir_all(world.home.join("state")).unwrap();
    let parts = Vec::from_iter((1..1000).map(part));
    world.write("state/voices.json", json!({"version": 1, "parts": parts}).to_string());
    world.configure("audio: {player: [cat]}");
    world.start();
    let world = capped(world);
    check(1000, "is forgotten", |count| {
        let room = format!("r{count}");
        world.agent_in(&room).speak("x");
        eventually("it is stored", || world.read("state/voices.json").contains(&room));
        if world.read("state/voices.json").contains("\"r1\"") { "" } else { "is forgotten" }.into()
    });
}

#[test]
fn failures_in_a_result() {
    let world = with_engine(0);
    check(5, "and 1 more", |count| {
        let mut agent = world.agent();
        world.run(&["pause"]);
        agent.call("say", json!({"phrases": vec!["x"; count]}));
        world.run(&["resume"]);
        eventually("all have failed", || world.history("state").iter().all(|it| it == "failed"));
        agent.call("stop_speaking", json!({})).to_string()
    });
}

#[test]
fn a_wav_header() {
    let world = with_engine(0);
    Sound::tone(0.1).save(&world.path("plain.wav"));
    let plain = fs::read(world.path("plain.wav")).unwrap();
    check(0, "header is over", |excess| {
        // A chunk's size is even. This one follows the format, and ends at the limit.
        let size = (1 << 20) - 44 + 2 * excess;
        let junk = [b"JUNK", &(size as u32).to_le_bytes()[..], &vec![0; size]].concat();
        fs::write(world.path("sound.wav"), [&plain[..36], &junk, &plain[36..]].concat()).unwrap();
        printed(&world.agentwire(&["say", "x", "--out", "out.wav"]).output().unwrap())
    });
}

#[test]
fn a_piper_model() {
    let world = capped(World::running("tts: {backend: piper}"));
    world.add_voice(agentwire_harness::JOHN);
    let model = world.home.join(format!("voices/{}.onnx", agentwire_harness::JOHN));
    check(1 << 30, "is over", |length| {
        fs::remove_file(&model).unwrap();
        fs::write(&model, [0xff; 16]).unwrap();
        fs::File::options().write(true).open(&model).unwrap().set_len(length as u64).unwrap();
        world.refuse(&["say", "x", "--out", "out.wav"])
    });
}

#[test]
fn muted_rooms() {
    let world = capped(World::silent());
    let mute = |number| {
        let request = json!({"verb": "control", "control": "mute", "room": format!("r{number}")});
        Wire::ask(&world, "", &request)
    };
    (1..1000).for_each(|number| drop(mute(number)));
    check(1000, "1000 rooms are muted", mute);
}

#[test]
fn agents_on_the_roster() {
    let world = capped(World::silent());
    let mut hook = event::prompt();
    hook["verb"] = "hook".into();
    let enrol = |number| drop(Wire::ask(&world, &format!("r{number}"), &hook));
    (1..2048).for_each(enrol);
    for number in [2048, 2049] {
        enrol(number);
        assert_eq!(world.json(&["status"])["agents"].as_array().unwrap().len(), 2048);
    }
}

#[test]
fn a_hooks_input() {
    let world = capped(World::running("tts: {backend: none}\nqueue: {merge_repeats: false}"));
    check(16 << 10, "Middle", |length| {
        let message = format!("One.{}Middle\nLast.", " ".repeat(length - 16));
        world.hook(&format!("r{length}"), event::stop(&message));
        let was_kept = world.history("text").pop().unwrap().contains("Middle");
        if was_kept { "" } else { "Middle was left out" }.into()
    });
}

#[test]
fn a_settings_file() {
    let world = capped(World::silent());
    check(8 << 20, "is over", |length| {
        world.write("daemon.yaml", "#".repeat(length));
        world.run(&["daemon", "status"])
    });
}

#[test]
fn a_services_list_of_voices() {
    let world = capped(World::running(""));
    world.write(".env", "ELEVENLABS_API_KEY=any");
    let list = |pages: usize, bytes: usize| {
        let service = agentwire_harness::service::paged_voices(pages, bytes);
        world.configure(&format!("tts: {{backend: elevenlabs, url: '{}'}}", service.url()));
        printed(&world.agentwire(&["voices"]).output().unwrap())
    };
    check(100, "over 100 pages", |pages| list(pages, 0));
    check(8 << 20, "its answer is over", |bytes| list(1, bytes));
}
