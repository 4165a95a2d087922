//! Messages about runs, and about the agents that the daemon runs itself.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Results are those of MAOS's tools. An `id` that is left out means the latest run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum OrchestraRequest {
    /// `plan` holds the arguments of `maos_orchestrate`.
    Run {
        plan: Value,
    },
    List,
    Status {
        id: Option<String>,
    },
    Roles,
    /// Lists [`RunEvent`]s, and gives the status.
    Events {
        id: Option<String>,
        after: u64,
        follow: bool,
    },
    Cancel {
        id: String,
    },
    Resume {
        id: String,
    },
    /// Lists each run that has ended, and why it was kept, if it was.
    Clean {
        id: Option<String>,
        force: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunEvent {
    pub id: u64,
    pub event: String,
    pub data: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}
