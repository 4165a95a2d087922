//! What a subsystem gives the daemon, so that the wiring is only a list of them.

use std::sync::Arc;

use agentwire_protocol::Home;
use agentwire_protocol::control::{Check, Reply, Request};
use agentwire_protocol::frame::Frame;
use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::caller::Caller;
use crate::config::Config;
use crate::notices::Notices;
use crate::process::Children;
use crate::roster::Roster;
use crate::tools::Tool;

#[async_trait]
pub(crate) trait Subsystem: Send + Sync {
    /// Its key in the daemon's status.
    fn name(&self) -> &'static str;

    fn tools(self: Arc<Self>) -> Vec<Tool> {
        Vec::new()
    }

    async fn status(&self) -> Value;

    /// Its findings for `agentwire doctor`.
    async fn checks(&self, _caller: &Caller) -> Vec<Check> {
        Vec::new()
    }

    /// Handles a control request, or gives `None` if it is another subsystem's.
    async fn control(
        &self,
        request: &Request,
        caller: &Caller,
        replies: &Replies,
    ) -> Result<Option<Value>>;

    /// Finishes the work in hand, or abandons it once the shutdown is cut.
    async fn shut_down(&self) {}
}

/// What the subsystems and the listeners share.
pub(crate) struct Common {
    pub(crate) home: Home,
    pub(crate) config: Arc<Config>,
    pub(crate) children: Children,
    pub(crate) roster: Roster,
    pub(crate) notices: Notices,
    pub(crate) shutdown: Shutdown,
}

/// The daemon's way out, in two steps.
#[derive(Clone, Default)]
pub(crate) struct Shutdown {
    /// No new work is taken.
    pub(crate) begun: CancellationToken,
    /// Work in hand is abandoned.
    pub(crate) cut: CancellationToken,
    /// How many utterances are left, for whoever is watching.
    pub(crate) remaining: watch::Sender<usize>,
}

/// The way back to the sender of a control request.
pub(crate) struct Replies(pub(crate) mpsc::Sender<Frame>);

impl Replies {
    pub(crate) async fn item(&self, item: impl Serialize) -> Result<()> {
        self.reply(&Reply::Item(serde_json::to_value(item)?)).await
    }

    pub(crate) async fn data(&self, bytes: Vec<u8>) -> Result<()> {
        self.0.send(Frame::Data(bytes)).await.ok().context("the caller has gone")
    }

    pub(crate) async fn reply(&self, reply: &Reply) -> Result<()> {
        let frame = Frame::Message(serde_json::to_vec(reply)?);
        self.0.send(frame).await.ok().context("the caller has gone")
    }
}
