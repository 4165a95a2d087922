//! WIRED's fleet tools, and the same from the command line.

use std::sync::Arc;

use agentwire_protocol::control::FleetRequest;
use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Fleet;
use super::peer::Task;
use super::registry::{Registry, host_of, id_of, is_on, number_of};
use crate::caller::Caller;
use crate::spelling::excerpt;
use crate::tools::{NoArguments, Tool, add_warnings};

#[derive(Deserialize, JsonSchema)]
struct Kill {
    /// An id from list_instances.
    instance_id: String,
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
            FleetRequest::Devices => self.list_devices().await,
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

    async fn remove_device(&self, name: &str, force: bool) -> Result<()> {
        let mut was_known = false;
        let removed = self.repository.update(|registry| {
            let running = Vec::from_iter(
                registry.living().filter(|it| is_on(it, name)).filter_map(number_of),
            );
            was_known |= registry.device(name).is_some() || !running.is_empty();
            ensure!(was_known, "no device {name:?} is registered; see `agentwire device list`");
            ensure!(
                force || running.is_empty(),
                "{name} has instances; \
                stop or move them, or use --force to end them when it next looks"
            );
            running.into_iter().for_each(|number| registry.terminate(name, number));
            registry.list_mut("devices").retain(|it| !is_on(it, name));
            Ok(())
        });
        removed.await.map(drop)
    }
}
