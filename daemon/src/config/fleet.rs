//! The settings of the fleet. Their comments are in `docs/settings.md` too.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Fleet {
    /// The git repository that holds the registry. Unset, there is no fleet.
    pub repository: Option<String>,
    /// This device's name. Unset, it is the host's.
    pub device: Option<String>,
    /// The devices that this one may reach by SSH: `{NAME: {host, user, port, path}}`.
    pub devices: BTreeMap<String, Device>,
    /// The SSH program and any options of your own, as a list.
    pub ssh: Vec<String>,
    /// Seconds between heartbeats. Five missed make an instance stale, so use one value everywhere.
    #[schemars(range(min = 0.1, max = 86400))]
    pub heartbeat_interval: f64,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            repository: None,
            device: None,
            devices: BTreeMap::new(),
            ssh: vec!["ssh".into()],
            heartbeat_interval: 60.0,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Device {
    pub host: Option<String>,
    pub user: Option<String>,
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<u16>,
    pub path: Option<String>,
}

impl Fleet {
    pub fn device_name(&self) -> String {
        let host = || {
            nix::unistd::gethostname()
                .unwrap_or_default()
                .to_string_lossy()
                .split('.')
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        super::named(self.device.as_deref()).map_or_else(host, String::from).to_lowercase()
    }
}
