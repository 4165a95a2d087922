//! Limits, each just under and just over, and the short form of the soak.

use agentwire_harness::discord::TARS;
use agentwire_harness::remote::{Remote, tool};
use agentwire_harness::stage::Stage;
use agentwire_harness::world::{printed, succeed};
use agentwire_harness::{World, assert_has, eventually, program, soak};
use serde_json::{Value, json};

/// A refusal must come without the daemon first swallowing what it refuses.
fn cap_memory(world: &World) {
    succeed(world.command(program("prlimit")).args([
        "--pid",
        &world.daemon_pid().to_string(),
        "--data=400000000",
    ]));
}

#[track_caller]
fn check(limit: usize, refusal: &str, mut attempt: impl FnMut(usize) -> String) {
    let under = attempt(limit);
    assert!(!under.contains(refusal), "{under:.300}");
    assert_has!(attempt(limit + 1), refusal);
}

fn text(length: usize) -> String {
    "x".repeat(length)
}

#[test]
fn the_short_soak() {
    soak::run(20, 1600, 1);
}

#[test]
fn limits_of_speech_and_of_a_connection() {
    let (world, _stage) = Stage::running("queue: {merge_repeats: false}");
    cap_memory(&world);
    world.run(&["pause"]);
    let call = |tool: &str, arguments: Value| world.agent().content(tool, arguments).to_string();
    check(10_000, "the limit is", |length| call("speak", json!({"text": text(length)})));
    check(600, "words per minute", |rate| call("speak", json!({"text": "x", "rate": rate})));
    check(200, "must hold from", |count| call("say", json!({"phrases": vec!["x"; count]})));
    check(200, "already have", |count| {
        let mut agent = world.agent();
        (0..count).map(|_| agent.content("speak", json!({"text": "x"})).to_string()).collect()
    });
    check(256, "at most 256", |length| {
        printed(&world.agentwire(&["whoami"]).env("AGENTWIRE_ROOM", text(length)).output().unwrap())
    });
    check(64, "cancel one first", |count| {
        let mut agent = world.agent();
        (0..count)
            .map(|number| {
                agent
                    .request("resources/subscribe", json!({"uri": format!("x:{number}")}))
                    .to_string()
            })
            .collect()
    });
    check(4 << 20, "over the limit", |length| {
        let (mut agent, line) = (world.agent(), r#"{"jsonrpc":"2.0","id":"a","method":"ping"}"#);
        agent.write(format!("{line}{}\n", " ".repeat(length - line.len())).as_bytes());
        agent.receive().unwrap().to_string()
    });
    check(8 << 20, "is over", |length| {
        world.write("daemon.yaml", "#".repeat(length));
        world.run(&["daemon", "status"])
    });
}

#[test]
fn limits_of_http_and_of_remotes() {
    let world = World::listening("", "");
    cap_memory(&world);
    check(4 << 20, "413", |length| {
        world
            .http("/api/debug/execute-tool", &[&world.bearer()], &json!(text(length - 2)))
            .status
            .to_string()
    });
    check(64, "up to 64", |length| {
        printed(&world.agentwire(&["remote", "add", &text(length)]).output().unwrap())
    });
    let mut count = 0;
    let mut offer = |tools: Value| {
        count += 1;
        let _remote = Remote::offering(&world, &format!("r{count}"), tools);
        let is_read =
            |row: &Value| row["name"] == format!("r{count}") && row["list"] == "advertised";
        eventually("its tools are read", || {
            world.json(&["remote", "list"]).as_array().unwrap().iter().any(is_read)
        });
        world.status()["remote"]["warnings"].to_string()
    };
    check(1000, "after the first", |count| {
        offer((0..count).map(|it| tool(&format!("t{it}"))).collect())
    });
    check(48, "a name has", |length| offer(json!([tool(&text(length))])));
    check(64 << 10, "its schema is over", |length| {
        offer(json!([{"name": "a", "inputSchema": {"title": text(length - 12)}}]))
    });
    check(32, "not the JSON Schema", |depth| {
        offer(
            json!([{"name": "a", "inputSchema": (1..depth).fold(json!({}), |inner, _| json!({"items": inner}))}]),
        )
    });
}

#[test]
fn limits_of_runs() {
    let world = World::with_stand_in("max_agents: 500, max_agents_per_role: {default: 500}");
    // With no agent to run, a plan that passes the limits goes no further.
    std::fs::remove_file(world.path("bin/claude")).unwrap();
    cap_memory(&world);
    let plan = |objective: String, task: String, count| {
        let agents = vec![json!({"role": "qa", "task": task}); count];
        world
            .agent_in_project()
            .content("maos_orchestrate", json!({"objective": objective, "agents": agents}))
            .to_string()
    };
    check(16 << 10, "objective is over", |length| plan(text(length), text(1), 1));
    check(16 << 10, "task is over", |length| plan(text(1), text(length), 1));
    check(100, "RESOURCE_LIMIT", |count| plan(text(1), text(1), count));
}

#[test]
fn limits_of_discord() {
    let (discord, world) = crate::discord::connected("");
    cap_memory(&world);
    std::fs::create_dir(world.path("shop")).unwrap();
    let reply =
        |arguments: Value| world.agent_in_project().content("send_reply", arguments).to_string();
    check(40 * 2000, "attach it as a file", |length| reply(json!({"message": text(length)})));
    assert_eq!(discord.posts(TARS).len(), 40);
    std::fs::write(world.path("shop/a"), "a").unwrap();
    check(10, "at most 10 files", |count| {
        reply(json!({"message": "x", "files": vec!["a"; count]}))
    });
    std::fs::write(world.path("shop/a"), text((10 << 20) + 1)).unwrap();
    assert_has!(reply(json!({"message": "x", "files": ["a"]})), "send less");
    check(16 << 10, "goals are over", |length| {
        world.refuse(&["instance", "start", "--goals", &text(length)])
    });
}
