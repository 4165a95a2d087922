//! Follows the user out: speech is posted in each room's thread, and hooks wait for their answers.
//! Nothing is ever typed into the user's own terminals.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentwire_protocol::control::{Activity, Hook, Receipt};
use anyhow::Result;
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;

use super::Discord;
use crate::backoff::Backoff;
use crate::caller::{Caller, CallerId};
use crate::instances::{CORRECTION, Mailbox};
use crate::notices::{Detour, Kind, Line};
use crate::roster::Responder;

const TYPING_CHECK: Duration = Duration::from_secs(1);
/// Claude Code ignores the next, and the message in it would be lost.
const MAX_CONTINUATIONS: u32 = 8;
const FROM_DISCORD: &str = "The user, who is away, wrote on Discord. What you say at the end of your turn reaches them there.";

pub(super) struct Following {
    /// What ends a hook's wait: the user's return, or a later event of that agent's.
    releases: broadcast::Sender<Release>,
    /// The agents whose requests are on Discord, with how many each has.
    asking: Mutex<HashMap<CallerId, usize>>,
    /// The hooks that wait for a reply, oldest first, with their channels.
    listeners: watch::Sender<Vec<(u64, CancellationToken)>>,
    /// How many times in a row each agent's turn has been continued, with no other event between.
    continued: Mutex<HashMap<CallerId, u32>>,
}

impl Default for Following {
    fn default() -> Self {
        Self {
            releases: broadcast::Sender::new(256),
            asking: Mutex::default(),
            listeners: watch::Sender::default(),
            continued: Mutex::default(),
        }
    }
}

#[derive(Clone)]
enum Release {
    Back,
    /// With the call that has run, if that is all that happened.
    Moved(CallerId, Option<Value>),
}

/// Counts a request as being on Discord, for as long as it lives.
struct Asking(Arc<Discord>, CallerId);

impl Drop for Asking {
    fn drop(&mut self) {
        let mut asking = self.0.following.asking.lock();
        asking.entry(self.1.clone()).and_modify(|count| *count -= 1);
        asking.retain(|_, count| *count > 0);
    }
}

impl Discord {
    pub(super) fn is_away(&self) -> bool {
        self.memory.read(|it| it.is_away)
    }

    pub(super) async fn set_away(&self, is_away: bool) -> Result<()> {
        if !is_away {
            let _ = self.following.releases.send(Release::Back);
        }
        self.memory.change(|it| it.is_away = is_away).await
    }

    /// Tells a room's thread if nobody is going to take what has just come.
    pub(super) async fn say_if_kept(&self, mailbox: &Mailbox) {
        let room = self.memory.read(|it| {
            it.threads
                .iter()
                .find(|(_, id)| **id == mailbox.channel.id)
                .map(|(room, _)| room.clone())
        });
        let is_expected = {
            let state = mailbox.state.borrow();
            state.waiters > 0 || state.is_polled()
        };
        let Some(room) = room.filter(|_| !is_expected) else { return };
        let agents = self.common.roster.rows().await;
        if !agents.iter().any(|it| {
            it.row.name == room && matches!(it.row.state, Activity::Working | Activity::NeedsYou)
        }) {
            self.post_or_log(
                mailbox.channel.id,
                "The agent is idle, so this is kept for its next turn.",
            )
            .await;
        }
    }

    async fn mailbox_named(&self, name: Option<&str>) -> Result<Arc<Mailbox>> {
        match self.instances.all().into_iter().find(|it| Some(&*it.name()) == name) {
            Some(instance) => self.read_from_now(instance.channels.tars).await,
            None => self.room_mailbox(name.unwrap_or("agent")).await,
        }
    }

    /// Waits until the hook of `agent`, about `call`, is no longer Discord's to answer.
    async fn released(
        &self,
        mut releases: broadcast::Receiver<Release>,
        agent: &Caller,
        call: Option<Value>,
        is_instance: bool,
    ) {
        let (began, typed) = (Instant::now(), |since: Instant| {
            agent.is_watched(since.elapsed().saturating_sub(TYPING_CHECK))
        });
        loop {
            tokio::select! {
                release = releases.recv() => match release {
                    Ok(Release::Back) if !is_instance => return,
                    Ok(Release::Moved(id, ran)) if id == agent.id && (ran.is_none() || ran == call) => return,
                    _ => {}
                },
                () = tokio::time::sleep(TYPING_CHECK), if !is_instance => if typed(began).await { return },
                () = self.common.shutdown.begun.cancelled() => return,
            }
        }
    }

    /// Waits for the user's next message to `agent`.
    async fn next_words(&self, agent: &Caller, mailbox: &Arc<Mailbox>) -> Result<String> {
        let message = mailbox.take(&agent.id, || false).await?;
        mailbox.settle_soon();
        self.common.roster.update(&agent.id, |agent| agent.enter(Activity::Working));
        let attachments = message["attachments"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| format!("\nAttached: {it}"));
        let repeat =
            if message["repeat"] == true { "(You may have had this already.) " } else { "" };
        Ok(format!(
            "{repeat}{}{}",
            message["content"].as_str().unwrap_or_default(),
            String::from_iter(attachments)
        ))
    }

    /// An outage must not leave an agent at a dialog that nobody has been told of.
    async fn keep_asking(&self, agent: &Caller, hook: &Hook) -> Value {
        let mut backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(300));
        loop {
            match self.answer(agent, hook).await {
                Ok(answer) => return answer,
                Err(error) => tracing::warn!("a hook waits for Discord: {error:#}"),
            }
            backoff.wait().await;
        }
    }

    /// Of several agents in one room, the one that spoke last is the one that is answered.
    async fn reply_to(&self, agent: &Caller, mailbox: &Arc<Mailbox>) -> Result<String> {
        let (listening, channel) = (CancellationToken::new(), mailbox.channel.id);
        let _until_dropped = listening.drop_guard_ref();
        self.following.listeners.send_modify(|all| {
            all.retain(|(_, it)| !it.is_cancelled());
            all.push((channel, listening.clone()));
        });
        let mut listeners = self.following.listeners.subscribe();
        loop {
            let last = listeners
                .borrow_and_update()
                .iter()
                .rfind(|(id, it)| *id == channel && !it.is_cancelled())
                .map(|(_, it)| it.clone());
            match last.filter(|last| *last != listening) {
                Some(other) => other.cancelled().await,
                None => tokio::select! {
                    biased;
                    _ = listeners.changed() => {}
                    words = self.next_words(agent, mailbox) => return words,
                },
            }
        }
    }

    async fn answer(&self, agent: &Caller, hook: &Hook) -> Result<Value> {
        let mailbox = self.mailbox_named(agent.name().await.as_deref()).await?;
        let decision = match (hook.hook_event_name.as_str(), hook.tool_name.as_deref()) {
            ("Stop", _)
                if self.following.continued.lock().get(&agent.id) >= Some(&MAX_CONTINUATIONS) =>
            {
                self.post_or_log(
                    mailbox.channel.id,
                    "Claude Code lets this turn go no further. Replies are kept for its next one.",
                )
                .await;
                return Ok(Value::Null);
            }
            ("Stop", _) => {
                let words = self.reply_to(agent, &mailbox).await?;
                *self.following.continued.lock().entry(agent.id.clone()).or_default() += 1;
                return Ok(
                    json!({"decision": "block", "reason": format!("{FROM_DISCORD}\n{words}")}),
                );
            }
            (_, Some("AskUserQuestion")) if mailbox.unread() > 0 => {
                json!({"behavior": "deny", "message": format!("This is no answer: the user wrote it on Discord before you asked. Read it, and ask again if you need to. {}", self.next_words(agent, &mailbox).await?)})
            }
            (_, Some("AskUserQuestion")) => {
                self.post(
                    mailbox.channel.id,
                    &super::approval::questions(&hook.tool_input),
                    json!({}),
                    &[],
                )
                .await?;
                json!({"behavior": "deny", "message": format!("The user answered on Discord: {}", self.reply_to(agent, &mailbox).await?)})
            }
            _ if hook.is_abridged => {
                self.post_or_log(
                    mailbox.channel.id,
                    "A request is too long to show whole, so it waits at the terminal.",
                )
                .await;
                return Ok(Value::Null);
            }
            _ if self.approve(mailbox.channel.id, hook).await? => json!({"behavior": "allow"}),
            _ => json!({"behavior": "deny", "message": "The user denied this on Discord."}),
        };
        self.common.roster.update(&agent.id, |agent| agent.enter(Activity::Working));
        self.common.runner.session_of(&agent.id).inspect(|session| session.note_answered());
        Ok(
            json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}),
        )
    }

    /// What came while `agent` was idle goes with its next prompt.
    async fn kept_for(&self, agent: &Caller) -> Result<Value> {
        let mailbox = agent.name().await.and_then(|name| self.known_mailbox(&name));
        let mut kept = Vec::new();
        while let Some(mailbox) = mailbox
            .as_ref()
            .filter(|it| kept.len() < 10 && it.unread() > 0 && !it.state.borrow().is_polled())
        {
            kept.push(self.next_words(agent, mailbox).await?);
        }
        Ok(if kept.is_empty() {
            Value::Null
        } else {
            context(
                "UserPromptSubmit",
                &format!("Earlier, the user wrote on Discord:\n{}", kept.join("\n")),
            )
        })
    }
}

/// Enough of a tool call to tell it from others that run beside it.
fn call_of(hook: &Hook) -> Option<Value> {
    Some(json!([
        hook.tool_name.as_ref()?,
        hook.tool_input["command"],
        hook.tool_input["file_path"],
        hook.tool_input["url"]
    ]))
}

fn context(event: &str, text: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
}

impl Responder for Discord {
    fn claim(&self, agent: &Arc<Caller>, hook: &Hook) -> Option<BoxFuture<'static, Result<Value>>> {
        let (event, instance) = (hook.hook_event_name.as_str(), self.instances.of_agent(&agent.id));
        // A background task's request stays open when the main turn ends.
        if !matches!(event, "Notification" | "PermissionRequest")
            && hook.background_tasks[0].is_null()
        {
            let _ = self.following.releases.send(Release::Moved(agent.id.clone(), call_of(hook)));
        }
        if !matches!(event, "Notification" | "Stop") {
            self.following.continued.lock().remove(&agent.id);
        }
        let (discord, agent, releases) =
            (self.this.upgrade()?, agent.clone(), self.following.releases.subscribe());
        match event {
            _ if hook.unattended => None,
            "PostToolUse" => {
                let correction =
                    self.instances.inbox.get(instance?.channels.tars)?.take_correction()?;
                Some(
                    futures::future::ok(context(event, &format!("[{CORRECTION}]: {correction}")))
                        .boxed(),
                )
            }
            "UserPromptSubmit"
                if !hook.supervised
                    && self.instances.inbox.all().iter().any(|it| it.unread() > 0) =>
            {
                Some(async move { discord.kept_for(&agent).await }.boxed())
            }
            "PermissionRequest" | "Stop" => {
                let is_request = event == "PermissionRequest";
                (if hook.supervised {
                    is_request && (instance.is_some() || self.is_away())
                } else {
                    self.is_away()
                })
                .then_some(())?;
                let asking = is_request.then(|| {
                    *self.following.asking.lock().entry(agent.id.clone()).or_default() += 1;
                    Asking(discord.clone(), agent.id.clone())
                });
                let (hook, is_instance) = (hook.clone(), instance.is_some());
                Some(async move {
                    let _asking = asking;
                    tokio::select! {
                        biased;
                        () = discord.released(releases, &agent, call_of(&hook), is_instance) => Ok(Value::Null),
                        answer = discord.keep_asking(&agent, &hook) => Ok(answer),
                    }
                }.boxed())
            }
            _ => None,
        }
    }
}

#[async_trait]
impl Detour for Discord {
    fn name(&self) -> &'static str {
        "discord"
    }

    fn is_open(&self, _: &CallerId) -> bool {
        self.is_away()
    }

    async fn carry(&self, line: Line) -> Result<Option<Receipt>> {
        let is_request = line.notice.is_some_and(|notice| notice.kind == Kind::Request);
        if !(is_request && self.following.asking.lock().contains_key(&line.caller)) {
            let post = async || {
                let mailbox = self.mailbox_named(line.speaker.as_deref()).await?;
                self.post(mailbox.channel.id, &line.speech.text, json!({}), &[]).await
            };
            match post().await {
                // Its thread was deleted, and it gets a new one.
                Err(error) if error.is::<super::rest::Gone>() => post().await,
                outcome => outcome,
            }?;
        }
        Ok(None)
    }
}
