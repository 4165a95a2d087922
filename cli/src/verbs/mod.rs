//! The verbs, one to a file.

mod daemon;
mod history;
mod say;
mod setup;
mod voices;
mod whoami;

use std::process::ExitCode;

use agentwire_protocol::Home;
use anyhow::Result;
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub(crate) enum Verb {
    /// Install a voice, start the daemon and check that you can hear it
    Setup,
    /// Speak some text
    Say(say::Say),
    /// List, add and remove voices
    Voices(voices::Voices),
    /// Show what was said lately, oldest first
    History(Format),
    /// Show the room and the tmux pane that this command runs in
    Whoami(Format),
    /// Start, stop and inspect the daemon
    #[command(subcommand)]
    Daemon(daemon::Verb),
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Verb {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let home = &Home::locate()?;
        match self {
            Self::Setup => setup::run(home),
            Self::Say(say) => say.run(home),
            Self::Voices(voices) => voices.run(home),
            Self::History(format) => history::run(home, format),
            Self::Whoami(format) => whoami::run(home, format),
            Self::Daemon(verb) => return verb.run(home),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
