//! The voice subsystem: takes callers' text, and has it heard one utterance at a time.
//!
//! `admission` checks a request and queues it. The `speaker` takes each utterance from the
//! `queue`, has `synthesis` turn it into sound with a `backend`, and plays that on an `output`.

mod admission;
mod audio;
mod backend;
mod casting;
mod control;
mod history;
mod language;
mod listenable;
mod output;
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
use agentwire_protocol::control::Request;
use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use self::backend::Backends;
use self::history::History;
use self::output::Outputs;
use self::rooms::Rooms;
use self::speaker::Speaker;
use self::troupe::Troupe;
use self::unreported::Unreported;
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
            rooms: Rooms::new(home.rooms()),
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
        let backend = self.backends.configured(&settings);
        let problems =
            [backend.as_ref().err().map(|error| format!("{error:#}")), self.rooms.fault()];
        let backend = backend.ok();
        json!({
            "backend": backend.as_ref().map(|backend| backend.name()),
            "engine": backend.as_ref().map(|backend| backend.engine()),
            "output": self.outputs.describe(&settings.audio),
            "queued": self.speaker.len(),
            "last_failure": self.history.last_failure(),
            "warnings": problems.into_iter().flatten().collect::<Vec<_>>(),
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
        if shutdown.cut.run_until_cancelled(finish_queue).await.is_none() {
            self.speaker.stop(|_| true, Some("the daemon was stopped before this had been heard"));
        }
    }
}
