use agentwire_protocol::Home;
use agentwire_protocol::control::{Place, Request};
use anyhow::Result;

use super::Format;
use crate::client;
use crate::terminal::{self, out};

pub(super) fn run(home: &Home, format: Format) -> Result<()> {
    let place: Place = client::ask(home, &Request::Whoami)?;
    match (&place.room, &place.pane) {
        _ if format.json => terminal::json(&place),
        (Some(room), Some(pane)) => out!("{room} (pane {pane})"),
        (Some(room), None) => out!("{room}"),
        (None, _) => out!("No room: this is not running in a tmux pane."),
    }
}
