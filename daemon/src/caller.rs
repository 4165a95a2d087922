//! Who is on the other end of a connection.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use agentwire_protocol::control::Place;
use agentwire_protocol::frame::{Channel, Hello};
use anyhow::{Result, ensure};
use parking_lot::Mutex;

use crate::process::{self, Children, ProcessId};
use crate::tmux::{self, Pane};

/// A renamed session shows within this time.
const PANE_MEMORY: Duration = Duration::from_secs(60);
/// After tmux has failed to answer, it is left alone for this long.
const FAILURE_MEMORY: Duration = Duration::from_secs(10);
const MAX_ROOM_BYTES: usize = 256;

/// Whose speech is whose.
///
/// Each shim is its own caller. A command exits at once, so it stands for the shell or script
/// that ran it: a loop of `agentwire say` takes turns like any other caller.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallerId {
    process: ProcessId,
    chosen_room: Option<String>,
}

/// A connected process.
pub(crate) struct Caller {
    pub(crate) id: CallerId,
    /// The voice that it chose, having no room to keep one in.
    pub(crate) voice: Mutex<Option<String>>,
    /// The edition of the settings whose warnings it has heard.
    settings_heard: AtomicU64,
    pid: u32,
    children: Children,
    pane: tokio::sync::Mutex<(Option<Pane>, Instant)>,
    order: tokio::sync::Mutex<()>,
}

impl Caller {
    /// `pid` comes from the kernel. It is 0 for a process that the daemon can't see.
    pub(crate) fn new(pid: u32, hello: &Hello, children: Children) -> Result<Self> {
        let chosen_room = hello.room.as_deref().map(str::trim).filter(|room| !room.is_empty());
        ensure!(
            chosen_room
                .is_none_or(|it| it.len() <= MAX_ROOM_BYTES && !it.contains(char::is_control)),
            "AGENTWIRE_ROOM must be at most {MAX_ROOM_BYTES} bytes, with no control characters"
        );
        let generations_up = usize::from(hello.channel == Channel::Control);
        let process = process::ancestry(pid).nth(generations_up).map(|process| process.id);
        Ok(Self {
            id: CallerId {
                process: process.unwrap_or_else(unseen_process),
                chosen_room: chosen_room.map(String::from),
            },
            voice: Mutex::default(),
            settings_heard: AtomicU64::default(),
            pid,
            children,
            pane: (None, Instant::now()).into(),
            order: Default::default(),
        })
    }

    /// Waits for the caller's earlier requests to let go. A handler that must keep their order
    /// calls this before it awaits anything else: handlers start in order of arrival on the
    /// daemon's one thread, and the lock is first come, first served.
    pub(crate) async fn turn(&self) -> Turn<'_> {
        self.order.lock().await
    }

    pub(crate) async fn room(&self) -> Option<String> {
        match &self.id.chosen_room {
            Some(room) => Some(room.clone()),
            None => self.pane().await.map(|pane| pane.session),
        }
    }

    pub(crate) async fn place(&self) -> Place {
        Place { room: self.room().await, pane: self.pane().await.map(|pane| pane.id) }
    }

    /// Whether this is the first time of asking about `edition` of the settings.
    pub(crate) fn is_new_to(&self, edition: u64) -> bool {
        self.settings_heard.swap(edition, Ordering::Relaxed) != edition
    }

    async fn pane(&self) -> Option<Pane> {
        let (pane, good_until) = &mut *self.pane.lock().await;
        if Instant::now() >= *good_until {
            let memory = match tmux::pane_of(&self.children, self.pid).await {
                Ok(found) => {
                    *pane = found;
                    PANE_MEMORY
                }
                Err(error) => {
                    tracing::warn!(self.pid, "cannot find a caller's room: {error:#}");
                    FAILURE_MEMORY
                }
            };
            *good_until = Instant::now() + memory;
        }
        pane.clone()
    }
}

pub(crate) type Turn<'a> = tokio::sync::MutexGuard<'a, ()>;

/// A fresh identity for a caller in another PID namespace, or one that has already exited.
fn unseen_process() -> ProcessId {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    ProcessId { pid: 0, started: COUNT.fetch_add(1, Ordering::Relaxed) }
}

#[cfg(test)]
impl CallerId {
    pub(crate) fn named(name: &str) -> Self {
        Self { process: ProcessId { pid: 0, started: 0 }, chosen_room: Some(name.into()) }
    }
}
