//! `agentwire`: the command for people and scripts. Most verbs ask the daemon and print.

mod attach;
mod client;
mod installation;
mod program;
mod service;
mod terminal;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

/// Lets your coding agents reach you, by voice.
#[derive(Parser)]
#[command(name = "agentwire", version)]
struct Arguments {
    #[command(subcommand)]
    verb: verbs::Verb,
    /// Show an error in tmux's status line, as a key binding should
    #[arg(long)]
    tmux: bool,
}

pub fn main() -> ExitCode {
    let Arguments { verb, tmux } = Arguments::parse();
    match verb.run() {
        Ok(code) => code,
        Err(error) if terminal::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) if tmux && terminal::show_in_tmux(&format!("{error:#}")).is_ok() => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            terminal::complain(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
