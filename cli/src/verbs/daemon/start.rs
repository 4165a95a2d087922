use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use agentwire_protocol::{Home, environment};
use anyhow::{Context, Result, ensure};

use super::status;
use crate::client;
use crate::terminal::{self, out};

/// Returns once a daemon answers.
pub(crate) fn start(home: &Home) -> Result<()> {
    match client::status(home)? {
        Some(status) if status.stopping => wait_for_exit(home, status.pid)?,
        Some(status) => return out!("The daemon is already running, as process {}.", status.pid),
        None => {}
    }
    let started = command(home)?.arg("--detach").output().context("cannot run agentwired")?;
    let reason = String::from_utf8_lossy(&started.stderr);
    let reason = reason.trim().trim_start_matches("agentwired: ");
    ensure!(started.status.success(), "the daemon did not start: {reason}");
    let status = client::status(home)?;
    let status = status.context("the daemon stopped at once; see `agentwire daemon logs`")?;
    status::warnings(&status).for_each(terminal::warn);
    out!("The daemon is running, as process {}.", status.pid)
}

/// Sends no `stop`, which could reach a daemon that someone else has started meanwhile.
fn wait_for_exit(home: &Home, pid: u32) -> Result<()> {
    terminal::remark("Waiting for the last daemon to finish its queue.");
    while client::status(home)?.is_some_and(|status| status.pid == pid) {
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

pub(super) fn become_daemon(home: &Home) -> Result<()> {
    Err(command(home)?.exec()).context("cannot run agentwired")
}

fn command(home: &Home) -> Result<Command> {
    let mut command = Command::new(sibling("agentwired")?);
    for name in environment::agent_variables() {
        command.env_remove(name);
    }
    command.env(Home::VARIABLE, home.path());
    Ok(command)
}

/// Another of AgentWire's programs, from the same installation as this one.
pub(crate) fn sibling(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.canonicalize()?.with_file_name(name);
    ensure!(path.exists(), "{} is missing; install AgentWire again", path.display());
    Ok(path)
}
