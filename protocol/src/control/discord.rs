//! Messages about Discord and instances.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Check;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DiscordReport {
    pub checks: Vec<Check>,
    pub invite: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum InstanceRequest {
    /// Gives an [`InstanceRow`].
    Start { directory: Option<String>, goals: String, local: bool },
    /// Gives this machine's [`InstanceRow`]s.
    List,
    /// Gives warnings. With no name, it means the only one.
    Stop { name: Option<String> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstanceRow {
    pub number: u32,
    /// `starting`, `waiting`, `working`, `needs_you` or `frozen`.
    pub state: String,
    pub directory: PathBuf,
    pub channel: Option<String>,
    pub channel_id: String,
    pub unread: usize,
    pub pid: Option<u32>,
    /// Why its agent last failed, unless it has worked since.
    pub error: Option<String>,
}
