//! Which channel is whose, and making those that are missing.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use super::Discord;
use super::account::id_of;
use super::rest::Gone;
use crate::instances::{Channel, Channels, Contents, Instance, Mailbox, Venue};

const TEXT_CHANNEL: u8 = 0;
const CATEGORY: u8 = 4;
/// Holds rooms' threads, and serves agents with no room, if no channel is configured.
const LOBBY: &str = "agentwire";
const MAX_NAME_CHARACTERS: usize = 100;

impl Discord {
    /// The configured channel, or else the lobby.
    pub(super) async fn main_mailbox(&self) -> Result<Arc<Mailbox>> {
        let id = self.main_channel().await?;
        self.read_from_now(id).await
    }

    pub(super) async fn read_from_now(&self, id: u64) -> Result<Arc<Mailbox>> {
        if let Some(mailbox) = self.instances.inbox.get(id) {
            return Ok(mailbox);
        }
        self.open_mailbox(&self.rest.get(&format!("channels/{id}")).await?).await
    }

    pub(super) fn known_mailbox(&self, room: &str) -> Option<Arc<Mailbox>> {
        self.instances.inbox.get(self.memory.read(|it| it.threads.get(room).copied())?)
    }

    pub(super) async fn room_mailbox(&self, room: &str) -> Result<Arc<Mailbox>> {
        if let Some(mailbox) = self.known_mailbox(room) {
            return Ok(mailbox);
        }
        let _one_at_a_time = self.making.lock().await;
        if let Some(mailbox) = self.known_mailbox(room) {
            return Ok(mailbox);
        }
        let mailbox = self.make_thread(self.main_channel().await?, room).await?;
        self.memory.change(|it| it.threads.insert(room.into(), mailbox.channel.id)).await?;
        Ok(mailbox)
    }

    /// It has been deleted. A room gets a new thread when it next needs one.
    pub(super) async fn forget_channel(&self, id: u64) {
        let is_theirs = |it: &Instance| [it.channels.tars, it.channels.romilly].contains(&id);
        // An instance keeps its mailbox, so that it waits quietly and doesn't fail again and again.
        if let Some(Instance { number, .. }) = self.instances.all().into_iter().find(is_theirs) {
            let fault = format!(
                "a channel of instance {number} has been deleted; \
                 stop the instance, and start another"
            );
            self.faults.lock().insert(id, fault);
        } else if self.instances.inbox.get(id).is_some_and(|it| it.len() == 0) {
            self.instances.inbox.close(id).await;
        }
        self.memory.change_soon(|it| {
            it.threads.retain(|_, thread| *thread != id);
            it.lobby.take_if(|lobby| *lobby == id);
        });
    }

    async fn main_channel(&self) -> Result<u64> {
        if let Some(id) = self.account.tars.or(self.memory.read(|it| it.lobby)) {
            return Ok(id);
        }
        // Devices that share a server each have their own, since each reads its own.
        let name = format!("{LOBBY}-{}", self.common.config.initial.fleet.device_name());
        let id = id_of(&self.make_channel(&name, TEXT_CHANNEL, None).await?["id"])
            .context("Discord made no channel")?;
        self.memory.change(|it| *it.lobby.get_or_insert(id)).await
    }

    async fn make_channel(&self, name: &str, kind: u8, parent: Option<u64>) -> Result<Value> {
        let guild = self.account.guild.context("no server is configured; set DISCORD_GUILD_ID")?;
        let channel =
            json!({"name": name, "type": kind, "parent_id": parent.map(|it| it.to_string())});
        self.rest.send(Method::POST, &format!("guilds/{guild}/channels"), channel).await
    }

    async fn make_thread(&self, parent: u64, name: &str) -> Result<Arc<Mailbox>> {
        let name: String = name.chars().take(MAX_NAME_CHARACTERS).collect();
        let starter = self
            .rest
            .post(parent, json!({"content": format!("`{}`", name.replace('`', "'"))}), &[])
            .await;
        if starter.as_ref().is_err_and(|error| error.is::<Gone>()) {
            self.forget_channel(parent).await;
        }
        let path = format!(
            "channels/{parent}/messages/{}/threads",
            id_of(&starter?["id"]).context("Discord made no message")?
        );
        self.open_mailbox(
            &self
                .rest
                .send(Method::POST, &path, json!({"name": name, "auto_archive_duration": 10_080}))
                .await?,
        )
        .await
    }

    async fn open_mailbox(&self, channel: &Value) -> Result<Arc<Mailbox>> {
        let id = id_of(&channel["id"]).context("Discord named no channel")?;
        let cursor = id_of(&channel["last_message_id"]).unwrap_or(id);
        let channel = Channel { id, name: channel["name"].as_str().unwrap_or_default().into() };
        self.instances.inbox.open(Contents { channel, cursor, ..Contents::default() }).await
    }
}

#[async_trait]
impl Venue for Discord {
    async fn numbers_in_use(&self) -> Result<Vec<u32>> {
        let Some(guild) = self.account.guild else { return Ok(Vec::new()) };
        let channels = self.rest.get(&format!("guilds/{guild}/channels")).await?;
        let names = channels.as_array().into_iter().flatten().filter_map(|it| it["name"].as_str());
        Ok(names.filter_map(|name| name.strip_prefix("INSTANCE #")?.parse().ok()).collect())
    }

    async fn open(&self, number: u32, stands_apart: bool) -> Result<Channels> {
        let names = ["tars", "romilly"].map(|kind| format!("{number}-{kind}"));
        let (mut ids, mut category) = (Vec::new(), None);
        if self.account.guild.is_some() {
            category = id_of(
                &self.make_channel(&format!("INSTANCE #{number}"), CATEGORY, None).await?["id"],
            );
            for name in &names {
                ids.push(
                    self.open_mailbox(&self.make_channel(name, TEXT_CHANNEL, category).await?)
                        .await?
                        .channel
                        .id,
                );
            }
        } else {
            let main = self.main_channel().await?;
            // With WIRED's two channels, the first instance has those, and others have threads in
            // them.
            for (name, configured) in names.iter().zip([self.account.tars, self.account.romilly]) {
                let mailbox = match configured {
                    Some(id) if number == 1 && !stands_apart => self.read_from_now(id).await?,
                    parent => self.make_thread(parent.unwrap_or(main), name).await?,
                };
                ensure!(
                    mailbox.state.borrow().waiters == 0,
                    "another agent is waiting on #{}; stop it first",
                    mailbox.channel.name
                );
                ids.push(mailbox.channel.id);
            }
        }
        Ok(Channels { tars: ids[0], romilly: ids[1], category })
    }

    async fn retire(&self, instance: &Instance) -> Result<()> {
        let (Channels { tars, romilly, category }, number) = (&instance.channels, instance.number);
        let names = [
            format!("archived-{number}-tars"),
            format!("archived-{number}-romilly"),
            format!("ARCHIVED #{number}"),
        ];
        for (id, name) in [*tars, *romilly].into_iter().chain(*category).zip(names) {
            let (method, change) =
                match (self.common.config.current().settings.discord.delete_channels, category) {
                    _ if [self.account.tars, self.account.romilly].contains(&Some(id)) => continue,
                    (true, _) => (Method::DELETE, Value::Null),
                    (false, Some(_)) => (Method::PATCH, json!({"name": name})),
                    (false, None) => (Method::PATCH, json!({"archived": true})),
                };
            let changed = self.rest.send(method, &format!("channels/{id}"), change).await;
            changed
                .map(drop)
                .or_else(|error| if error.is::<Gone>() { Ok(()) } else { Err(error) })?;
        }
        Ok(())
    }

    async fn tell(&self, instance: &Instance, text: &str) {
        self.post_or_log(instance.channels.tars, text).await;
    }
}
