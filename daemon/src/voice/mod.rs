//! The voice subsystem: takes callers' text, and has it heard one utterance at a time.
//!
//! `admission` checks a request and queues it, unless the `courier` can hand it to the `portal`.
//! The `speaker` takes each utterance from the
//! `queue`, has `synthesis` turn it into sound with a `backend`, and plays that on an `output`.

mod admission;
mod audio;
mod backend;
mod casting;
mod control;
mod courier;
mod history;
mod language;
mod listenable;
mod output;
mod portal;
mod queue;
mod rooms;
mod speaker;
mod synthesis;
mod tools;
mod troupe;
mod unreported;
mod utterance;

use std::sync::{Arc, Weak};

use agentwire_protocol::Home;
use agentwire_protocol::control::{Request, State};
use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use self::backend::Backends;
use self::courier::Courier;
use self::history::History;
use self::output::Outputs;
use self::portal::Portal;
use self::rooms::Rooms;
use self::speaker::Speaker;
use self::troupe::Troupe;
use self::unreported::Unreported;
use self::utterance::Utterance;
use crate::caller::Caller;
use crate::config::Config;
use crate::process::Children;
use crate::subsystem::{Replies, Shutdown, Subsystem};
use crate::tools::Tool;

pub(crate) struct Voice {
    /// For handing to the tasks that it starts.
    this: Weak<Self>,
    config: Arc<Config>,
    shutdown: Shutdown,
    backends: Backends,
    outputs: Outputs,
    portal: Portal,
    courier: Courier,
    rooms: Rooms,
    troupe: Troupe,
    speaker: Speaker,
    history: History,
    unreported: Unreported,
    /// Held while speech is made for a file, which the queue does not limit.
    recording: tokio::sync::Mutex<()>,
}

impl Voice {
    pub(crate) fn new(
        home: &Home,
        config: Arc<Config>,
        children: Children,
        shutdown: Shutdown,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            config,
            shutdown,
            backends: Backends::new(home, children.clone()),
            outputs: Outputs::new(children),
            portal: Portal::new(home),
            courier: Courier::default(),
            rooms: Rooms::new(home),
            troupe: Troupe::new(home.state().join("voices.json")),
            speaker: Speaker::default(),
            history: History::default(),
            unreported: Unreported::default(),
            recording: Default::default(),
        })
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("a voice that is in use is alive")
    }

    /// Silences and drops the utterances that match, and says how many there were. An `error`
    /// explains it to callers who didn't ask for this.
    fn stop(&self, matches: impl Fn(&Utterance) -> bool, error: Option<&str>) -> usize {
        let mut stopped = self.courier.waiting();
        stopped.retain(|utterance| matches(utterance));
        stopped.extend(self.speaker.remove(matches));
        stopped.iter().for_each(|it| it.update(State::Stopped, error.map(String::from)));
        stopped.len()
    }

    /// Ends `utterance`, and sees that its caller hears why.
    fn fail(&self, utterance: &Utterance, error: &anyhow::Error) {
        let error = format!("{error:#}");
        tracing::warn!(utterance.id, room = ?utterance.script.room, "not spoken: {error}");
        self.unreported.failure(&utterance.script.caller, utterance.id, &error);
        utterance.update(State::Failed, Some(error));
    }

    /// What `caller` has yet to hear of: faults in the settings, and in its earlier speech.
    fn warnings_for(&self, caller: &Caller) -> Vec<String> {
        let snapshot = self.config.current();
        let mut warnings = self.unreported.take(&caller.id);
        if caller.is_new_to(snapshot.edition) {
            warnings.extend_from_slice(&snapshot.warnings);
        }
        warnings
    }
}

#[async_trait]
impl Subsystem for Voice {
    fn name(&self) -> &'static str {
        "voice"
    }

    fn tools(self: Arc<Self>) -> Vec<Tool> {
        tools::all(&self)
    }

    async fn status(&self) -> Value {
        let settings = self.config.current().settings;
        let backend = self.backends.configured(&settings).ok();
        let (portal, portal_fault) = self.portal.describe(&settings);
        let mut warnings = self.backends.faults(&settings.tts);
        warnings.extend(self.rooms.fault(&settings).into_iter().chain(portal_fault));
        json!({
            "backend": backend.as_ref().map(|backend| backend.name()),
            "engine": backend.as_ref().map(|backend| backend.engine()),
            "output": self.outputs.describe(&settings.audio),
            "portal": portal,
            "queued": self.speaker.len() + self.courier.len(),
            "last_failure": self.history.last_failure(),
            "warnings": warnings,
        })
    }

    async fn control(
        &self,
        request: &Request,
        caller: &Caller,
        replies: &Replies,
    ) -> Result<Option<Value>> {
        control::handle(self, request, caller, replies).await
    }

    async fn shut_down(&self, shutdown: &Shutdown) {
        let finish_queue = self.speaker.drain(|remaining| {
            tracing::info!(remaining, "finishing the queue before stopping");
            shutdown.remaining.send_replace(remaining);
        });
        let finish_queue = async {
            self.courier.drain().await;
            finish_queue.await;
        };
        if shutdown.cut.run_until_cancelled(finish_queue).await.is_none() {
            self.stop(|_| true, Some("the daemon was stopped before this had been heard"));
        }
    }
}
