//! Messages about the fleet.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Results are those of WIRED's tools.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum FleetRequest {
    Instances,
    Kill {
        id: String,
    },
    /// `arguments` are those of `migrate_instance`.
    Migrate {
        arguments: Value,
    },
    Adopt {
        ticket: String,
        directory: Option<PathBuf>,
    },
    /// What another device has sent over SSH.
    Peer {
        errand: Value,
    },
    Devices,
    Register {
        path: PathBuf,
        ssh_user: Option<String>,
        ssh_port: Option<u16>,
    },
    Remove {
        name: String,
        force: bool,
    },
}
