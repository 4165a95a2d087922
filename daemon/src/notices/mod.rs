//! Whatever should reach the person passes here, where focus is applied and mutes are kept.

mod detour;
mod mute;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use agentwire_protocol::Home;
use agentwire_protocol::control::Priority;
use async_trait::async_trait;
pub(crate) use detour::{Detour, Line};
pub(crate) use mute::Mute;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::caller::{Caller, CallerId};
use crate::config::Config;

/// Something that an agent's person should know, which the agent didn't say itself.
pub(crate) struct Notice {
    pub(crate) agent: Arc<Caller>,
    pub(crate) kind: Kind,
    pub(crate) priority: Priority,
    pub(crate) expires_in: Duration,
    pub(crate) text: String,
}

impl Notice {
    pub(crate) fn new(
        config: &Config,
        agent: Arc<Caller>,
        kind: Kind,
        priority: Priority,
        text: String,
    ) -> Self {
        let expires_in = Duration::from_secs(config.current().settings.auto.expire_after);
        Self { agent, kind, priority, expires_in, text }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// The text is the agent's whole last message.
    Finished,
    /// The text follows the agent's name, as in "wants to run cargo test".
    Request,
}

/// A way to reach the person.
#[async_trait]
pub(crate) trait Outlet: Send + Sync {
    /// An outlet asks [`Mute`] itself, so that its record shows what was held back.
    async fn deliver(&self, notice: Notice);

    /// Drops the agent's notices that have not been delivered in full.
    fn withdraw(&self, agent: &CallerId);
}

pub(crate) struct Notices {
    pub(crate) mute: Mute,
    config: Arc<Config>,
    outlet: OnceLock<Weak<dyn Outlet>>,
    detours: Mutex<Vec<Weak<dyn Detour>>>,
}

impl Notices {
    pub(crate) fn new(home: &Home, config: Arc<Config>) -> Self {
        Self {
            mute: Mute::new(home, config.clone()),
            config,
            outlet: OnceLock::new(),
            detours: Mutex::default(),
        }
    }

    pub(crate) fn supply(&self, outlet: Weak<dyn Outlet>) {
        self.outlet.get_or_init(|| outlet);
    }

    pub(crate) fn add_detour(&self, detour: Weak<dyn Detour>) {
        self.detours.lock().push(detour);
    }

    /// The way that speech leaves this machine now, if it does.
    pub(crate) fn detour(&self, caller: &CallerId) -> Option<Arc<dyn Detour>> {
        self.detours.lock().iter().filter_map(Weak::upgrade).find(|detour| detour.is_open(caller))
    }

    /// Gives `false` if the person is already looking at that agent, and so is not told.
    pub(crate) async fn post(&self, notice: Notice) -> bool {
        let recently =
            Duration::from_secs(self.config.current().settings.auto.skip_if_typed_within);
        if !recently.is_zero() && notice.agent.is_watched(recently).await {
            return false;
        }
        if let Some(outlet) = self.outlet() {
            outlet.deliver(notice).await;
        }
        true
    }

    pub(crate) fn withdraw(&self, agent: &CallerId) {
        if let Some(outlet) =
            self.outlet().filter(|_| self.config.current().settings.auto.drop_stale)
        {
            outlet.withdraw(agent);
            self.detour(agent).inspect(|detour| detour.withdraw(agent));
        }
    }

    fn outlet(&self) -> Option<Arc<dyn Outlet>> {
        self.outlet.get()?.upgrade()
    }
}
