//! The one connection to Discord's gateway.
//!
//! twilight speaks the protocol. Each shard serves one connection only, because its own
//! reconnecting neither backs off after a drop nor counts identifies, and too many of those reset
//! the token.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use twilight_gateway::{ConfigBuilder, Intents, Message, Session, Shard, ShardId, ShardState};

use super::Discord;
use super::rest::BAD_TOKEN;
use crate::backoff::Backoff;
use crate::tools::surviving_panic;
use crate::{token, web};

const DAY: i64 = 86_400;
/// Discord allows 1,000 a day, which several devices may share.
const MAX_IDENTIFIES: usize = 300;
const SHARED_RESERVE: u64 = 20;
const IDENTIFY_INTERVAL: i64 = 5;
const HELLO_PATIENCE: Duration = Duration::from_secs(20);
/// How far the stored sequence number may lag. Events that are replayed do no harm.
const SAVE_EVERY: u64 = 50;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Login {
    /// When each identify of the last day was, in seconds since 1970.
    identifies: Vec<i64>,
    session: Option<Resumable>,
    pub(super) user: Option<String>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Resumable {
    id: String,
    sequence: u64,
    url: String,
    token_hash: String,
}

/// Trying again can't help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Fatal(&'static str);

impl Discord {
    pub(super) async fn stay_connected(self: Arc<Self>) {
        let (mut backoff, mut failures) =
            (Backoff::new(Duration::from_millis(250), Duration::from_secs(60)), 0);
        loop {
            // twilight panics on a bad address, and on a machine with no root certificates.
            let Err(error) = surviving_panic(self.connect(failures)).await;
            let why = format!("Discord is not connected: {error:#}");
            let before = self.connection.send_replace(Some(Err(why.clone())));
            failures = if before == Some(Ok(())) { 0 } else { failures + 1 };
            if before != Some(Err(why.clone())) {
                tracing::warn!("{why}");
            }
            if error.is::<Fatal>() || error.to_string() == BAD_TOKEN {
                return;
            }
            backoff.wait().await;
        }
    }

    async fn connect(self: &Arc<Self>, failures: u32) -> Result<std::convert::Infallible> {
        web::install_tls();
        let intents = Intents::GUILDS | Intents::GUILD_MESSAGES | Intents::MESSAGE_CONTENT;
        let (config, token_hash) = (
            ConfigBuilder::new(self.account.token.clone(), intents),
            token::hash(&self.account.token),
        );
        let config = match self
            .memory
            .read(|it| it.login.session.clone())
            .filter(|it| it.token_hash == token_hash)
        {
            // The session's own address may have gone, and the usual one can resume too.
            Some(it) if failures % 2 == 1 => {
                config.session(Session::new(it.sequence, it.id)).proxy_url(self.gateway().await?.0)
            }
            Some(it) => config.session(Session::new(it.sequence, it.id)).proxy_url(it.url),
            None => config.proxy_url(self.spend_identify().await?),
        };
        let (mut shard, mut patience) =
            (Shard::with_config(ShardId::ONE, config.build()), HELLO_PATIENCE);
        let ending = loop {
            let event: Value = match tokio::time::timeout(patience, shard.next()).await {
                Ok(Some(Ok(Message::Text(text)))) => {
                    serde_json::from_str(&text).unwrap_or_default()
                }
                Ok(Some(Ok(Message::Close(frame)))) => break Ok(frame.map_or(1006, |it| it.code)),
                Ok(Some(Err(error))) => break Err(anyhow!("{error}; it is tried again")),
                Ok(None) => break Ok(1006),
                Err(_) => break Err(anyhow!("it went silent; it is tried again")),
            };
            if let Some(interval) = event["d"]["heartbeat_interval"].as_u64() {
                patience = Duration::from_millis(interval) * 2 + Duration::from_secs(1);
            }
            if event["t"] == "READY" || event["s"].as_u64().is_some_and(|it| it % SAVE_EVERY == 0) {
                self.remember(&shard, &token_hash);
            }
            self.dispatch(&event);
            if matches!(shard.state(), ShardState::Disconnected { .. }) {
                break Err(anyhow!("Discord asked for a new connection; it is tried again"));
            }
        };
        self.remember(&shard, &token_hash);
        match ending? {
            4004 => bail!(Fatal(BAD_TOKEN)),
            4013 | 4014 => bail!(Fatal(
                "the bot lacks the Message Content intent; \
                 turn it on under Bot in the Developer Portal, and restart the daemon"
            )),
            4010..=4012 => bail!(Fatal(
                "Discord refuses this kind of connection; \
                 use a bot that is in few servers, or upgrade AgentWire"
            )),
            code => {
                self.memory.change_soon(|it| {
                    it.login.session.take_if(|_| matches!(code, 4003 | 4007 | 4009))
                });
                bail!("Discord closed the connection ({code}); it is tried again")
            }
        }
    }

    fn remember(&self, shard: &Shard, token_hash: &str) {
        let url = shard.resume_url().map(|it| it.trim_end_matches('/').to_owned());
        self.memory.change_soon(|memory| {
            let url = url.or(memory.login.session.take().map(|it| it.url)).unwrap_or_default();
            let resumable = |it: &Session| Resumable {
                id: it.id().into(),
                sequence: it.sequence(),
                url,
                token_hash: token_hash.into(),
            };
            memory.login.session = shard.session().map(resumable);
        });
    }

    fn dispatch(self: &Arc<Self>, event: &Value) {
        match (event["t"].as_str(), &event["d"]) {
            (Some("READY" | "RESUMED"), ready) => {
                if let Some(name) = ready["user"]["username"].as_str() {
                    self.memory.change_soon(|it| it.login.user = Some(name.into()));
                }
                tracing::info!("connected to Discord");
                self.connection.send_replace(Some(Ok(())));
            }
            (Some("MESSAGE_CREATE"), message) => self.ring(message),
            (Some("INTERACTION_CREATE"), press) => {
                drop(tokio::spawn(self.clone().hear_press(press.clone())))
            }
            _ => {}
        }
    }

    /// The gateway's address, and how many identifies Discord says are left.
    async fn gateway(&self) -> Result<(String, u64)> {
        let answer = self.rest.get("gateway/bot").await?;
        let url = self
            .account
            .gateway
            .as_deref()
            .or(answer["url"].as_str())
            .context("Discord named no gateway")?;
        Ok((
            url.trim_end_matches('/').into(),
            answer["session_start_limit"]["remaining"].as_u64().unwrap_or(u64::MAX),
        ))
    }

    /// The identify is on disk before it is made, so that no crash goes uncounted.
    async fn spend_identify(&self) -> Result<String> {
        let ((url, remaining), now) = (self.gateway().await?, chrono::Utc::now().timestamp());
        let mut recent = self.memory.read(|it| it.login.identifies.clone());
        recent.retain(|then| now - then < DAY);
        if recent.len() >= MAX_IDENTIFIES || remaining < SHARED_RESERVE {
            bail!(
                "today's logins are used up, and more would reset the token; \
                 it is tried again, but look for a program that keeps logging in"
            );
        }
        let wait = recent
            .last()
            .map_or(0, |last| (last + IDENTIFY_INTERVAL + 1 - now).clamp(0, IDENTIFY_INTERVAL + 1));
        tokio::time::sleep(Duration::from_secs(wait as u64)).await;
        recent.push(now + wait);
        self.memory.change(|it| it.login.identifies = recent).await.map(|()| url)
    }
}
