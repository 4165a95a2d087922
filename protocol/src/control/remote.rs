//! Messages about remotes.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum RemoteRequest {
    /// Gives an [`Invitation`].
    Add {
        name: String,
    },
    Remove {
        name: String,
    },
    /// Lists [`RemoteRow`]s.
    List,
    /// Lists the MCP tools of one remote, or of all.
    Tools {
        name: Option<String>,
    },
    /// Gives an MCP result.
    Call {
        name: String,
        tool: String,
        arguments: Map<String, Value>,
    },
}

/// What a new remote needs to connect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invitation {
    pub name: String,
    pub token: String,
    /// The address to dial, unless the hub has no listener.
    pub url: Option<String>,
    /// The listener's address, if it is on loopback and so needs a tunnel.
    pub tunnel: Option<String>,
    pub fingerprint: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RemoteRow {
    pub name: String,
    pub online: bool,
    pub hostname: Option<String>,
    pub os: Option<String>,
    pub tools: usize,
    /// `advertised`, `fixed`, or `pending` until it has answered.
    pub list: Option<String>,
    pub last_seen: Option<String>,
}
