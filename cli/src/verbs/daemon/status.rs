use std::process::ExitCode;
use std::time::Duration;

use agentwire_protocol::control::Status;
use agentwire_protocol::{Home, VERSION};
use anyhow::Result;
use indicatif::HumanDuration;
use serde_json::{Value, json};

use crate::client;
use crate::terminal::{self, out};
use crate::verbs::Format;

/// What init scripts use for "not running".
const NOT_RUNNING: u8 = 3;

pub(super) fn run(home: &Home, format: Format) -> Result<ExitCode> {
    let Some(status) = client::status(home)? else {
        // The exit status is the answer, whether or not anyone reads on.
        let _ = match format.json {
            true => terminal::json(&json!({"running": false, "pid": null, "version": VERSION})),
            false => out!("The daemon is not running; run `agentwire daemon start`."),
        };
        return Ok(NOT_RUNNING.into());
    };
    match format.json {
        true => terminal::json(&status)?,
        false => describe(&status)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(status: &Status) -> Result<()> {
    let state = if status.stopping { "stopping" } else { "running" };
    let uptime = HumanDuration(Duration::from_secs(status.uptime_seconds));
    out!("AgentWire {} is {state}, as process {}, up {uptime}.", status.version, status.pid)?;
    let mut rows = vec![["  callers".to_owned(), status.callers.to_string()]];
    for (key, value) in status.subsystems.values().filter_map(Value::as_object).flatten() {
        let shown = match value {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => continue,
        };
        rows.push([format!("  {}", key.replace('_', " ")), shown]);
    }
    terminal::table(&rows)?;
    if status.version != VERSION {
        out!("warning: release {VERSION} is installed; run `agentwire daemon restart` to use it")?;
    }
    warnings(status).try_for_each(|warning| out!("warning: {warning}"))
}

/// The warnings of the daemon and of all its subsystems.
pub(crate) fn warnings(status: &Status) -> impl Iterator<Item = &str> {
    let theirs = status.subsystems.values().filter_map(|it| it["warnings"].as_array()).flatten();
    status.warnings.iter().map(String::as_str).chain(theirs.filter_map(Value::as_str))
}
