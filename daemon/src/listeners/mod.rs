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

use crate::subsystem::{Common, Subsystem};
use crate::tools::Registry;

/// The most connections at once.
const MAX_CALLERS: usize = 2048;

/// What every connection is served from.
pub(crate) struct Daemon {
    pub(crate) subsystems: Vec<Arc<dyn Subsystem>>,
    pub(crate) common: Arc<Common>,
    /// Counts the answers that are owed, so that the daemon can send them before it exits.
    pub(crate) answers_owed: TaskTracker,
    registry: Arc<Registry>,
    seats: Semaphore,
    started: Instant,
}

impl Daemon {
    pub(crate) fn new(subsystems: Vec<Arc<dyn Subsystem>>, common: Arc<Common>) -> Self {
        let tools = subsystems.iter().flat_map(|subsystem| subsystem.clone().tools());
        Self {
            registry: Arc::new(Registry::new(tools)),
            subsystems,
            common,
            answers_owed: TaskTracker::new(),
            seats: Semaphore::new(MAX_CALLERS),
            started: Instant::now(),
        }
    }
}
