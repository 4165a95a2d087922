//! The daemon as a service of the user's: a systemd unit, or a launchd agent.

mod launchd;
mod systemd;

use std::path::PathBuf;

use agentwire_daemon::storage;
use agentwire_protocol::Home;
use anyhow::{Result, ensure};

use crate::installation::{on_path, sibling};

pub(crate) trait Manager {
    fn name(&self) -> &'static str;
    fn file(&self) -> PathBuf;
    fn template(&self) -> &'static str;
    /// `text` as it must be written in the template's blanks.
    fn escape(&self, text: &str) -> String;
    /// Takes in the file, and has the daemon start now and at each login.
    fn enable(&self) -> Result<()>;
    fn disable(&self) -> Result<()>;
    fn start(&self) -> Result<()>;
    fn stop(&self) -> Result<()>;
}

pub(crate) fn manager() -> &'static dyn Manager {
    if cfg!(target_os = "macos") || on_path("launchctl").is_some() {
        &launchd::Launchd
    } else {
        &systemd::Systemd
    }
}

/// The manager, if it has a service for this home folder.
pub(crate) fn installed(home: &Home) -> Option<&'static dyn Manager> {
    let manager = manager();
    let text = storage::read_text(&manager.file()).ok()??;
    let line = manager.template().lines().find(|line| line.contains("@HOME@"))?;
    text.contains(line.trim().replace("@HOME@", &manager.escape(home.path().to_str()?)).as_str())
        .then_some(manager)
}

/// The service's file. It gets this shell's PATH, since a service has almost none.
pub(crate) fn definition(manager: &dyn Manager, home: &Home) -> Result<String> {
    let path = std::env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".into());
    let daemon = sibling("agentwired")?.display().to_string();
    let blanks =
        [("@DAEMON@", daemon), ("@HOME@", home.path().display().to_string()), ("@PATH@", path)];
    blanks.iter().try_fold(manager.template().to_owned(), |text, (blank, value)| {
        ensure!(
            !value.contains(char::is_control),
            "{value:?} holds a control character; rename it"
        );
        Ok(text.replace(blank, &manager.escape(value)))
    })
}
