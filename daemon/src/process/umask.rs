//! The daemon's own files are private. What is written on the user's behalf is as the user makes
//! it.

use std::sync::OnceLock;

use nix::sys::stat::{Mode, umask};
use tokio::process::Command;

static USERS: OnceLock<Mode> = OnceLock::new();

pub(crate) fn make_private() {
    USERS.get_or_init(|| umask(Mode::S_IRWXG | Mode::S_IRWXO));
}

/// The mask that the daemon was started with, if it has changed it.
pub(crate) fn users() -> Option<Mode> {
    USERS.get().copied()
}

pub(crate) fn restore_for(command: &mut Command) {
    if let Some(mask) = users() {
        let restore = move || {
            umask(mask);
            Ok(())
        };
        // SAFETY: `umask` is async-signal-safe.
        unsafe { command.pre_exec(restore) };
    }
}
