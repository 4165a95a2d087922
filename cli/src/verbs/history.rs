use agentwire_protocol::Home;
use agentwire_protocol::control::{HistoryEntry, Request};
use anyhow::Result;

use super::Format;
use crate::{client, terminal};

pub(super) fn run(home: &Home, format: Format) -> Result<()> {
    let entries: Vec<HistoryEntry> = client::list(home, &Request::History)?;
    if format.json {
        return terminal::json(&entries);
    }
    if entries.is_empty() {
        terminal::remark("Nothing has been said since the daemon started.");
    }
    let row = |entry: HistoryEntry| {
        let why = entry.error.map(|error| format!("  [{error}]")).unwrap_or_default();
        let room = entry.room.unwrap_or_else(|| "-".into());
        [entry.id.to_string(), entry.state.to_string(), room, entry.spoken + &why]
    };
    terminal::table(&entries.into_iter().map(row).collect::<Vec<_>>())
}
