//! The ways in: the socket, and the two channels that it carries.

mod connection;
mod control;
mod mcp;
mod socket;

use std::sync::Arc;
use std::time::Instant;

pub(crate) use socket::Socket;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::config::Config;
use crate::process::Children;
use crate::subsystem::{Shutdown, Subsystem};
use crate::tools::Registry;

/// The most connections at once.
const MAX_CALLERS: usize = 2048;

/// What every connection is served from.
pub(crate) struct Daemon {
    pub(crate) subsystems: Vec<Arc<dyn Subsystem>>,
    pub(crate) shutdown: Shutdown,
    /// Counts the answers that are owed, so that the daemon can send them before it exits.
    pub(crate) answers_owed: TaskTracker,
    registry: Arc<Registry>,
    config: Arc<Config>,
    children: Children,
    seats: Semaphore,
    started: Instant,
}

impl Daemon {
    pub(crate) fn new(
        subsystems: Vec<Arc<dyn Subsystem>>,
        config: Arc<Config>,
        children: Children,
        shutdown: Shutdown,
    ) -> Self {
        let tools = subsystems.iter().flat_map(|subsystem| subsystem.clone().tools());
        Self {
            registry: Arc::new(Registry::new(tools)),
            subsystems,
            shutdown,
            answers_owed: TaskTracker::new(),
            config,
            children,
            seats: Semaphore::new(MAX_CALLERS),
            started: Instant::now(),
        }
    }
}
