//! A git checkout named `shop`, and agents to work on it.

use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::world::succeed;
use crate::{Client, World, binary, program, repository};

impl World {
    pub fn add_project(&self) {
        ["git", "tail", "ls", "touch", "stty"].iter().for_each(|name| self.provide(name));
        symlink(binary("agentwire"), self.path("bin/agentwire")).unwrap();
        std::fs::write(self.path(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n")
            .unwrap();
        std::fs::create_dir(self.path("shop")).unwrap();
        std::fs::write(self.path("shop/README"), "A shop.\n").unwrap();
        for command in ["init -b main", "add .", "commit -m Begin"] {
            self.git(command);
        }
    }

    /// A silent world with a project, whose `claude` is the stand-in. `orchestra` is more keys for
    /// that section.
    pub fn with_stand_in(orchestra: &str) -> Self {
        let world = Self::default();
        world.add_project();
        symlink(repository().join("tests/peers/stand-in"), world.path("bin/claude")).unwrap();
        world.configure(&format!(
            "tts: {{backend: none}}\nhttp: {{listen: '127.0.0.1:0'}}\n\
            orchestra: {{enabled: true, {orchestra}}}"
        ));
        world.start();
        world
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        succeed(
            self.command(program("git")).current_dir(self.path("shop")).args(arguments.split(' ')),
        )
        .trim()
        .into()
    }

    pub fn agent_in_project(&self) -> Client {
        Client::spawn(self.command(binary("agentwire-mcp")).current_dir(self.path("shop")))
            .initialized()
    }

    /// Starts a run in the project, and gives its id.
    #[track_caller]
    pub fn orchestrate(&self, mut plan: Value) -> String {
        plan["objective"] = "Improve the shop.".into();
        self.agent_in_project().call("maos_orchestrate", plan)["session_id"]
            .as_str()
            .unwrap()
            .into()
    }

    /// Waits for a run's end, and gives its status.
    #[track_caller]
    pub fn outcome(&self, run: &str) -> Value {
        self.await_run(run, "it ends", |status| !status["summary"].is_null());
        self.run(&["orchestra", "logs", "--follow", run]);
        self.json(&["orchestra", "status", run])
    }

    #[track_caller]
    pub fn await_run(&self, run: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut status = crate::Witness::default();
        crate::eventually(what, || {
            status.0 = self.json(&["orchestra", "status", run]).to_string();
            holds(&serde_json::from_str(&status.0).unwrap())
        });
        serde_json::from_str(&status.0).unwrap()
    }
}
