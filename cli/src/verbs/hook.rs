//! `agentwire hook`. It always exits 0, and at once unless the daemon is getting it an answer.

use std::io::{self, BufReader, Read};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agentwire_protocol::control::{Hook, Request};
use agentwire_protocol::{Home, environment};
use serde::Deserialize;
use serde_json::Value;

use crate::client::Call;
use crate::terminal;

/// The longest that the agent is kept waiting, by a hung daemon or by input that never ends.
const DEADLINE: Duration = Duration::from_millis(800);
/// The daemon's own agents would be stuck if it missed an event, even on a machine that is swamped.
const SUPERVISED_DEADLINE: Duration = Duration::from_secs(60);
/// A tool's whole output is in there, and is skipped over.
const MAX_INPUT_BYTES: u64 = 64 << 20;
const MAX_TEXT_BYTES: usize = 16 << 10;

static IS_CLAIMED: AtomicBool = AtomicBool::new(false);

pub(super) fn run(supervised: bool) -> ExitCode {
    std::thread::spawn(move || {
        std::thread::sleep(if supervised { SUPERVISED_DEADLINE } else { DEADLINE });
        if !IS_CLAIMED.load(Ordering::SeqCst) {
            std::process::exit(0);
        }
    });
    let _ = report(supervised);
    ExitCode::SUCCESS
}

fn report(supervised: bool) -> anyhow::Result<()> {
    let input = BufReader::new(io::stdin().lock().take(MAX_INPUT_BYTES));
    let mut hook = Hook::deserialize(&mut serde_json::Deserializer::from_reader(input))?;
    // The user's own hooks fire in an agent that the daemon runs, and would say everything twice.
    if !supervised && std::env::var_os(environment::SUPERVISED).is_some() {
        return Ok(());
    }
    hook.supervised = supervised;
    hook.agent_pid = std::env::var("CLAUDE_PID").ok().and_then(|pid| pid.parse().ok());
    hook.unattended = std::env::var("CLAUDE_CODE_SESSION_ATTENDED").is_ok_and(|it| it == "0");
    hook.last_assistant_message.iter_mut().for_each(keep_both_ends);
    for value in hook.tool_input.as_object_mut().into_iter().flat_map(|input| input.values_mut()) {
        if let Value::String(text) = value {
            hook.is_abridged |= text.len() > MAX_TEXT_BYTES;
            keep_both_ends(text);
        }
    }
    let answer: Value =
        Call::start(&Home::locate()?, &Request::Hook(hook.into()))?.finish(|_| {
            IS_CLAIMED.store(true, Ordering::SeqCst);
            Ok(())
        })?;
    if answer.is_null() { Ok(()) } else { terminal::json(&answer) }
}

/// Only the opening and the last line are ever spoken.
fn keep_both_ends(text: &mut String) {
    if text.len() > MAX_TEXT_BYTES {
        let opening = &text[..text.floor_char_boundary(MAX_TEXT_BYTES / 2)];
        let last_line = text.trim_end().rsplit('\n').next().unwrap_or_default();
        let ending =
            &last_line[last_line.ceil_char_boundary(last_line.len().saturating_sub(500))..];
        let close_fence = if opening.matches("```").count() % 2 == 1 { "\n```" } else { "" };
        *text = format!("{opening}{close_fence}\n\n{ending}");
    }
}
