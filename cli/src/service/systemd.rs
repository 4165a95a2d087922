use std::path::PathBuf;

use anyhow::Result;

use super::Manager;
use crate::installation::folder;
use crate::program::run;

const UNIT: &str = "agentwire.service";

pub(super) struct Systemd;

impl Manager for Systemd {
    fn name(&self) -> &'static str {
        "systemd"
    }

    fn file(&self) -> PathBuf {
        folder("XDG_CONFIG_HOME", "~/.config").join("systemd/user").join(UNIT)
    }

    fn template(&self) -> &'static str {
        include_str!("../../../packaging/service/agentwire.service")
    }

    fn escape(&self, text: &str) -> String {
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%")
    }

    fn enable(&self) -> Result<()> {
        run("systemctl", &["--user", "daemon-reload"])?;
        run("systemctl", &["--user", "enable", "--now", UNIT])
    }

    fn disable(&self) -> Result<()> {
        run("systemctl", &["--user", "disable", "--now", UNIT])
    }

    fn start(&self) -> Result<()> {
        // After five quick failures, systemd refuses to try again until it is told to forget them.
        let _ = run("systemctl", &["--user", "reset-failed", UNIT]);
        run("systemctl", &["--user", "start", UNIT])
    }

    fn stop(&self) -> Result<()> {
        run("systemctl", &["--user", "stop", UNIT])
    }
}
