//! The person's controls over what is being said.

use std::sync::Arc;

use agentwire_protocol::control::{Control, Priority};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::utterance::{Origin, Script, Utterance};
use super::{Ending, Voice};

/// What `state/volume.json` holds.
#[derive(Deserialize, Serialize)]
pub(super) struct Volume {
    pub(super) percent: u8,
}

impl Default for Volume {
    fn default() -> Self {
        Self { percent: 100 }
    }
}

impl Voice {
    /// Gives how many utterances it ended.
    pub(super) async fn obey(&self, control: &Control) -> Result<usize> {
        match control {
            Control::Hush => return Ok(self.end(|_| true, Ending::ByUser)),
            Control::Skip => {
                let skipped = self.speaker.foremost().map(|utterance| utterance.id);
                return Ok(self.end(|utterance| Some(utterance.id) == skipped, Ending::ByUser));
            }
            Control::Pause => self.speaker.set_paused(true),
            Control::Resume => self.speaker.set_paused(false),
            Control::Again => self.repeat_last()?,
            Control::Mute { room, seconds } => {
                let saved = self.common.notices.mute.set(room.clone(), *seconds);
                // The sound stops now, not when the disk has caught up.
                let silenced = async {
                    self.end(|it| room.is_none() || it.script.room == *room, Ending::Muted)
                };
                let (saved, silenced) = tokio::join!(biased; saved, silenced);
                return saved.context("the mute won't outlast this daemon").map(|()| silenced);
            }
            Control::Unmute { room, keep_rooms } => {
                self.common.notices.mute.lift(room.as_deref(), *keep_rooms).await?
            }
            Control::Volume { percent } => {
                ensure!(*percent <= 100, "the volume must be from 0 to 100");
                self.volume.change(|volume| volume.percent = *percent).await?;
            }
        }
        Ok(0)
    }

    fn repeat_last(&self) -> Result<()> {
        let last = self.speaker.last_heard().context("nothing has been spoken yet")?;
        let script =
            Script { priority: Priority::Urgent, origin: Origin::Repeat, ..last.script.clone() };
        // If it is still playing, it starts over.
        self.end(|utterance| utterance.id == last.id, Ending::ByUser);
        let utterance = Arc::new(Utterance::new(script, self.common.roster.changes.clone()));
        self.speak_here(&utterance)?;
        self.history.record(utterance);
        Ok(())
    }
}
