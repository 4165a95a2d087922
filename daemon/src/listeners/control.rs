//! The control channel: one request from the command line, and its replies.

use agentwire_protocol::VERSION;
use agentwire_protocol::control::{Check, Reply, Request, Status};
use agentwire_protocol::frame::Frame;
use anyhow::{Result, anyhow};
use futures::StreamExt;
use serde_json::{Map, Value, json};
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::mpsc;

use super::connection::{Frames, send};
use super::{Daemon, MAX_CALLERS};
use crate::caller::Caller;
use crate::subsystem::Replies;
use crate::tools::surviving_panic;

pub(super) async fn serve(
    mut frames: Frames,
    mut writer: OwnedWriteHalf,
    caller: Caller,
    daemon: &Daemon,
) {
    let Some(Ok(Frame::Message(request))) = frames.next().await else { return };
    let request = serde_json::from_slice(&request).map_err(|_| unknown_request());
    // These two end with the daemon's exit, so the daemon must not wait for them.
    let _owed = (!matches!(request, Ok(Request::Stop { .. } | Request::Watch)))
        .then(|| daemon.answers_owed.token());
    let (sender, mut outgoing) = mpsc::channel(8);
    let answer = async {
        let replies = Replies(sender);
        let work = async { handle(&request?, &caller, &replies, daemon).await };
        let outcome = surviving_panic(work).await;
        let reply = outcome.map_or_else(|error| Reply::Failed(format!("{error:#}")), Reply::Done);
        let _ = replies.reply(&reply).await;
        drop(replies);
        std::future::pending().await
    };
    let relay = async {
        loop {
            let frame = tokio::select! {
                frame = outgoing.recv() => frame,
                // The caller sends only pings now. Its hanging up ends the work.
                frame = frames.next() => frame.and_then(Result::ok).map(|_| Frame::Pong),
            };
            let Some(frame) = frame else { return };
            if send(&mut writer, &frame).await.is_err() {
                return;
            }
        }
    };
    tokio::select! {
        biased;
        () = answer => {}
        () = relay => {}
    }
}

async fn handle(
    request: &Request,
    caller: &Caller,
    replies: &Replies,
    daemon: &Daemon,
) -> Result<Value> {
    match request {
        Request::Status => Ok(serde_json::to_value(status(daemon).await)?),
        Request::Whoami => Ok(serde_json::to_value(caller.place().await?)?),
        Request::Checks => {
            if let Some(http) = daemon.common.http.get() {
                replies.item(Check::of("http", http.as_ref().map(|it| it.url.clone()))).await?;
            }
            for subsystem in &daemon.subsystems {
                for check in subsystem.checks(caller).await {
                    replies.item(check).await?;
                }
            }
            Ok(Value::Null)
        }
        Request::Stop { now } => {
            let mut remaining = daemon.common.shutdown.remaining.subscribe();
            if daemon.common.shutdown.begun.is_cancelled() {
                remaining.mark_changed();
            }
            daemon.common.shutdown.begun.cancel();
            if *now {
                daemon.common.shutdown.cut.cancel();
            }
            loop {
                remaining.changed().await?;
                let count = *remaining.borrow_and_update();
                replies.item(count).await?;
            }
        }
        _ => {
            for subsystem in &daemon.subsystems {
                if let Some(result) = subsystem.control(request, caller, replies).await? {
                    return Ok(result);
                }
            }
            Err(unknown_request())
        }
    }
}

async fn status(daemon: &Daemon) -> Status {
    let mut subsystems = Map::new();
    for subsystem in &daemon.subsystems {
        subsystems.insert(subsystem.name().into(), subsystem.status().await);
    }
    subsystems.retain(|_, status| !status.is_null());
    match daemon.common.http.get() {
        Some(Ok(endpoint)) => subsystems.insert("http".into(), json!({"url": endpoint.url})),
        Some(Err(error)) => subsystems.insert("http".into(), json!({"warnings": [error]})),
        None => None,
    };
    Status {
        running: true,
        pid: std::process::id(),
        version: VERSION.into(),
        uptime_seconds: daemon.started.elapsed().as_secs(),
        stopping: daemon.common.shutdown.begun.is_cancelled(),
        // The one who is asking doesn't count.
        callers: MAX_CALLERS - daemon.seats.available_permits() - 1,
        warnings: daemon.common.config.current().warnings.to_vec(),
        subsystems,
    }
}

fn unknown_request() -> anyhow::Error {
    anyhow!(
        "the daemon, release {VERSION}, doesn't know this request; run `agentwire daemon restart`"
    )
}
