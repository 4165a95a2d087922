//! Tells the registry what runs here, and obeys what it says of who has what.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::Fleet;
use super::moves::Stage;
use super::registry::{self, Registry, STARTING, TERMINATED, age_of, host_of, is_on, number_of};
use crate::instances::Instance;
use crate::token;

/// How often the registry is read while a move waits on it.
const WHILE_MOVING: Duration = Duration::from_secs(3);
/// How far apart clocks may be, beyond the time between two looks, before that is reported.
const SKEW_SECONDS: f64 = 60.0;

/// What other devices' heartbeats show of their clocks.
#[derive(Default)]
pub(super) struct Clocks {
    /// By device, its latest heartbeat and when that was last looked at.
    seen: HashMap<String, (Value, std::time::SystemTime)>,
    /// By device, how many seconds behind this one it is.
    pub(super) skews: HashMap<String, f64>,
}

impl Fleet {
    pub(super) async fn keep_beating(self: Arc<Self>) {
        // A move that was cut off before it touched the registry needs no registry to be undone.
        for (number, _) in self
            .moves
            .read(|it| it.moves.clone())
            .into_iter()
            .filter(|(_, it)| it.stage == Stage::Leaving)
        {
            let _ = self.stay(number).await;
        }
        let mut changes = self.instances.as_ref().map(|it| it.changes.subscribe());
        loop {
            let due = tokio::time::Instant::now()
                + self.interval().mul_f64(0.9 + f64::from(token::random::<1>()[0]) / 1280.0);
            let fault = self.beat().await.err().map(|error| format!("{error:#}"));
            if std::mem::replace(&mut *self.fault.lock(), fault.clone()) != fault {
                fault.inspect(|fault| tracing::warn!("{fault}"));
            }
            loop {
                let stages =
                    self.moves.read(|it| Vec::from_iter(it.moves.values().map(|it| it.stage)));
                let is_pressing =
                    stages.iter().any(|it| matches!(it, Stage::Leaving | Stage::Committing));
                let changed =
                    futures::future::OptionFuture::from(changes.as_mut().map(|it| it.changed()));
                tokio::select! {
                    () = tokio::time::sleep_until(due) => break,
                    Some(_) = changed => break,
                    () = self.urge.notified() => {}
                    () = tokio::time::sleep(WHILE_MOVING), if !stages.is_empty() => {
                        if is_pressing {
                            break;
                        } else if let Ok(registry) = self.repository.read().await {
                            self.advance_all(&registry, |stage| stage != Stage::Committing).await;
                        }
                    }
                }
            }
        }
    }

    /// One push, for this device and all its instances.
    pub(super) async fn beat(&self) -> Result<()> {
        let refresh = |registry: &mut Registry| {
            let ours =
                Vec::from_iter(self.members().into_iter().filter(|it| {
                    self.move_of(it.number).is_none_or(|it| it.stage != Stage::Arriving)
                }));
            let (kept, lost): (Vec<_>, Vec<_>) =
                ours.into_iter().partition(|it| self.still_has(registry, it));
            self.refresh(registry, &kept);
            // Only for a move that was already left alone is this push sure to come after its own.
            let settled = self
                .moves
                .read(|it| it.moves.keys().all(|number| !self.busy.lock().contains(number)));
            Ok((lost, settled))
        };
        let (registry, (lost, settled)) = self.repository.update(refresh).await?;
        self.clocks.lock().observe(&registry, &self.device);
        for instance in lost.iter().filter(|it| {
            self.move_of(it.number).is_none() && !self.busy.lock().contains(&it.number)
        }) {
            tracing::warn!(
                "the registry has ended instance {} here, or given it to another device",
                instance.number
            );
            self.instances()?.forget(instance).await?;
        }
        self.advance_all(&registry, |stage| settled || stage != Stage::Committing).await;
        Ok(())
    }

    async fn advance_all(&self, registry: &Registry, may: impl Fn(Stage) -> bool) {
        for (number, _) in
            self.moves.read(|it| it.moves.clone()).into_iter().filter(|(_, it)| may(it.stage))
        {
            self.advance(number, registry)
                .await
                .unwrap_or_else(|error| tracing::warn!("the move of instance {number}: {error:#}"));
        }
    }

    /// One that the registry has never heard of, as after it was wiped, is put back.
    pub(super) fn still_has(&self, registry: &Registry, instance: &Instance) -> bool {
        match registry.owner(instance.number) {
            Some(owner) => is_on(owner, &self.device),
            None => registry
                .entry(&self.device, instance.number)
                .is_none_or(|it| it["status"] != TERMINATED),
        }
    }

    fn refresh(&self, registry: &mut Registry, running: &[Instance]) {
        let here = self.members();
        let is_starting = |it: &Value| {
            it["status"] == STARTING
                && number_of(it).is_some_and(|it| self.reserved.lock().contains(&it))
        };
        let listed = registry
            .living()
            .filter(|it| is_on(it, &self.device) && !is_starting(it))
            .filter_map(number_of);
        // With Discord off, none is loaded, and that says nothing of whether they have ended.
        for ended in Vec::from_iter(listed.filter(|number| {
            self.instances.is_some() && here.iter().all(|it| it.number != *number)
        })) {
            registry.terminate(&self.device, ended);
        }
        for instance in running {
            let mut fields = registry::describe(instance);
            fields["pid"] = json!(
                self.instances
                    .as_ref()
                    .and_then(|it| it.session(instance))
                    .map(|it| it.agent.id.pid())
            );
            registry.put(&self.device, instance.number, fields);
        }
        if registry.device(&self.device).is_some() {
            registry.put_device(&self.device, json!({}));
        }
        registry.prune(&self.device);
    }
}

impl Clocks {
    /// A heartbeat that is new since the last look was made since then, whatever time it claims.
    pub(super) fn observe(&mut self, registry: &Registry, own: &str) {
        let beats = registry
            .living()
            .map(|it| (it, "last_heartbeat"))
            .chain(registry.devices().iter().map(|it| (it, "last_seen")));
        let mut latest = HashMap::<String, (Value, f64)>::new();
        for (entry, key) in beats.filter(|(it, _)| !is_on(it, own)) {
            if let Some(age) = age_of(&entry[key])
                .filter(|age| latest.get(&host_of(entry)).is_none_or(|it| *age < it.1))
            {
                latest.insert(host_of(entry), (entry[key].clone(), age));
            }
        }
        let before = std::mem::take(&mut self.seen);
        self.skews.retain(|device, _| latest.contains_key(device));
        for (device, (beat, age)) in latest {
            let at_most = before
                .get(&device)
                .filter(|(earlier, _)| *earlier != beat)
                .map(|(_, looked)| looked.elapsed().unwrap_or_default().as_secs_f64());
            if age < -SKEW_SECONDS || at_most.is_some_and(|at_most| age > at_most + SKEW_SECONDS) {
                self.skews.insert(device.clone(), age);
            } else if at_most.is_some() {
                self.skews.remove(&device);
            }
            self.seen.insert(device, (beat, std::time::SystemTime::now()));
        }
    }
}
