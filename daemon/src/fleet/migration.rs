//! A request to move an instance, and its answer. The steps of a move are in `moves`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Fleet;
use super::registry::id_of;
use crate::caller::CallerId;
use crate::instances::Instance;
use crate::spelling::excerpt;
use crate::tools::add_warnings;

const ADOPTION_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Migration {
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

impl Fleet {
    pub(super) async fn migrate(
        self: Arc<Self>,
        caller: CallerId,
        migration: Migration,
    ) -> Result<Value> {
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
                    "Within an hour, run this on {host}. \
                     This instance answers until then, and then stops.\n{command}"
                );
                Ok(json!({
                    "status": "migration_initiated",
                    "target": format!("{host}:{path}"),
                    "instruction": instruction,
                }))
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
            "{name} has no SSH; move it by hand, with `--manual PATH`, \
             or `target_host` and `target_path`"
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

    pub(super) async fn adopted(&self, number: u32) -> Result<Value> {
        let (instances, deadline) =
            (self.instances()?, tokio::time::Instant::now() + ADOPTION_PATIENCE);
        let mut changes = instances.changes.subscribe();
        self.urge.notify_one();
        while instances.get(number).context("the move was called off")?.is_frozen {
            let changed = tokio::time::timeout_at(deadline, changes.changed()).await;
            changed.ok().context(
                "the old instance has not handed over yet; \
                this one starts if it does, so check its daemon and that the ticket is the \
                latest",
            )??;
        }
        Ok(json!({"status": "migrated", "id": id_of(&self.device, number), "target": self.device}))
    }
}
