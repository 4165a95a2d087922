//! Brings each channel's messages to its mailbox.
//!
//! Events can repeat or go missing, so one only rings the bell. The messages themselves are read
//! from the channel's history, after a stored cursor, which gives each of them once and in order.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::Discord;
use super::account::id_of;
use super::rest::Gone;
use crate::backoff::Backoff;
use crate::instances::{Letter, MAX_LETTERS, Mailbox};

const PAGE: usize = 100;
/// Catches a message whose event never came.
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
/// 👀
const TAKEN: &str = "%F0%9F%91%80";

impl Discord {
    /// Keeps a collector for each mailbox that is open.
    pub(super) async fn collect_all(self: Arc<Self>) {
        let (mut open, mut collectors) =
            (self.instances.inbox.mailboxes.subscribe(), HashMap::<u64, (Arc<Mailbox>, _)>::new());
        loop {
            let mailboxes = open.borrow_and_update().clone();
            collectors.retain(|id, (theirs, _)| {
                mailboxes.get(id).is_some_and(|it| Arc::ptr_eq(it, theirs))
            });
            self.bells.lock().retain(|id, _| collectors.contains_key(id));
            self.faults.lock().retain(|id, _| mailboxes.contains_key(id));
            for (id, mailbox) in mailboxes {
                collectors.entry(id).or_insert_with(|| {
                    let (bell, rings) = mpsc::channel(PAGE);
                    self.bells.lock().insert(id, bell);
                    (
                        mailbox.clone(),
                        AbortOnDropHandle::new(tokio::spawn(self.clone().collect(mailbox, rings))),
                    )
                });
            }
            let _ = open.changed().await;
        }
    }

    pub(super) fn ring(&self, message: &Value) {
        let bell = id_of(&message["channel_id"])
            .and_then(|channel| self.bells.lock().get(&channel).cloned());
        if let Some((bell, letter)) = bell.zip(self.letter_of(message)) {
            let _ = bell.try_send(letter);
        }
    }

    pub(super) async fn mark_taken(self: Arc<Self>) {
        let mut taken = self.instances.inbox.taken.subscribe();
        loop {
            match taken.recv().await {
                Ok((channel, message)) => {
                    let path =
                        format!("channels/{channel}/messages/{message}/reactions/{TAKEN}/@me");
                    if let Err(error) = self.rest.send(Method::PUT, &path, Value::Null).await {
                        tracing::warn!("a message was not marked as taken: {error:#}");
                    }
                }
                Err(RecvError::Lagged(count)) => {
                    tracing::warn!("{count} messages were not marked as taken")
                }
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn collect(self: Arc<Self>, mailbox: Arc<Mailbox>, mut rings: mpsc::Receiver<Letter>) {
        let (mut connection, mut announced) = (self.connection.subscribe(), Vec::new());
        let mut backoff = Backoff::new(Duration::from_secs(1), SWEEP_INTERVAL);
        loop {
            connection.mark_unchanged();
            match self.catch_up(&mailbox, &mut announced).await {
                Ok(()) => drop(self.faults.lock().remove(&mailbox.channel.id)),
                Err(error) if error.is::<Gone>() => {
                    return drop(tokio::spawn(async move {
                        self.forget_channel(mailbox.channel.id).await
                    }));
                }
                Err(error) => {
                    self.faults.lock().insert(
                        mailbox.channel.id,
                        format!("#{} can't be read: {error:#}", mailbox.channel.name),
                    );
                    tokio::select! { () = backoff.wait() => {}, _ = connection.changed() => {} }
                    continue;
                }
            }
            let reconnected = async {
                while connection.changed().await.is_ok() && *connection.borrow() != Some(Ok(())) {}
            };
            tokio::select! {
                _ = rings.recv_many(&mut announced, PAGE) => {}
                () = reconnected => {}
                () = tokio::time::sleep(SWEEP_INTERVAL) => {}
            }
        }
    }

    async fn catch_up(&self, mailbox: &Mailbox, announced: &mut Vec<Letter>) -> Result<()> {
        let mut new = 0;
        loop {
            mailbox.until(|_| mailbox.len() + PAGE <= MAX_LETTERS).await;
            let page = self
                .rest
                .get(&format!(
                    "channels/{}/messages?after={}&limit={PAGE}",
                    mailbox.channel.id,
                    mailbox.cursor()
                ))
                .await?;
            let messages = page
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|it| Some((id_of(&it["id"])?, self.letter_of(it))));
            let mut messages = Vec::from_iter(messages);
            let is_last = messages.len() < PAGE;
            // The history is empty to a bot that may not read it, and may lag behind the events.
            messages.extend(
                announced.extract_if(.., |_| is_last).map(|letter| (letter.id, Some(letter))),
            );
            messages.sort_by_key(|(id, _)| *id);
            let newest = messages.last().map_or(0, |(id, _)| *id);
            new += if messages.is_empty() { 0 } else { mailbox.receive(messages) };
            if is_last && mailbox.cursor() >= newest {
                break;
            }
        }
        if new > 0 {
            self.say_if_kept(mailbox).await;
        }
        Ok(())
    }

    /// Only what an allowed person wrote. Joins, pins and new threads are messages too, of other
    /// types.
    fn letter_of(&self, message: &Value) -> Option<Letter> {
        let (author, text) =
            (&message["author"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
        let user_id = id_of(&author["id"]).filter(|id| self.is_allowed(*id))?;
        let is_human = author["bot"] != true && message["webhook_id"].is_null();
        let attachments = message["attachments"].as_array().into_iter().flatten();
        let attachments = attachments.map(|it| {
            json!({
                "filename": it["filename"],
                "size": it["size"],
                "content_type": it["content_type"],
                "url": it["url"],
            })
        });
        (is_human && matches!(message["type"].as_u64(), None | Some(0 | 19))).then_some(Letter {
            id: id_of(&message["id"])?,
            user: text(&author["username"]),
            user_id,
            content: text(&message["content"]),
            timestamp: text(&message["timestamp"]),
            attachments: attachments.collect(),
            is_repeat: false,
        })
    }
}
