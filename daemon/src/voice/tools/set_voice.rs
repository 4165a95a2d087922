use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::VoiceTool;
use crate::caller::Caller;
use crate::config::named;
use crate::voice::Voice;

#[derive(Deserialize, JsonSchema)]
pub(super) struct SetVoice {
    /// A name from list_voices, or "default".
    name: String,
}

impl VoiceTool for SetVoice {
    const NAME: &str = "set_voice";
    const DESCRIPTION: &str = "Choose the voice that this tmux session speaks in from now on.";

    async fn call(self, voice: &Voice, caller: &Caller) -> Result<Value> {
        let _turn = caller.turn().await;
        anyhow::ensure!(
            !self.name.trim().is_empty(),
            "`name` is empty; give a voice, or \"default\""
        );
        let chosen = match named(Some(&self.name)) {
            Some(name) => Some(voice.find_voice(name).await?.name),
            None => None,
        };
        let room = caller.room().await?;
        let message = if let Some(room) = &room {
            voice.rooms.set_voice(room.clone(), chosen.clone()).await?;
            "stored for this room"
        } else {
            caller.voice.lock().clone_from(&chosen);
            "there is no room outside tmux, so this lasts only while this caller stays connected"
        };
        Ok(json!({"success": true, "voice": chosen, "room": room, "message": message}))
    }
}
