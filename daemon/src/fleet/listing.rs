//! The instances and devices, as they are shown.

use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::Fleet;
use super::registry::{Registry, age_of, host_of, is_on};
use crate::tools::add_warnings;

const MISSED_HEARTBEATS: f64 = 5.0;
/// After this, a listing makes do with the last copy.
const LISTING_PATIENCE: Duration = Duration::from_secs(10);

impl Fleet {
    pub(super) async fn list(&self) -> Result<Value> {
        let row = |entry: &Value| {
            let status = if self.is_stale(entry, "last_heartbeat") {
                &json!("stale")
            } else {
                &entry["status"]
            };
            json!({
                "id": entry["id"], "hostname": entry["hostname"], "status": status,
                "instance_number": entry["instance_number"],
                "last_heartbeat": entry["last_heartbeat"],
            })
        };
        self.listing("instances", |registry| registry.living().map(row).collect()).await
    }

    pub(super) async fn list_devices(&self) -> Result<Value> {
        let rows = |all: &Registry| all.devices().iter().map(|it| self.device_row(it)).collect();
        self.listing("devices", rows).await
    }

    fn device_row(&self, device: &Value) -> Value {
        let approved = &self.common.config.current().settings.fleet.devices;
        let mut row = device.clone();
        row["approved"] = approved.keys().any(|it| is_on(device, &it.to_lowercase())).into();
        row["status"] = if self.is_stale(device, "last_seen") { "stale" } else { "online" }.into();
        row
    }

    /// A device whose clock is known to be wrong is judged by its own.
    fn is_stale(&self, entry: &Value, key: &str) -> bool {
        let skew = self.clocks.lock().skews.get(&host_of(entry)).copied().unwrap_or(0.0);
        age_of(&entry[key])
            .is_none_or(|age| age - skew > MISSED_HEARTBEATS * self.interval().as_secs_f64())
    }

    async fn listing(
        &self,
        key: &str,
        rows: impl FnOnce(&Registry) -> Vec<Value>,
    ) -> Result<Value> {
        let fleet = self.shared();
        // A fetch that was dropped half-way would leave its locks.
        let fresh = tokio::time::timeout(
            LISTING_PATIENCE,
            tokio::spawn(async move { fleet.repository.read().await }),
        )
        .await;
        let (registry, age, fault) =
            match fresh.unwrap_or_else(|_| Ok(Err(anyhow!("the registry is slow to answer"))))? {
                Ok(registry) => {
                    self.clocks.lock().observe(&registry, &self.device);
                    (registry, 0, None)
                }
                Err(error) => {
                    let Some((registry, fetched)) = self.repository.remembered().await else {
                        return Err(error);
                    };
                    let age = fetched.elapsed().unwrap_or_default().as_secs();
                    (registry, age, Some(format!("this listing is {age} s old, since {error:#}")))
                }
            };
        let mut listing = json!({key: rows(&registry), "age_seconds": age});
        add_warnings(&mut listing, fault.into_iter().chain(self.skew_warnings()));
        Ok(listing)
    }
}
