//! A real tmux server of a world's own.

use std::fs::File;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::world::{quoted, succeed};
use crate::{Client, World, binary, eventually, program};

pub struct Tmux<'a> {
    world: &'a World,
    options: Vec<String>,
}

impl<'a> Tmux<'a> {
    /// The default server, whose socket is in the world's `TMUX_TMPDIR`.
    pub fn new(world: &'a World) -> Self {
        Self::with_options(world, &[])
    }

    pub fn with_options(world: &'a World, options: &[&str]) -> Self {
        Self { world, options: options.iter().map(|&option| option.into()).collect() }
    }

    pub fn command(&self, arguments: &[&str]) -> std::process::Command {
        let mut tmux = self.world.command(program("tmux"));
        tmux.env("LANG", "C.UTF-8").env("SHELL", "/bin/sh").args(["-f", "/dev/null"]);
        tmux.args(&self.options).args(arguments);
        tmux
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        succeed(&mut self.command(arguments)).trim_end().into()
    }

    /// Runs a shell command in a new window of `session`, made detached if need be, and gives the pane.
    pub fn open(&self, session: &str, command: &str) -> String {
        let target = format!("={session}:");
        let exists =
            self.command(&["has-session", "-t", &target]).output().unwrap().status.success();
        let place =
            if exists { ["new-window", "-t", &target] } else { ["new-session", "-s", session] };
        self.run(&[&place[..], &["-d", "-P", "-F", "#{pane_id}", command]].concat())
    }

    /// An agent in `session`. Its environment says nothing of tmux.
    pub fn agent(&self, session: &str) -> Client {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let [input, output] = ["in", "out"].map(|way| self.world.fifo(&format!("{way}{number}")));
        let [shim, home, from, to] =
            [&binary("agentwire-mcp"), &self.world.home, &input, &output].map(|it| quoted(it));
        self.open(session, &format!("exec env -i AGENTWIRE_HOME={home} {shim} <{from} >{to}"));
        Client::attach(File::create(input).unwrap(), File::open(output).unwrap()).initialized()
    }

    /// Runs `agentwire` in `session`, and gives what it printed.
    pub fn agentwire(&self, session: &str, arguments: &str) -> String {
        let output = self.world.fifo("printed");
        self.open(
            session,
            &format!("{} {arguments} >{} 2>&1; cat", quoted(&binary("agentwire")), quoted(&output)),
        );
        let printed = std::fs::read_to_string(&output).unwrap();
        std::fs::remove_file(output).unwrap();
        printed
    }

    pub fn screen(&self, pane: &str) -> String {
        self.run(&["capture-pane", "-p", "-t", pane])
    }

    #[track_caller]
    pub fn wait_for_text(&self, pane: &str, text: &str) {
        struct Witness(String);
        impl Drop for Witness {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    eprintln!("The screen:\n{}", self.0);
                }
            }
        }
        let mut last = Witness(String::new());
        eventually(&format!("the pane shows {text:?}"), || {
            last.0 = self.screen(pane);
            last.0.contains(text)
        });
    }

    /// Types a line as a person pastes it.
    pub fn submit(&self, pane: &str, text: &str) {
        self.run(&["send-keys", "-t", pane, "-l", &format!("\x1b[200~{text}\x1b[201~\r")]);
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let _ = self.command(&["kill-server"]).output();
    }
}
