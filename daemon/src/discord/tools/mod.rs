//! WIRED's three tools.

mod uploads;

use std::sync::Arc;
use std::time::Duration;

use agentwire_protocol::control::Activity;
use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Discord;
use crate::caller::Caller;
use crate::instances::{CORRECTION, Instance, Mailbox};
use crate::tools::{Tool, missed_answer};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ChannelType {
    #[default]
    Tars,
    Romilly,
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    /// "tars" is your own channel, and "romilly" the overwatcher's.
    channel_type: Option<ChannelType>,
    /// 0, the default, waits for ever.
    #[schemars(range(min = 0, max = 31_536_000))]
    timeout_seconds: Option<f64>,
    /// For an overwatcher: the number of the instance that it watches.
    instance: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Reply {
    message: String,
    /// "tars" is your own channel, and "romilly" the overwatcher's.
    channel_type: Option<ChannelType>,
    /// Paths of files in your project to attach.
    files: Option<Vec<String>>,
    /// For an overwatcher: the number of the instance that it watches.
    instance: Option<String>,
    /// For an overwatcher: give the message to the agent as a correction.
    correction: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct StatusOf {
    /// For an overwatcher: the number of the instance that it watches.
    instance: Option<String>,
}

/// Whose channels a caller uses.
enum Seat {
    Own(Instance),
    Watching(Instance),
    Room(String),
    Main,
}

pub(super) fn all(discord: &Arc<Discord>) -> Vec<Tool> {
    vec![
        Tool::of(
            discord,
            "wait_for_message",
            "Wait for the user's next message on Discord.",
            wait_for_message,
        ),
        Tool::of(discord, "send_reply", "Send the user a message on Discord.", send_reply),
        Tool::of(
            discord,
            "get_status",
            "Show the Discord connection, your channels and how many messages wait.",
            get_status,
        )
        .read_only(),
    ]
}

async fn wait_for_message(
    discord: Arc<Discord>,
    caller: Arc<Caller>,
    asked: Wait,
) -> Result<Value> {
    let (kind, seat) = (
        asked.channel_type.unwrap_or_default(),
        discord.seat(&caller, asked.instance.as_deref()).await?,
    );
    let (mailbox, is_own) = (discord.mailbox(&seat, kind).await?, matches!(seat, Seat::Own(_)));
    let owner =
        discord.instances.all().into_iter().find(|it| it.channels.tars == mailbox.channel.id);
    ensure!(
        is_own || owner.is_none(),
        "#{} belongs to an instance; run in tmux, or set AGENTWIRE_ROOM, for a thread of your own",
        mailbox.channel.name
    );
    mailbox.settle(&caller.agent);
    mailbox.state.send_modify(|state| state.poller = Some(caller.gone.clone()));
    let enter = |activity| {
        discord.common.roster.update(&caller.agent, |agent| is_own.then(|| agent.enter(activity)))
    };
    enter(Activity::Idle);
    let limit =
        asked.timeout_seconds.filter(|it| *it > 0.0).map_or(Duration::MAX, Duration::from_secs_f64);
    let message = tokio::select! {
        biased;
        () = caller.gone.cancelled() => bail!("the caller has gone"),
        () = discord.common.shutdown.begun.cancelled() => {
            bail!("the daemon is stopping, and no message is lost; call again once it is back")
        }
        () = mailbox.until(|it| it.has_correction()) => {
            format!("[{CORRECTION}]: {}", mailbox.take_correction().unwrap_or_default()).into()
        }
        message = mailbox.take(&caller.agent, missed_answer(&caller)) => {
            let message = message?;
            // An instance is restarted if it dies, so its letter is on loan until it has answered.
            if !is_own || kind != ChannelType::Tars {
                mailbox.settle_soon();
            }
            message
        }
        () = tokio::time::sleep(limit) => json!({"timeout": true, "channel_type": kind}),
    };
    enter(Activity::Working);
    Ok(message)
}

async fn send_reply(discord: Arc<Discord>, caller: Arc<Caller>, reply: Reply) -> Result<Value> {
    let _in_order = caller.turn().await;
    let files =
        uploads::read(&discord.common.home, &caller, reply.files.unwrap_or_default()).await?;
    ensure!(!reply.message.trim().is_empty() || !files.is_empty(), "the message is empty");
    let (kind, seat) = (
        reply.channel_type.unwrap_or_default(),
        discord.seat(&caller, reply.instance.as_deref()).await?,
    );
    let marked = reply
        .message
        .trim_start()
        .strip_prefix("[ROMILLY")
        .and_then(|it| it.split_once(']'))
        .map(|it| it.1.trim_start_matches(':'));
    if reply.correction == Some(true)
        || marked.is_some() && kind == ChannelType::Tars && !matches!(seat, Seat::Own(_))
    {
        let mailbox = match seat {
            Seat::Own(_) => bail!("an instance can't correct itself"),
            Seat::Watching(_) => discord.mailbox(&seat, ChannelType::Tars).await?,
            _ if discord.instances.all().is_empty() => {
                let mut polled = discord.instances.inbox.all();
                polled.retain(|it| {
                    it.state.borrow().is_polled() && Some(it.channel.id) != discord.account.romilly
                });
                ensure!(
                    polled.len() == 1,
                    "{} agents are in the loop of wait_for_message, \
                     so it is unclear whom to correct; use an instance",
                    polled.len()
                );
                polled.remove(0)
            }
            _ => {
                discord
                    .mailbox(
                        &Seat::Watching(
                            discord.instances.find(None).context("say which as `instance`")?,
                        ),
                        ChannelType::Tars,
                    )
                    .await?
            }
        };
        discord.correct(&mailbox, marked.unwrap_or(&reply.message).trim()).await?;
        return Ok(format!("Sent to #{}", mailbox.channel.name).into());
    }
    let mailbox = discord.mailbox(&seat, kind).await?;
    discord.post(mailbox.channel.id, &reply.message, json!({}), &files).await?;
    mailbox.settle(&caller.agent);
    mailbox.state.send_modify(|state| state.unanswered = None);
    Ok(format!("Sent to #{}", mailbox.channel.name).into())
}

async fn get_status(discord: Arc<Discord>, caller: Arc<Caller>, asked: StatusOf) -> Result<Value> {
    let seat = discord.seat(&caller, asked.instance.as_deref()).await?;
    let [tars, romilly] = [ChannelType::Tars, ChannelType::Romilly]
        .map(|kind| discord.instances.inbox.get(discord.channel(&seat, kind)?));
    let mut status = json!({
        "discord_connected": *discord.connection.borrow() == Some(Ok(())),
        "discord_user": discord.memory.read(|it| it.login.user.clone()),
        "tars_channel": tars.as_ref().map(|it| &it.channel.name),
        "romilly_channel": romilly.as_ref().map(|it| &it.channel.name),
        "tars_queue": tars.as_ref().map_or(0, |it| it.unread()),
        "romilly_queue": romilly.as_ref().map_or(0, |it| it.unread()),
    });
    crate::tools::add_warnings(&mut status, discord.warnings());
    Ok(status)
}

impl Discord {
    async fn seat(&self, caller: &Caller, watched: Option<&str>) -> Result<Seat> {
        Ok(match (self.instances.of_agent(&caller.agent), watched) {
            (Some(own), _) => Seat::Own(own),
            // Its instance has been stopped or moved, and its process is on the way out.
            (None, _) if caller.is_supervised => bail!("this instance no longer runs here"),
            (None, Some(_)) => Seat::Watching(self.instances.find(watched)?),
            (None, None) => caller.room().await?.map_or(Seat::Main, Seat::Room),
        })
    }

    /// Its channel, if that has been made.
    fn channel(&self, seat: &Seat, kind: ChannelType) -> Option<u64> {
        match (seat, kind) {
            (Seat::Own(it) | Seat::Watching(it), ChannelType::Tars) => Some(it.channels.tars),
            (Seat::Own(it) | Seat::Watching(it), ChannelType::Romilly) => Some(it.channels.romilly),
            (_, ChannelType::Romilly) => self.account.romilly,
            (Seat::Room(room), _) => self.known_mailbox(room).map(|it| it.channel.id),
            (Seat::Main, _) => self.account.tars.or(self.memory.read(|it| it.lobby)),
        }
    }

    async fn mailbox(&self, seat: &Seat, kind: ChannelType) -> Result<Arc<Mailbox>> {
        match (self.channel(seat, kind), seat, kind) {
            (Some(id), ..) => self.read_from_now(id).await,
            (None, _, ChannelType::Romilly) => bail!(
                "there is no overwatcher's channel; give `instance`, or set ROMILLY_CHANNEL_ID"
            ),
            (None, Seat::Room(room), _) => self.room_mailbox(room).await,
            (None, ..) => self.main_mailbox().await,
        }
    }
}
