//! Runs another program for its effect.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// A service manager may wait out the daemon's queue, which takes up to 120 s.
const DEADLINE: Duration = Duration::from_secs(150);

/// A failure is an error with the program's own words.
pub(crate) fn run(program: impl AsRef<OsStr>, arguments: &[&str]) -> Result<()> {
    let name = format!("`{} {}`", program.as_ref().display(), arguments.join(" "));
    let mut complaints = tempfile::tempfile()?;
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null());
    let child = command.stderr(complaints.try_clone()?).spawn();
    let mut child = child.with_context(|| format!("cannot run {name}"))?;
    let began = Instant::now();
    while child.try_wait()?.is_none() {
        if began.elapsed() > DEADLINE {
            child.kill().and_then(|()| child.wait())?;
            bail!("{name} did not finish within {DEADLINE:?}; run it yourself to see why");
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let mut complaint = Vec::new();
    complaints.rewind().and_then(|()| complaints.read_to_end(&mut complaint))?;
    let complaint = String::from_utf8_lossy(&complaint);
    ensure!(child.wait()?.success(), "{name} failed: {}", complaint.trim());
    Ok(())
}
