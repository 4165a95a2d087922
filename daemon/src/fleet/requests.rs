//! WIRED's fleet tools, and the same from the command line.

use std::sync::Arc;
use std::time::Duration;

use agentwire_protocol::control::FleetRequest;
use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Fleet;
use super::peer::Task;
use super::registry::{Registry, age_of, host_of, id_of, is_on, number_of};
use crate::caller::{Caller, CallerId};
use crate::instances::Instance;
use crate::spelling::excerpt;
use crate::tools::{NoArguments, Tool, add_warnings};

const MISSED_HEARTBEATS: f64 = 5.0;
/// After this, a listing makes do with the last copy.
const LISTING_PATIENCE: Duration = Duration::from_secs(10);
const ADOPTION_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Deserialize, JsonSchema)]
struct Kill {
    /// An id from list_instances.
    instance_id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Migration {
    /// A device to move it to over SSH.
    target_device: Option<String>,
    /// For a move by hand: the host that the user will run a command on.
    target_host: Option<String>,
    /// The folder there in which AgentWire is installed.
    target_path: Option<String>,
    /// What the new instance should know. Its conversation starts afresh.
    handoff: Option<String>,
    /// The project's folder there, if it is not the same as here.
    directory: Option<String>,
    /// Which instance on this device, if it is not you or the only one.
    instance_id: Option<String>,
}

pub(super) fn tools(fleet: &Arc<Fleet>) -> Vec<Tool> {
    vec![
        Tool::of(
            fleet,
            "list_instances",
            "List the instances on all devices.",
            async |fleet, _, NoArguments {}| fleet.list().await,
        )
        .read_only(),
        Tool::of(
            fleet,
            "kill_remote_instance",
            "Stop an instance on any device, and archive its channels.",
            async |fleet, _, Kill { instance_id }| {
                tokio::spawn(async move { fleet.kill(&instance_id).await }).await?
            },
        ),
        Tool::of(
            fleet,
            "migrate_instance",
            "Move an instance from this device to another.",
            async |fleet, caller: Arc<Caller>, migration| {
                tokio::spawn(fleet.migrate(caller.agent.clone(), migration)).await?
            },
        ),
    ]
}

impl Fleet {
    /// What changes things is spawned, so that it is finished even if its caller goes.
    pub(super) async fn obey(&self, request: FleetRequest, caller: &Caller) -> Result<Value> {
        let (fleet, pid) = (self.shared(), caller.pid());
        match request {
            FleetRequest::Instances => self.list().await,
            FleetRequest::Kill { id } => tokio::spawn(async move { fleet.kill(&id).await }).await?,
            FleetRequest::Migrate { arguments } => {
                tokio::spawn(
                    fleet.migrate(caller.agent.clone(), serde_json::from_value(arguments)?),
                )
                .await?
            }
            FleetRequest::Adopt { ticket, directory } => {
                self.adopted(
                    tokio::spawn(async move { fleet.take_up(&ticket, directory, pid).await })
                        .await??,
                )
                .await
            }
            FleetRequest::Peer { errand } => {
                let errand = serde_json::from_value(errand)
                    .context("the two devices' releases differ; upgrade the older")?;
                let outcome = tokio::spawn(async move { fleet.run_errand(errand).await }).await?;
                self.urge.notify_one();
                outcome
            }
            FleetRequest::Devices => {
                self.listing("devices", |registry| {
                    registry.devices().iter().map(|it| self.device_row(it)).collect()
                })
                .await
            }
            FleetRequest::Register { path, ssh_user, ssh_port } => {
                let fields =
                    json!({"wired_path": path, "ssh_user": ssh_user, "ssh_port": ssh_port});
                let (registry, ()) = self
                    .change(|registry| registry.put_device(&self.device, fields.clone()))
                    .await?;
                Ok(json!(registry.device(&self.device)))
            }
            FleetRequest::Remove { name, force } => {
                self.remove_device(&name.to_lowercase(), force).await.map(|()| Value::Null)
            }
        }
    }

    pub(super) async fn mark_terminated(&self, device: &str, number: u32) -> Result<()> {
        self.change(|registry| registry.terminate(device, number)).await.map(drop)
    }

    /// Gives what could not be tidied.
    pub(super) async fn stop_here(&self, number: u32) -> Result<Vec<String>> {
        let (instances, _busy) = (self.instances()?, self.occupy(number)?);
        match instances.get(number).filter(|it| !it.is_local) {
            Some(instance) => instances.stop(&instance).await,
            None => {
                Ok(vec!["it was not running there, so its channels were left as they are".into()])
            }
        }
    }

    async fn change(&self, change: impl Fn(&mut Registry)) -> Result<(Registry, ())> {
        let changed = |registry: &mut Registry| {
            change(registry);
            Ok(())
        };
        self.repository.update(changed).await
    }

    async fn list(&self) -> Result<Value> {
        let row = |entry: &Value| {
            let status = if self.is_stale(entry, "last_heartbeat") {
                &json!("stale")
            } else {
                &entry["status"]
            };
            json!({"id": entry["id"], "hostname": entry["hostname"], "status": status, "instance_number": entry["instance_number"], "last_heartbeat": entry["last_heartbeat"]})
        };
        self.listing("instances", |registry| registry.living().map(row).collect()).await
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

    async fn kill(&self, id: &str) -> Result<Value> {
        let registry = self.repository.read().await?;
        let entry = registry.living().find(|it| {
            it["id"] == id || id.parse().is_ok_and(|number| number_of(it) == Some(number))
        });
        let found = entry.and_then(|it| Some((host_of(it), number_of(it)?)));
        let (device, number) = found.with_context(|| {
            format!("no instance {:?} is running; see `agentwire instance list --all`", excerpt(id))
        })?;
        let mut warnings: Vec<String> = match device == self.device {
            true => self.stop_here(number).await?,
            false => serde_json::from_value(
                self.ask(&device, Task::Stop { number })
                    .await
                    .context("it may still be running")?,
            )?,
        };
        match self.change(|registry| registry.terminate(&device, number)).await {
            Ok((registry, ())) => ensure!(
                warnings.is_empty() || registry.owner(number).is_none(),
                "it has just moved to another device; try again"
            ),
            Err(error) => warnings.push(format!("{error:#}")),
        }
        let mut result =
            json!({"success": true, "status": "terminated", "id": id_of(&device, number)});
        add_warnings(&mut result, warnings);
        Ok(result)
    }

    async fn migrate(self: Arc<Self>, caller: CallerId, migration: Migration) -> Result<Value> {
        let (
            instances,
            Migration { target_device, target_host, target_path, handoff, directory, instance_id },
        ) = (self.instances()?, migration);
        let own = instances.of_agent(&caller);
        let named = instance_id.map(|id| {
            id.trim_start_matches("wired-")
                .trim_end_matches(&format!("-{}", self.device))
                .to_owned()
        });
        let instance = own
            .clone()
            .filter(|_| named.is_none())
            .map_or_else(|| instances.find(named.as_deref()), Ok)?;
        let (_busy, parcel) =
            (self.occupy(instance.number)?, self.pack(&instance, handoff, directory)?);
        let outcome = match (target_device, target_host, target_path) {
            (Some(target), None, None) => {
                let target = self.check_target(&target).await?;
                // The message that asked for the move must not ask again on the other side.
                own.and_then(|it| instances.inbox.get(it.channels.tars))
                    .inspect(|mailbox| mailbox.settle(&caller));
                let sent = self.send(parcel, &target).await;
                self.report(&instance, &target, sent).await
            }
            (None, Some(host), Some(path)) => {
                let program = format!("{}/agentwire", path.trim_end_matches(['/', '\\']));
                let (home, rest) =
                    program.strip_prefix("~/").map_or(("", program.as_str()), |rest| ("~/", rest));
                let command = format!(
                    "{home}{} instance adopt {}",
                    shlex::try_quote(rest)?,
                    self.offer(parcel).await?
                );
                let instruction = format!(
                    "Within an hour, run this on {host}. This instance answers until then, and then stops.\n{command}"
                );
                Ok(
                    json!({"status": "migration_initiated", "target": format!("{host}:{path}"), "instruction": instruction}),
                )
            }
            _ => bail!("give either `target_device`, or `target_host` and `target_path`"),
        };
        self.urge.notify_one();
        outcome
    }

    async fn check_target(&self, name: &str) -> Result<String> {
        let (name, registry) = (name.to_lowercase(), self.repository.read().await?);
        ensure!(name != self.device, "it is on {name} already");
        let device = registry.device(&name).with_context(|| {
            format!(
                "no device {:?} is registered; run `agentwire device register` on it",
                excerpt(&name)
            )
        })?;
        ensure!(
            !device["ssh_user"].is_null(),
            "{name} has no SSH; move it by hand, with `--manual PATH`, or `target_host` and `target_path`"
        );
        Ok(name)
    }

    /// An instance that moves itself is gone before it could say how that went.
    async fn report(
        &self,
        instance: &Instance,
        target: &str,
        sent: Result<Option<String>>,
    ) -> Result<Value> {
        let news = sent.as_ref().map_or_else(
            |error| format!("The move to {target} failed: {error:#}"),
            |_| format!("Moved to {target}."),
        );
        self.instances()?.tell(instance, &news).await;
        let mut result =
            json!({"status": "migrated", "id": id_of(target, instance.number), "target": target});
        add_warnings(&mut result, sent?);
        Ok(result)
    }

    async fn adopted(&self, number: u32) -> Result<Value> {
        let (instances, deadline) =
            (self.instances()?, tokio::time::Instant::now() + ADOPTION_PATIENCE);
        let mut changes = instances.changes.subscribe();
        self.urge.notify_one();
        while instances.get(number).context("the move was called off")?.is_frozen {
            let changed = tokio::time::timeout_at(deadline, changes.changed()).await;
            changed.ok().context("the old instance has not handed over yet; this one starts if it does, so check its daemon and that the ticket is the latest")??;
        }
        Ok(json!({"status": "migrated", "id": id_of(&self.device, number), "target": self.device}))
    }

    async fn remove_device(&self, name: &str, force: bool) -> Result<()> {
        let mut was_known = false;
        let removed = self.repository.update(|registry| {
            let running = Vec::from_iter(registry.living().filter(|it| is_on(it, name)).filter_map(number_of));
            was_known |= registry.device(name).is_some() || !running.is_empty();
            ensure!(was_known, "no device {name:?} is registered; see `agentwire device list`");
            ensure!(force || running.is_empty(), "{name} has instances; stop or move them, or use --force to end them when it next looks");
            running.into_iter().for_each(|number| registry.terminate(name, number));
            registry.list_mut("devices").retain(|it| !is_on(it, name));
            Ok(())
        });
        removed.await.map(drop)
    }
}
