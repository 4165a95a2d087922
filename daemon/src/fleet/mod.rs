//! The fleet subsystem: instances on all devices, known through a git repository and reached by
//! SSH. The interface is WIRED's.

mod heartbeat;
mod listing;
mod migration;
mod moves;
mod peer;
mod registry;
mod repository;
mod requests;

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use agentwire_protocol::control::{Check, Request};
use anyhow::{Context, Result};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use self::heartbeat::Clocks;
use self::moves::Moves;
use self::registry::{STARTING, is_on, number_of};
use self::repository::Repository;
use crate::caller::Caller;
use crate::config::named;
use crate::instances::{Instance, Instances, Registrar, lowest_free};
use crate::spelling::excerpt;
use crate::storage::StateFile;
use crate::subsystem::{Common, Replies, Subsystem};
use crate::tools::Tool;

pub(crate) struct Fleet {
    this: Weak<Self>,
    common: Arc<Common>,
    /// This device's name.
    device: String,
    /// With Discord off there are none, and others can still be listed and stopped.
    instances: Option<Arc<Instances>>,
    repository: Repository,
    moves: Arc<StateFile<Moves>>,
    /// The instances whose moves a task is carrying out.
    busy: Mutex<HashSet<u32>>,
    /// The numbers that this daemon has taken, and has not given up.
    reserved: Mutex<HashSet<u32>>,
    /// Tells the heartbeat that a move now waits on the registry.
    urge: Notify,
    clocks: Mutex<Clocks>,
    /// Why the last heartbeat failed.
    fault: Mutex<Option<String>>,
}

impl Fleet {
    pub(crate) fn if_enabled(
        common: &Arc<Common>,
        instances: Option<Arc<Instances>>,
    ) -> Option<Arc<dyn Subsystem>> {
        let settings = &common.config.initial.fleet;
        let repository = Repository::new(common, named(settings.repository.as_deref())?);
        let (moves, (busy, reserved, urge, clocks, fault)) =
            (StateFile::open(common.home.state().join("fleet.json"), 1), Default::default());
        // Under a new name, this device would take its own instances for another's.
        let has_members = instances.iter().flat_map(|it| it.all()).any(|it| !it.is_local);
        let device = moves.change_soon(|it: &mut Moves| {
            it.device.take_if(|_| !has_members);
            it.device.get_or_insert_with(|| settings.device_name()).clone()
        });
        let fleet = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            common: common.clone(),
            device,
            instances,
            repository,
            moves,
            busy,
            reserved,
            urge,
            clocks,
            fault,
        });
        fleet
            .instances
            .as_ref()
            .map(|instances| instances.registrar.get_or_init(|| fleet.this.clone()));
        Some(fleet)
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a fleet that is in use is alive")
    }

    fn instances(&self) -> Result<&Arc<Instances>> {
        self.instances
            .as_ref()
            .context("Discord is off on this device; see `agentwire discord setup`")
    }

    /// The instances here that belong in the registry.
    fn members(&self) -> Vec<Instance> {
        self.instances.iter().flat_map(|it| it.all()).filter(|it| !it.is_local).collect()
    }

    fn interval(&self) -> Duration {
        Duration::from_secs_f64(self.common.config.current().settings.fleet.heartbeat_interval)
    }

    fn own_warnings(&self) -> Vec<String> {
        let is_renamed = self.device != self.common.config.initial.fleet.device_name();
        let renamed = is_renamed.then(|| {
            format!(
                "this device stays {} while it has instances; stop them and restart to rename it",
                self.device
            )
        });
        let stranded = self
            .members()
            .into_iter()
            .filter(|it| it.is_frozen && self.move_of(it.number).is_none());
        stranded
            .map(|it| {
                format!(
                    "instance {} is frozen, with no record of its move; mend state/fleet.json",
                    it.number
                )
            })
            .chain(renamed)
            .chain(self.moves.fault())
            .collect()
    }

    fn skew_warnings(&self) -> Vec<String> {
        let describe = |(device, behind): (&String, &f64)| {
            let way = if *behind > 0.0 { "behind" } else { "ahead of" };
            format!(
                "the clock of {:?} is about {:.0} s {way} this one's; set both by the network",
                excerpt(device),
                behind.abs()
            )
        };
        self.clocks.lock().skews.iter().take(10).map(describe).collect()
    }
}

#[async_trait]
impl Registrar for Fleet {
    async fn reserve(&self, taken: &[u32]) -> Result<u32> {
        let started_at = crate::clock::now();
        let reserved = self.repository.update(|registry| {
            // An earlier attempt may have been pushed, with only its answer lost.
            let own = registry
                .living()
                .find(|it| is_on(it, &self.device) && it["started_at"] == started_at)
                .and_then(number_of);
            Ok(own.unwrap_or_else(|| {
                let number = lowest_free(&Vec::from_iter(
                    registry.living().filter_map(number_of).chain(taken.iter().copied()),
                ));
                registry.replace(
                    &self.device,
                    number,
                    json!({"status": STARTING, "started_at": started_at}),
                );
                number
            }))
        });
        let (_, number) = reserved
            .await
            .context("a new instance needs the registry for its number, unless you give --local")?;
        self.reserved.lock().insert(number);
        Ok(number)
    }

    async fn release(&self, number: u32) -> Result<()> {
        self.reserved.lock().remove(&number);
        self.mark_terminated(&self.device, number).await
    }
}

#[async_trait]
impl Subsystem for Fleet {
    fn name(&self) -> &'static str {
        "fleet"
    }

    fn tools(self: Arc<Self>) -> Vec<Tool> {
        requests::tools(&self)
    }

    fn start(self: Arc<Self>) {
        tokio::spawn(self.keep_beating());
    }

    async fn status(&self) -> Value {
        let fault = self.fault.lock().clone();
        let warnings = fault.into_iter().chain(self.own_warnings()).chain(self.skew_warnings());
        json!({"device": self.device, "warnings": Vec::from_iter(warnings)})
    }

    async fn checks(&self, _: &Caller) -> Vec<Check> {
        let outcome = self.beat().await.map(|()| format!("this device is {}", self.device));
        let skews = self.skew_warnings().into_iter().map(|skew| Check::of("fleet", Err(skew)));
        skews.chain([Check::of("fleet", outcome)]).collect()
    }

    async fn control(
        &self,
        request: &Request,
        caller: &Caller,
        _: &Replies,
    ) -> Result<Option<Value>> {
        match request {
            Request::Fleet(request) => self.obey(request.clone(), caller).await.map(Some),
            _ => Ok(None),
        }
    }
}
