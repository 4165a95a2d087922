//! A person at an agent's terminal.
//!
//! They are sent the changes to its screen, not its raw output, so an agent can't drive their
//! terminal, and a slow one only skips frames.

use std::sync::Arc;
use std::time::Duration;

use agentwire_protocol::control::TerminalSize;
use agentwire_protocol::frame::Frame;
use anyhow::{Context, Result};

use super::{Phase, Runner, Session};
use crate::spelling::{excerpt, some_of};
use crate::subsystem::Replies;

const FRAME: Duration = Duration::from_millis(16);
const MAX_SIDE: u16 = 500;

impl Runner {
    /// Returns when the agent's process ends, with why.
    pub(crate) async fn attach(
        &self,
        name: &str,
        size: TerminalSize,
        replies: &Replies,
    ) -> Result<String> {
        let session = self.named(name).with_context(|| match &self.sessions()[..] {
            [] => "no agent is running now".to_owned(),
            all => format!(
                "{:?} is not running; choose from {}",
                excerpt(name),
                some_of(all.iter().map(|it| it.names[0].as_str()))
            ),
        })?;
        session.resize(size)?;
        let _visit = Visit(session.clone());
        tokio::select! {
            failure = session.show(replies) => failure,
            failure = session.take_input(replies) => failure,
            Err(why) = session.until(|_| false) => Ok(why.to_string()),
        }
    }
}

struct Visit(Arc<Session>);

impl Drop for Visit {
    fn drop(&mut self) {
        tokio::spawn(self.0.clone().notice_interruption());
    }
}

impl Session {
    async fn show(&self, replies: &Replies) -> Result<String> {
        let (mut changes, mut shown) = (self.screen.subscribe(), None::<vt100::Screen>);
        loop {
            let screen = changes.borrow_and_update().screen().clone();
            let before = shown.filter(|before| before.size() == screen.size());
            replies
                .data(
                    before
                        .map_or_else(
                            || screen.state_formatted(),
                            |before| screen.state_diff(&before),
                        )
                        .into(),
                )
                .await?;
            shown = Some(screen);
            tokio::time::sleep(FRAME).await;
            changes.changed().await?;
        }
    }

    async fn take_input(&self, replies: &Replies) -> Result<String> {
        loop {
            match replies.input().await {
                Frame::Data(keys) => {
                    // A dialog may have closed unannounced, so what could begin a command always
                    // counts.
                    let is_risky = keys.iter().any(|key| b"!/".contains(key));
                    self.progress
                        .send_modify(|it| it.is_touched |= is_risky || it.phase != Phase::Dialog);
                    self.terminal.write(&keys).await?;
                }
                Frame::Message(size) => self.resize(serde_json::from_slice(&size)?)?,
                _ => {}
            }
        }
    }

    fn resize(&self, TerminalSize { rows, columns }: TerminalSize) -> Result<()> {
        let [rows, columns] = [rows, columns].map(|side| side.clamp(4, MAX_SIDE));
        let sides = (rows.try_into()?, columns.try_into()?);
        self.screen.send_modify(|screen| screen.set_size(sides.0, sides.1));
        self.terminal.resize((rows, columns))
    }
}
