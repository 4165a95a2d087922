//! A run, in words.

use std::collections::HashMap;

use agentwire_protocol::control::RunEvent;
use anyhow::Result;
use serde_json::Value;

use crate::terminal::{self, out, text};

fn agents(status: &Value) -> impl Iterator<Item = &Value> {
    std::iter::once(&status["orchestrator"])
        .chain(status["agents"].as_array().into_iter().flatten())
}

fn state_of(agent: &Value) -> String {
    match agent["waiting_for_user"] == true {
        true => format!("needs you: agentwire orchestra attach {}", text(&agent["agent_id"])),
        false => text(&agent["state"]),
    }
}

/// Remembers each agent's state, to tell only of changes.
#[derive(Default)]
pub(super) struct Narrator(HashMap<String, String>);

impl Narrator {
    pub(super) fn tell(&mut self, RunEvent { event, data, .. }: &RunEvent) -> Result<()> {
        match event.as_str() {
            "orchestrator-output" => out!("{}", text(&data["line"])),
            "agent-output" => out!("[{}] {}", text(&data["agent_id"]), text(&data["line"])),
            "session-complete" => outcome(data),
            _ => agents(data).try_for_each(|agent| {
                let (name, state) = (text(&agent["name"]), state_of(agent));
                let is_news = self.0.insert(name.clone(), state.clone()).as_ref() != Some(&state);
                if is_news && state != "pending" { out!("  · {name} {state}") } else { Ok(()) }
            }),
        }
    }
}

pub(super) fn outcome(status: &Value) -> Result<()> {
    let why = status["error"].as_str().map(|why| format!(": {why}")).unwrap_or_default();
    out!("Run {} {}{why}.", text(&status["session_id"]), text(&status["state"]))?;
    let folder = text(&status["orchestrator"]["workspace"]);
    match status["branch"].as_str() {
        Some(branch) => out!("Its work is on the branch {branch}."),
        None if std::path::Path::new(&folder).exists() => out!("Its work is in {folder}."),
        None => Ok(()),
    }
}

pub(super) fn status(status: &Value) -> Result<()> {
    out!("{}\n", text(&status["objective"]))?;
    let figure = |value: &Value, unit: &str| {
        value.as_u64().map(|it| format!("{it}{unit}")).unwrap_or_default()
    };
    let row = |agent: &Value| {
        [
            text(&agent["name"]),
            figure(&agent["cpu_percent"], "% CPU"),
            figure(&agent["memory_mb"], " MiB"),
            state_of(agent),
            text(&agent["error"]),
        ]
    };
    terminal::table(&Vec::from_iter(agents(status).map(row)))?;
    out!("")?;
    outcome(status)
}
