use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Manager;
use crate::installation::user_path;
use crate::program::run;

const LABEL: &str = "dev.agentwire.daemon";

pub(super) struct Launchd;

fn domain() -> String {
    format!("gui/{}", nix::unistd::getuid())
}

fn target() -> String {
    format!("{}/{LABEL}", domain())
}

fn is_loaded() -> bool {
    run("launchctl", &["print", &target()]).is_ok()
}

impl Manager for Launchd {
    fn name(&self) -> &'static str {
        "launchd"
    }

    fn file(&self) -> PathBuf {
        user_path(&format!("~/Library/LaunchAgents/{LABEL}.plist"))
    }

    fn template(&self) -> &'static str {
        include_str!("../../../packaging/service/agentwire.plist")
    }

    fn escape(&self, text: &str) -> String {
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
    }

    fn enable(&self) -> Result<()> {
        // launchd reads the file only when it loads it, and an old `disable` would block that.
        self.stop()?;
        run("launchctl", &["enable", &target()])?;
        self.start()
    }

    fn disable(&self) -> Result<()> {
        self.stop()
    }

    fn start(&self) -> Result<()> {
        if is_loaded() {
            return run("launchctl", &["kickstart", &target()]);
        }
        let bootstrap =
            || run("launchctl", &["bootstrap", &domain(), &self.file().to_string_lossy()]);
        // This fails with error 5 for a moment after a bootout.
        let retry = |_| {
            std::thread::sleep(Duration::from_secs(1));
            bootstrap()
        };
        bootstrap().or_else(retry).context("launchd needs you to be logged in at the Mac's screen")
    }

    fn stop(&self) -> Result<()> {
        if is_loaded() { run("launchctl", &["bootout", &target()]) } else { Ok(()) }
    }
}
