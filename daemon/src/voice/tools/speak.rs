use agentwire_protocol::control::{Priority, Speech};
use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::VoiceTool;
use crate::caller::Caller;
use crate::voice::Voice;
use crate::voice::admission::Answer;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Speak {
    /// What to say.
    text: String,
    /// A name from list_voices. Usually left out.
    voice: Option<String>,
    /// Words per minute, 50 to 600.
    rate: Option<f64>,
    /// Return only once it has been heard.
    wait: Option<bool>,
    /// "urgent" goes ahead of other speech. Use it only when you are blocked.
    #[schemars(with = "Option<String>", extend("enum" = ["normal", "urgent"]))]
    priority: Option<Priority>,
}

impl VoiceTool for Speak {
    const NAME: &str = "speak";
    const DESCRIPTION: &str = "Say something aloud to the user. Agents take turns, so it may be \
        queued. The result is a delivery receipt, never the user's reply.";

    async fn call(self, voice: &Voice, caller: &Caller) -> Result<Value> {
        let speech = Speech {
            text: self.text,
            voice: self.voice,
            rate: self.rate,
            unannounced: false,
            priority: self.priority.unwrap_or_default(),
        };
        let answer = if self.wait == Some(true) { Answer::WhenHeard } else { Answer::Promptly };
        Ok(json!(voice.speak(caller, speech, answer).await?))
    }
}
