//! Becoming the daemon: leaving the starter behind, and winning the lock.

use std::io::{self, PipeWriter, Read, Write};
use std::time::{Duration, Instant};

use agentwire_protocol::Home;
use agentwire_protocol::frame::Channel;
use agentwire_protocol::socket::{ConnectError, Connection};
use anyhow::{Context, Result, bail};
use daemonize::{Daemonize, Outcome};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::SigSet;

use crate::process::umask;
use crate::storage::DaemonLock;

/// How long another holder of the lock has to answer, or to let go.
const RACE_PATIENCE: Duration = Duration::from_secs(10);
/// Room for every caller. macOS starts programs with 256.
const WANTED_DESCRIPTORS: u64 = 8192;
const READY: &str = "ready";
const ALREADY_RUNNING: &str = "already running";

/// Whoever waits to hear whether the daemon came up.
pub(super) enum Starter {
    Foreground,
    /// The process that forked the daemon. It exits once it has been told.
    Waiting(PipeWriter),
    Gone,
}

impl Starter {
    pub(super) fn ready(&mut self) {
        self.tell(READY);
    }

    /// Losing a race to start is no failure, unless this process was meant to *be* the daemon.
    pub(super) fn lost_race(&mut self) -> Result<()> {
        if matches!(self, Self::Foreground) {
            bail!("another daemon is already running; run `agentwire daemon stop` first");
        }
        self.tell(ALREADY_RUNNING);
        Ok(())
    }

    pub(super) fn fail(&mut self, error: &anyhow::Error) {
        match self {
            Self::Foreground => eprintln!("agentwired: {error:#}"),
            _ => self.tell(&format!("{error:#}")),
        }
    }

    fn tell(&mut self, news: &str) {
        if let Self::Waiting(pipe) = self {
            let _ = pipe.write_all(news.as_bytes());
            *self = Self::Gone;
        }
    }
}

/// Lets go of the starter's descriptors, directory, umask and signal mask.
pub(super) fn shed_inheritance() -> Result<()> {
    let listing = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let entries = std::fs::read_dir(listing).into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: Nothing in this process owns a descriptor yet.
        unsafe { nix::libc::close(descriptor) };
    }
    std::env::set_current_dir("/")?;
    umask::make_private();
    SigSet::empty().thread_set_mask()?;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(WANTED_DESCRIPTORS).min(hard), hard);
    Ok(())
}

/// Forks into the background. Only the daemon returns `Ok`; the first process waits for its news,
/// and exits with success or returns the daemon's own reason for failing.
pub(super) fn detach() -> Result<Starter> {
    let (mut reader, writer) = io::pipe()?;
    match Daemonize::new().umask(0o077).execute() {
        Outcome::Child(Ok(_)) => Ok(Starter::Waiting(writer)),
        Outcome::Child(Err(error)) | Outcome::Parent(Err(error)) => {
            bail!("cannot go into the background: {error}")
        }
        Outcome::Parent(Ok(_)) => {
            drop(writer);
            let mut news = String::new();
            reader.read_to_string(&mut news)?;
            match news.as_str() {
                READY | ALREADY_RUNNING => {
                    let _ = writeln!(io::stdout(), "{news}");
                    std::process::exit(0)
                }
                "" => bail!("it died while starting; see `agentwire daemon logs`"),
                _ => bail!(news),
            }
        }
    }
}

pub(super) enum Claim {
    Won(DaemonLock),
    AlreadyRunning,
}

/// Takes the lock, or waits until whoever has it answers.
pub(super) fn claim(home: &Home) -> Result<Claim> {
    let cannot_use = || format!("cannot use {} as AgentWire's home", home.path().display());
    home.create().with_context(cannot_use)?;
    let deadline = Instant::now() + RACE_PATIENCE;
    loop {
        if let Some(lock) = DaemonLock::try_take(home.path()).with_context(cannot_use)? {
            return Ok(Claim::Won(lock));
        }
        match Connection::open(home, Channel::Control, RACE_PATIENCE) {
            Ok(_) => return Ok(Claim::AlreadyRunning),
            Err(ConnectError::NotRunning) if Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(ConnectError::NotRunning) => bail!(
                "another process has locked {} and has no socket there; \
                 if it is the agentwired named in daemon.pid, end it",
                home.path().display()
            ),
            Err(error) => return Err(error.into()),
        }
    }
}
