//! Instances: agents that the daemon keeps running, each bound to channels. The subsystems that
//! build on them supply the channels and, if there is a fleet, the numbers.

mod inbox;
mod keeper;
mod mailbox;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use agentwire_protocol::Home;
use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
pub(crate) use inbox::Inbox;
pub(crate) use mailbox::{CORRECTION, Channel, Contents, Letter, MAX_LETTERS, Mailbox};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::caller::CallerId;
use crate::runner::{Conversation, Session, Workplace};
use crate::spelling::excerpt;
use crate::storage::StateFile;
use crate::subsystem::Common;

const MAX_INSTANCES: usize = 50;
pub(crate) const MAX_NOTE_BYTES: usize = 16 << 10;
/// How long an instance that is to be frozen has to answer the message in hand.
const FREEZE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Instance {
    pub(crate) number: u32,
    pub(crate) workplace: Workplace,
    pub(crate) goals: String,
    /// What the instance that it took over from left for it.
    pub(crate) handoff: String,
    pub(crate) channels: Channels,
    pub(crate) started_at: String,
    pub(crate) conversation: Option<Conversation>,
    /// Whether it is kept out of any fleet's registry.
    pub(crate) is_local: bool,
    /// Whether it may not answer, because it is being moved.
    pub(crate) is_frozen: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Channels {
    pub(crate) tars: u64,
    pub(crate) romilly: u64,
    /// Their category, if they were made for this instance.
    pub(crate) category: Option<u64>,
}

impl Instance {
    /// Its room.
    pub(crate) fn name(&self) -> String {
        format!("{}-tars", self.number)
    }
}

/// Where instances are reached.
#[async_trait]
pub(crate) trait Venue: Send + Sync {
    /// The numbers that have channels already, whoever made them.
    async fn numbers_in_use(&self) -> Result<Vec<u32>>;

    /// Finds or makes the channels, and opens their mailboxes. Configured channels are not for one
    /// that `stands_apart` from its fleet, in which another device may be reading them.
    async fn open(&self, number: u32, stands_apart: bool) -> Result<Channels>;

    async fn retire(&self, instance: &Instance) -> Result<()>;

    async fn tell(&self, instance: &Instance, text: &str);
}

/// Keeps numbers unique across devices.
#[async_trait]
pub(crate) trait Registrar: Send + Sync {
    async fn reserve(&self, taken: &[u32]) -> Result<u32>;

    /// It no longer runs anywhere.
    async fn release(&self, number: u32) -> Result<()>;
}

#[derive(Default, Deserialize, Serialize)]
struct Stored {
    instances: BTreeMap<u32, Instance>,
}

pub(crate) struct Instances {
    pub(crate) inbox: Inbox,
    pub(crate) venue: OnceLock<Weak<dyn Venue>>,
    pub(crate) registrar: OnceLock<Weak<dyn Registrar>>,
    /// Signalled when one starts, stops, freezes or thaws.
    pub(crate) changes: watch::Sender<()>,
    common: Arc<Common>,
    stored: Arc<StateFile<Stored>>,
    keepers: Mutex<HashMap<u32, AbortOnDropHandle<()>>>,
    /// Why each one's agent last failed, until it works again.
    faults: Mutex<HashMap<u32, String>>,
    starting: tokio::sync::Mutex<()>,
}

impl Instances {
    pub(crate) fn load(common: &Arc<Common>) -> Result<Arc<Self>> {
        let state = common.home.state();
        let (inbox, stored) =
            (Inbox::load(state.join("inbox"))?, StateFile::load(state.join("instances.json"), 1)?);
        let (venue, registrar, changes, keepers, faults, starting) = Default::default();
        Ok(Arc::new(Self {
            inbox,
            venue,
            registrar,
            changes,
            common: common.clone(),
            stored,
            keepers,
            faults,
            starting,
        }))
    }

    pub(crate) fn all(&self) -> Vec<Instance> {
        self.stored.read(|it| it.instances.values().cloned().collect())
    }

    pub(crate) fn get(&self, number: u32) -> Option<Instance> {
        self.stored.read(|it| it.instances.get(&number).cloned())
    }

    /// The instance with this number or name; or with none, the only one.
    pub(crate) fn find(&self, name: Option<&str>) -> Result<Instance> {
        let Some(name) = name else {
            let all = self.all();
            ensure!(
                all.len() <= 1,
                "several instances run here; name one, from `agentwire instance list`"
            );
            return all
                .into_iter()
                .next()
                .context("no instance runs here; start one with `agentwire instance start`");
        };
        let number = name.trim_start_matches('#').trim_end_matches("-tars").parse().ok();
        number.and_then(|it| self.get(it)).with_context(|| {
            format!("no instance {:?} runs here; see `agentwire instance list`", excerpt(name))
        })
    }

    /// The instance whose process `agent` is.
    pub(crate) fn of_agent(&self, agent: &CallerId) -> Option<Instance> {
        let session = self.common.runner.session_of(agent)?;
        self.all().into_iter().find(|it| session.names[0] == it.name())
    }

    pub(crate) fn session(&self, instance: &Instance) -> Option<Arc<Session>> {
        self.common.runner.named(&instance.name())
    }

    pub(crate) fn fault(&self, number: u32) -> Option<String> {
        self.faults.lock().get(&number).cloned()
    }

    pub(crate) async fn start(
        self: &Arc<Self>,
        workplace: Workplace,
        goals: String,
        is_local: bool,
    ) -> Result<Instance> {
        let (_one_at_a_time, venue) = (self.starting.lock().await, self.venue()?);
        ensure!(
            goals.len() <= MAX_NOTE_BYTES,
            "the goals are over {MAX_NOTE_BYTES} bytes; put them in a file, and name that"
        );
        self.check_means(&workplace)?;
        let mut taken = venue.numbers_in_use().await?;
        taken.extend(self.all().iter().map(|it| it.number));
        let registrar = self.registrar().filter(|_| !is_local);
        let number = match &registrar {
            Some(registrar) => registrar.reserve(&taken).await?,
            None => lowest_free(&taken),
        };
        let (started_at, is_local) = (crate::clock::now(), registrar.is_none());
        let start = async {
            let instance = Instance {
                number,
                workplace,
                goals,
                channels: venue.open(number, is_local && self.registrar().is_some()).await?,
                started_at,
                is_local,
                ..Instance::default()
            };
            self.adopt(instance.clone()).await.map(|()| instance)
        };
        let started = start.await;
        if let (Err(_), Some(registrar)) = (&started, registrar) {
            let _ = registrar.release(number).await;
        }
        started
    }

    pub(crate) fn check_means(&self, workplace: &Workplace) -> Result<()> {
        ensure!(
            self.all().len() < MAX_INSTANCES,
            "{MAX_INSTANCES} instances run here; stop one first"
        );
        workplace.agent_command(&self.common.config.current().settings.agent).map(drop)
    }

    /// Stores `instance`, whose mailboxes are open, and runs it unless it is frozen.
    pub(crate) async fn adopt(self: &Arc<Self>, instance: Instance) -> Result<()> {
        self.stored.change(|it| it.instances.insert(instance.number, instance.clone())).await?;
        self.follow(&instance);
        Ok(())
    }

    /// Ends it for good. Gives what could not be tidied.
    pub(crate) async fn stop(&self, instance: &Instance) -> Result<Vec<String>> {
        ensure!(
            !instance.is_frozen,
            "it is being moved, and another device may have its channels; \
             try again once that has settled"
        );
        self.forget(instance).await?;
        let mut outcomes = vec![
            self.venue()?.retire(instance).await.context("its channels were left as they are"),
        ];
        if let Some(registrar) = self.registrar().filter(|_| !instance.is_local) {
            outcomes.push(
                registrar.release(instance.number).await.context("the registry will be told later"),
            );
        }
        Ok(outcomes.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect())
    }

    /// Ends it here, and leaves its channels to whoever has it now.
    pub(crate) async fn forget(&self, instance: &Instance) -> Result<()> {
        self.stored.change(|it| it.instances.remove(&instance.number)).await?;
        self.keepers.lock().remove(&instance.number);
        self.faults.lock().remove(&instance.number);
        for channel in [instance.channels.tars, instance.channels.romilly] {
            self.inbox.close(channel).await;
        }
        let _ = std::fs::remove_dir_all(folder_of(&self.common.home, instance));
        self.changes.send_replace(());
        Ok(())
    }

    /// Lets it answer the message in hand, and then ends its agent until it is thawed.
    pub(crate) async fn freeze(self: &Arc<Self>, instance: &Instance) -> Result<()> {
        if let Some(mailbox) = self.inbox.get(instance.channels.tars) {
            mailbox.state.send_modify(|state| state.is_held = true);
            let _ = tokio::time::timeout(FREEZE_PATIENCE, mailbox.until(|it| !it.is_lent())).await;
        }
        self.set_frozen(instance.number, true).await
    }

    pub(crate) async fn set_frozen(self: &Arc<Self>, number: u32, is_frozen: bool) -> Result<()> {
        let saved = self
            .stored
            .change(|it| it.instances.get_mut(&number).map(|it| it.is_frozen = is_frozen))
            .await;
        self.get(number).inspect(|instance| self.follow(instance));
        saved.map(drop)
    }

    /// Brings back those of the last daemon.
    pub(crate) fn revive(self: &Arc<Self>) {
        self.all().iter().for_each(|instance| self.follow(instance));
    }

    pub(crate) async fn shut_down(&self) {
        let keepers = std::mem::take(&mut *self.keepers.lock());
        let mailboxes = self.inbox.all();
        // An agent that is stopped in good order finds the message in hand in its conversation.
        let saved =
            futures::future::join_all(mailboxes.iter().map(|mailbox| mailbox.settle_and_save()))
                .await;
        saved.into_iter().filter_map(Result::err).for_each(|error| tracing::warn!("{error:#}"));
        drop(keepers);
    }

    /// Runs its agent, or doesn't, as its record says.
    fn follow(self: &Arc<Self>, instance: &Instance) {
        if let Some(mailbox) = self.inbox.get(instance.channels.tars) {
            mailbox.state.send_modify(|state| state.is_held = instance.is_frozen);
        }
        let mut keepers = self.keepers.lock();
        if instance.is_frozen {
            keepers.remove(&instance.number);
        } else {
            let keep = || AbortOnDropHandle::new(tokio::spawn(self.clone().keep(instance.number)));
            keepers.entry(instance.number).or_insert_with(keep);
        }
        self.changes.send_replace(());
    }

    pub(crate) async fn tell(&self, instance: &Instance, text: &str) {
        if let Ok(venue) = self.venue() {
            venue.tell(instance, text).await;
        }
    }

    fn venue(&self) -> Result<Arc<dyn Venue>> {
        self.venue
            .get()
            .and_then(Weak::upgrade)
            .context("Discord is off; see `agentwire discord setup`")
    }

    fn registrar(&self) -> Option<Arc<dyn Registrar>> {
        self.registrar.get().and_then(Weak::upgrade)
    }
}

pub(crate) fn lowest_free(taken: &[u32]) -> u32 {
    (1..).find(|number| !taken.contains(number)).unwrap_or_default()
}

fn folder_of(home: &Home, instance: &Instance) -> PathBuf {
    home.state().join("instances").join(instance.number.to_string())
}
