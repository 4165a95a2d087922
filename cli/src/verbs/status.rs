//! `agentwire status`: one line for tmux's status bar.

use agentwire_protocol::Home;
use agentwire_protocol::control::{Activity, Board, Request};
use anyhow::Result;

use super::Format;
use crate::client;
use crate::terminal::{self, out};

const MAX_NAMES: usize = 2;

pub(super) fn run(home: &Home, format: Format) -> Result<()> {
    match client::ask::<Board>(home, &Request::Board) {
        board if format.json => terminal::json(&board?),
        // tmux would read `#[…]` in a room's name as a style.
        Ok(board) => out!("{}", summary(&board).replace('#', "##").replace(char::is_control, " ")),
        Err(error) if client::is_not_running(&error) => out!("agentwire off"),
        Err(_) => out!("agentwire not answering"),
    }
}

pub(super) fn summary(board: &Board) -> String {
    let in_state = |state| board.agents.iter().filter(move |agent| agent.state == state);
    let waiting: Vec<_> = in_state(Activity::NeedsYou).map(|agent| agent.name.as_str()).collect();
    let counted = |count: usize, what: &str| (count > 0).then(|| format!("{count} {what}"));
    let parts = [
        match waiting.len() {
            1 => Some(format!("{} needs you", waiting[0])),
            2..=MAX_NAMES => Some(format!("{} need you", waiting.join(", "))),
            count => counted(count, "need you"),
        },
        counted(in_state(Activity::Done).count(), "done"),
        counted(in_state(Activity::Working).count(), "working"),
        counted(board.queued, "to say"),
        board.paused.then(|| "paused".into()),
        board.muted.then(|| "muted".into()).or_else(|| counted(board.muted_rooms.len(), "muted")),
        board.failure.as_ref().map(|_| "speech failed".into()),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "quiet".into() } else { parts.join(" | ") }
}
