//! Moving an instance so that at no time do two devices answer for it.
//!
//! The old one is frozen before the registry names the new owner, and the new one is frozen until
//! it reads that there, sealed with the move's secret ticket. Once the old one may have pushed, it
//! thaws only after a later push of its own, which a delayed one could no longer follow.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Fleet;
use super::peer::Task;
use super::registry::{self, Registry, host_of, is_on};
use crate::instances::{Contents, Instance, MAX_NOTE_BYTES};
use crate::runner::Workplace;
use crate::token;

/// How long an offer stands, and how long a copy waits to be named the owner. The second is the
/// longer, so that no owner is ever named whose copy has gone.
const OFFER_SECONDS: i64 = 3600;
const COPY_SECONDS: i64 = 3 * 3600;

/// What `state/fleet.json` holds.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Moves {
    pub(super) moves: BTreeMap<u32, Move>,
    /// The name that the instances here are registered under.
    pub(super) device: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Move {
    ticket: String,
    pub(super) stage: Stage,
    /// Seconds since 1970.
    began: i64,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// It answers here until a device shows the ticket.
    Offered,
    /// It may be frozen here, and the registry has not been touched.
    Leaving,
    /// The registry may name another owner.
    Committing,
    /// A frozen copy is here.
    Arriving,
}

/// An instance on its way.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Parcel {
    ticket: String,
    instance: Instance,
    mailboxes: Vec<Contents>,
}

/// Keeps the heartbeat's hands off a move that a task is carrying out.
pub(super) struct Busy(Arc<Fleet>, u32);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.busy.lock().remove(&self.1);
    }
}

fn seal(ticket: &str, what: &Value) -> String {
    token::hash(format!("{what} {ticket}"))
}

impl Fleet {
    pub(super) fn occupy(&self, number: u32) -> Result<Busy> {
        ensure!(
            self.busy.lock().insert(number),
            "instance {number} is already being moved; see `agentwire instance list`"
        );
        Ok(Busy(self.shared(), number))
    }

    pub(super) fn move_of(&self, number: u32) -> Option<Move> {
        self.moves.read(|it| it.moves.get(&number).cloned())
    }

    fn is_committing(&self, number: u32) -> bool {
        self.move_of(number).is_some_and(|it| it.stage == Stage::Committing)
    }

    /// A fresh conversation with the same goals, in the same place under another home.
    pub(super) fn pack(
        &self,
        instance: &Instance,
        handoff: Option<String>,
        directory: Option<String>,
    ) -> Result<Parcel> {
        ensure!(
            !instance.is_local,
            "instance {} is local, so it can't be moved; start one without --local",
            instance.number
        );
        ensure!(
            !instance.is_frozen,
            "instance {} is already being moved; see `agentwire instance list`",
            instance.number
        );
        let handoff = handoff.unwrap_or_default();
        ensure!(
            handoff.len() <= MAX_NOTE_BYTES,
            "the handoff note is over {MAX_NOTE_BYTES} bytes; shorten it"
        );
        let home = std::env::home_dir().and_then(|it| it.canonicalize().ok());
        let own = &instance.workplace.directory;
        let under_home =
            home.and_then(|home| Some(Path::new("~").join(own.strip_prefix(home).ok()?)));
        let workplace = Workplace {
            directory: directory.map(PathBuf::from).or(under_home).unwrap_or(own.clone()),
            path: None,
        };
        let instance = Instance {
            workplace,
            handoff,
            conversation: None,
            is_frozen: true,
            ..instance.clone()
        };
        Ok(Parcel { ticket: token::generate(), mailboxes: self.mailboxes(&instance)?, instance })
    }

    /// The instance as it would run here, with the PATH of `caller` if there is one.
    pub(super) fn unpack(&self, parcel: &Parcel, caller: Option<u32>) -> Result<Instance> {
        let (instances, number) = (self.instances()?, parcel.instance.number);
        let is_spare_copy = self.move_of(number).is_some_and(|it| it.stage == Stage::Arriving);
        ensure!(
            instances.get(number).is_none() || is_spare_copy,
            "an instance {number} is here already; stop it first"
        );
        let workplace =
            Workplace::of(caller.unwrap_or(0), parcel.instance.workplace.directory.to_str());
        let workplace = workplace
            .map_err(|error| anyhow::anyhow!("{error:#}, or name another as `directory`"))?;
        instances.check_means(&workplace)?;
        Ok(Instance { workplace, is_frozen: true, ..parcel.instance.clone() })
    }

    pub(super) async fn receive(&self, parcel: Parcel, caller: Option<u32>) -> Result<()> {
        let (instances, instance) = (self.instances()?, self.unpack(&parcel, caller)?);
        let _busy = self.occupy(instance.number)?;
        instances.forget(&instance).await?;
        self.enter(instance.number, &parcel.ticket, Stage::Arriving).await?;
        for contents in parcel.mailboxes {
            instances.inbox.open(contents).await?;
        }
        instances.adopt(instance).await
    }

    pub(super) async fn abandon(&self, number: u32, ticket: &str) -> Result<()> {
        if self.move_of(number).is_some_and(|it| it.stage == Stage::Arriving && it.ticket == ticket)
        {
            self.let_go(number).await?;
        }
        Ok(())
    }

    /// Moves it over SSH, and gives what is still to happen.
    pub(super) async fn send(&self, mut parcel: Parcel, target: &str) -> Result<Option<String>> {
        let (instances, number, ticket) =
            (self.instances()?, parcel.instance.number, parcel.ticket.clone());
        self.ask(target, Task::Prepare { parcel: parcel.clone() }).await?;
        self.enter(number, &ticket, Stage::Leaving).await?;
        let copy = async {
            instances.freeze(&parcel.instance).await?;
            parcel.mailboxes = self.mailboxes(&parcel.instance)?;
            self.ask(target, Task::Receive { parcel: parcel.clone() }).await?;
            self.commit(&parcel.instance, target, Value::Null).await
        };
        if let Err(error) = copy.await {
            if self.is_committing(number) {
                return Err(error.context(
                    "it is unsure who has it, so neither answers until the \
                    registry says; its messages wait",
                ));
            }
            self.stay(number).await?;
            let (fleet, target) = (self.shared(), target.to_owned());
            tokio::spawn(async move { fleet.ask(&target, Task::Abandon { number, ticket }).await });
            return Err(error.context("it goes on here"));
        }
        let begun = self.ask(target, Task::Begin { number }).await;
        self.let_go(number).await?;
        Ok((!begun.is_ok_and(|it| it == true))
            .then(|| format!("it starts when {target} next reads the registry; its messages wait")))
    }

    /// Gives the word with which another device takes it over. No message is in it.
    pub(super) async fn offer(&self, mut parcel: Parcel) -> Result<String> {
        self.enter(parcel.instance.number, &parcel.ticket, Stage::Offered).await?;
        parcel.mailboxes.clear();
        Ok(URL_SAFE_NO_PAD.encode(serde_json::to_vec(&parcel)?))
    }

    /// Takes up an offer. The move is finished by the two devices' heartbeats.
    pub(super) async fn take_up(
        &self,
        word: &str,
        directory: Option<PathBuf>,
        caller: u32,
    ) -> Result<u32> {
        let parcel = URL_SAFE_NO_PAD
            .decode(word.trim())
            .ok()
            .and_then(|it| serde_json::from_slice::<Parcel>(&it).ok());
        let mut parcel = parcel.context("that is not a whole ticket; copy the command again")?;
        let (number, claim) = (
            parcel.instance.number,
            json!({"hostname": self.device, "seal": seal(&parcel.ticket, &json!(self.device))}),
        );
        parcel.instance.workplace.directory =
            directory.unwrap_or(parcel.instance.workplace.directory);
        self.receive(parcel, Some(caller)).await?;
        let claimed = self.repository.update(|registry| {
            let owner = host_of(registry.owner(number).context("that instance has ended")?);
            registry.put(
                &owner,
                number,
                json!({
                    "claimed_by": claim,
                    "last_heartbeat": registry.owner(number).map(|it| &it["last_heartbeat"]),
                }),
            );
            Ok(())
        });
        // The copy stays even after an error, as the claim may have been pushed.
        claimed.await.map(|_| number)
    }

    /// Takes a move as far as `registry` allows. That must be what this device has just pushed, if
    /// the move is committing.
    pub(super) async fn advance(&self, number: u32, registry: &Registry) -> Result<()> {
        let (Ok(_busy), Some(Move { ticket, stage, began })) =
            (self.occupy(number), self.move_of(number))
        else {
            return Ok(());
        };
        let (instances, age) = (self.instances()?, chrono::Utc::now().timestamp() - began);
        let (Some(instance), owner) =
            (instances.get(number), registry.owner(number).unwrap_or(&Value::Null))
        else {
            return self.let_go(number).await;
        };
        let (is_ours, claim) = (is_on(owner, &self.device), &owner["claimed_by"]);
        match stage {
            Stage::Arriving if is_ours && owner["seal"] == seal(&ticket, &owner["cursors"]) => {
                for contents in serde_json::from_value::<Vec<Contents>>(owner["cursors"].clone())
                    .unwrap_or_default()
                {
                    instances.inbox.open(contents).await?;
                }
                self.stay(number).await
            }
            Stage::Arriving if age < COPY_SECONDS => Ok(()),
            Stage::Offered
                if is_ours
                    && age < OFFER_SECONDS
                    && claim["seal"] == seal(&ticket, &claim["hostname"]) =>
            {
                self.enter(number, &ticket, Stage::Leaving).await?;
                instances.freeze(&instance).await?;
                let cursors =
                    Vec::from_iter(self.mailboxes(&instance)?.into_iter().map(Contents::rewound));
                match self.commit(&instance, &host_of(claim), json!(cursors)).await {
                    Err(error) if !self.is_committing(number) => {
                        self.stay(number).await.and(Err(error))
                    }
                    Err(error) => Err(error),
                    Ok(()) => self.let_go(number).await,
                }
            }
            Stage::Offered if is_ours && age < OFFER_SECONDS => Ok(()),
            Stage::Offered | Stage::Leaving => self.stay(number).await,
            Stage::Committing if is_ours => self.stay(number).await,
            Stage::Committing | Stage::Arriving => self.let_go(number).await,
        }
    }

    /// Ends the move with the instance running here.
    pub(super) async fn stay(&self, number: u32) -> Result<()> {
        self.instances()?.set_frozen(number, false).await?;
        self.moves.change(|it| drop(it.moves.remove(&number))).await
    }

    async fn let_go(&self, number: u32) -> Result<()> {
        let instances = self.instances()?;
        if let Some(instance) = instances.get(number) {
            instances.forget(&instance).await?;
        }
        self.moves.change(|it| drop(it.moves.remove(&number))).await
    }

    async fn commit(&self, instance: &Instance, target: &str, cursors: Value) -> Result<()> {
        let (number, current) = (
            instance.number,
            self.move_of(instance.number).context("the move has been called off")?,
        );
        // Until the registry has answered once, a failure is sure to have changed nothing.
        self.repository.read().await?;
        self.enter(number, &current.ticket, Stage::Committing).await?;
        let handing_over = self.repository.update(|registry| {
            if registry.owner(number).is_some_and(|it| is_on(it, target)) {
                return Ok(());
            }
            ensure!(
                self.still_has(registry, instance),
                "the registry has ended it, or given it to another device"
            );
            ensure!(
                chrono::Utc::now().timestamp() - current.began < OFFER_SECONDS,
                "the move has taken too long"
            );
            registry.terminate(&self.device, number);
            registry.replace(target, number, registry::describe(instance));
            registry.put(
                target,
                number,
                json!({"seal": seal(&current.ticket, &cursors), "cursors": cursors}),
            );
            Ok(())
        });
        handing_over.await.map(drop)
    }

    async fn enter(&self, number: u32, ticket: &str, stage: Stage) -> Result<()> {
        let next = Move { ticket: ticket.into(), stage, began: chrono::Utc::now().timestamp() };
        self.moves.change(|it| drop(it.moves.insert(number, next))).await
    }

    fn mailboxes(&self, instance: &Instance) -> Result<Vec<Contents>> {
        let inbox = &self.instances()?.inbox;
        Ok([instance.channels.tars, instance.channels.romilly]
            .into_iter()
            .filter_map(|it| Some(inbox.get(it)?.contents()))
            .collect())
    }
}
