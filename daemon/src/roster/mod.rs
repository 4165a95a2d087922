//! The one record of every agent and its state. It joins an agent's shim and its hooks.

mod transcript;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use agentwire_protocol::control::{Activity, AgentRow, Hook};
use futures::StreamExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;
pub(crate) use transcript::Transcript;

use crate::caller::{Caller, CallerId};
use crate::spelling::excerpt;
use crate::tmux::Pane;

const MAX_AGENTS: usize = 2048;

#[derive(Default)]
pub(crate) struct Roster {
    agents: Mutex<HashMap<CallerId, Agent>>,
    last_speaker: Mutex<Option<Pane>>,
    pub(crate) responder: OnceLock<Weak<dyn Responder>>,
    /// Signalled by whoever changes anything that `agentwire watch` shows.
    pub(crate) changes: watch::Sender<()>,
}

/// Answers hooks for a person who is not at the terminal.
pub(crate) trait Responder: Send + Sync {
    /// It sees every hook. One that it claims waits for the answer, and prints it unless it is
    /// null.
    fn claim(
        &self,
        agent: &Arc<Caller>,
        hook: &Hook,
    ) -> Option<BoxFuture<'static, anyhow::Result<serde_json::Value>>>;
}

pub(crate) struct Agent {
    /// The agent's own process, as if it were calling.
    process: Arc<Caller>,
    activity: Activity,
    since: Instant,
    shims: usize,
    /// What it is waiting for the user to answer.
    pub(crate) request: Option<Pending>,
    /// When it last used its own voice, in this turn.
    pub(crate) spoke: Option<Instant>,
    /// When the user last jumped to it, in this state.
    pub(crate) visited: Option<Instant>,
    pub(crate) transcript: Option<Transcript>,
}

pub(crate) struct Listed {
    pub(crate) id: CallerId,
    pub(crate) row: AgentRow,
    pub(crate) pane: Option<Pane>,
    pub(crate) visited: Option<Instant>,
}

pub(crate) struct Pending {
    /// As in "wants to run cargo test".
    pub(crate) wording: String,
    pub(crate) tool: Option<String>,
    pub(crate) is_told: bool,
}

impl Agent {
    /// How long it has been in its state, and its row. The roster need not stay locked meanwhile.
    fn listing(&self) -> impl Future<Output = (Duration, Listed)> + use<> {
        let (process, state, visited) = (self.process.clone(), self.activity, self.visited);
        let (age, request) =
            (self.since.elapsed(), self.request.as_ref().map(|it| it.wording.clone()));
        async move {
            let room = process.room().await.unwrap_or_default();
            let pane = process.pane().await.unwrap_or_default();
            let row = AgentRow {
                pid: process.id.pid(),
                name: room.clone().or_else(|| process.project()).unwrap_or_else(|| "agent".into()),
                room,
                pane: pane.as_ref().map(|pane| pane.id.clone()),
                voice: None,
                state,
                seconds: age.as_secs(),
                request,
            };
            (age, Listed { id: process.id.clone(), row, pane, visited })
        }
    }

    pub(crate) fn activity(&self) -> Activity {
        self.activity
    }

    pub(crate) fn enter(&mut self, activity: Activity) {
        if self.activity != activity {
            (self.activity, self.since, self.visited) = (activity, Instant::now(), None);
        }
        self.request.take_if(|_| activity != Activity::NeedsYou);
    }
}

/// Keeps an agent on the roster while its shim is connected.
pub(crate) struct Presence<'a>(&'a Roster, CallerId);

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        let shims = self.0.update(&self.1, |agent| {
            agent.shims = agent.shims.saturating_sub(1);
            agent.shims
        });
        if shims == Some(0) {
            self.0.remove(&self.1);
        }
    }
}

impl Roster {
    /// The process of the agent `id`, which is put on the roster if there is room.
    pub(crate) fn enrol(&self, id: CallerId, caller: &Caller) -> Arc<Caller> {
        let mut agents = self.agents.lock();
        if let Some(agent) = agents.get(&id) {
            return agent.process.clone();
        }
        let process = Arc::new(caller.standing_for(id.clone()));
        if agents.len() >= MAX_AGENTS {
            agents.retain(|id, _| id.is_alive());
        }
        if agents.len() < MAX_AGENTS {
            let (activity, since) = (Activity::Idle, Instant::now());
            let agent = Agent {
                process: process.clone(),
                activity,
                since,
                shims: 0,
                request: None,
                spoke: None,
                visited: None,
                transcript: None,
            };
            agents.insert(id, agent);
        }
        process
    }

    pub(crate) fn shim_connected(&self, shim: &Caller) -> Presence<'_> {
        self.enrol(shim.agent.clone(), shim);
        self.update(&shim.agent, |agent| agent.shims += 1);
        Presence(self, shim.agent.clone())
    }

    pub(crate) fn update<T>(
        &self,
        id: &CallerId,
        change: impl FnOnce(&mut Agent) -> T,
    ) -> Option<T> {
        let outcome = self.agents.lock().get_mut(id).map(change);
        self.changes.send_replace(());
        outcome
    }

    /// Makes `rows` the agents of the remote `machine`.
    pub(crate) fn mirror(&self, machine: &str, rows: Vec<(Caller, AgentRow)>) {
        self.agents.lock().retain(|id, _| id.machine() != Some(machine));
        for (caller, row) in rows {
            self.enrol(caller.id.clone(), &caller);
            self.update(&caller.id, |agent| {
                agent.activity = row.state;
                agent.since = agent
                    .since
                    .checked_sub(Duration::from_secs(row.seconds))
                    .unwrap_or(agent.since);
                let wording = row.request.as_deref().map(|text| excerpt(text).to_owned());
                agent.request =
                    wording.map(|wording| Pending { wording, tool: None, is_told: true });
            });
        }
        self.changes.send_replace(());
    }

    pub(crate) fn process_of(&self, id: &CallerId) -> Option<Arc<Caller>> {
        self.agents.lock().get(id).map(|agent| agent.process.clone())
    }

    pub(crate) fn len(&self) -> usize {
        self.agents.lock().len()
    }

    pub(crate) fn remove(&self, id: &CallerId) {
        self.agents.lock().remove(id);
        self.changes.send_replace(());
    }

    pub(crate) fn note_speaker(&self, pane: &Pane) {
        *self.last_speaker.lock() = Some(pane.clone());
    }

    pub(crate) fn last_speaker(&self) -> Option<Pane> {
        self.last_speaker.lock().clone()
    }

    /// Every agent. Those who need the user come first, the longest waiting on top.
    pub(crate) async fn rows(&self) -> Vec<Listed> {
        let lookups: Vec<_> = {
            let mut agents = self.agents.lock();
            // An agent that is killed sends no last hook.
            agents.retain(|id, agent| agent.shims > 0 || id.is_alive());
            for agent in agents.values_mut().filter(|it| it.activity != Activity::Done) {
                if agent.transcript.take_if(|it| it.shows_interruption()).is_some() {
                    agent.enter(Activity::Idle);
                }
            }
            agents.values().map(Agent::listing).collect()
        };
        // Each may have to ask tmux, and a tmux that hangs must not cost its deadline for each.
        let mut rows: Vec<_> = futures::stream::iter(lookups).buffered(16).collect().await;
        rows.sort_by_key(|(age, agent)| (agent.row.state, std::cmp::Reverse(*age)));
        rows.into_iter().map(|(_, row)| row).collect()
    }
}
