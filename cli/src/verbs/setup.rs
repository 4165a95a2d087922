use agentwire_protocol::control::{Receipt, Request, Speech};
use agentwire_protocol::{Home, VERSION};
use anyhow::Result;

use super::{daemon, say};
use crate::client;
use crate::terminal::out;

const GREETING: &str = "Hello. AgentWire is ready, and your agents can reach you now.";

pub(super) fn run(home: &Home) -> Result<()> {
    if client::status(home)?.is_some_and(|status| status.version != VERSION) {
        daemon::stop(home, daemon::Haste::FinishQueue)?;
    }
    daemon::start(home)?;
    greet(home)?;
    let shim = daemon::sibling("agentwire-mcp")?;
    out!("\nTo let Claude Code speak:\n  claude mcp add --scope user agentwire -- {shim:?}")
}

fn greet(home: &Home) -> Result<()> {
    let speech = Speech { text: GREETING.into(), ..Speech::default() };
    let receipt: Receipt = client::ask(home, &Request::Say { speech: speech.clone(), wait: true })?;
    let Err(unheard) = say::report(&receipt) else {
        return out!("Greeting: {} ({}).", receipt.state, receipt.method);
    };
    // If this works, the backend is sound and only the output is missing.
    let path = home.path().join("greeting.wav");
    say::record(home, speech, &path)?;
    out!("The greeting could not be played: {unheard}")?;
    out!("It is saved as {}", path.display())
}
