use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::VoiceTool;
use crate::caller::Caller;
use crate::voice::Voice;
use crate::voice::queue::MAX_WAITING_PER_CALLER;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Say {
    /// What to say, in order.
    phrases: Vec<String>,
    /// A name from list_voices.
    voice: Option<String>,
    /// Words per minute, 50 to 600.
    rate: Option<f64>,
}

impl VoiceTool for Say {
    const NAME: &str = "say";
    const DESCRIPTION: &str = "Queue several phrases to be said aloud in order. Returns at once.";

    async fn call(self, voice: &Voice, caller: &Caller) -> Result<Value> {
        let turn = caller.turn().await;
        let total = self.phrases.len();
        ensure!(
            (1..=MAX_WAITING_PER_CALLER).contains(&total),
            "`phrases` must hold from 1 to {MAX_WAITING_PER_CALLER} phrases, not {total}"
        );
        let manner = voice.manner(caller, self.voice, self.rate).await?;
        let (mut method, mut errors) = (None, Vec::new());
        for (phrase, number) in self.phrases.into_iter().zip(1..) {
            match manner.script(phrase).and_then(|script| voice.admit(&turn, script)) {
                Ok(utterance) => method = Some(utterance.receipt().method),
                Err(error) => errors.push(format!("phrase {number}: {error:#}")),
            }
        }
        let queued = total - errors.len();
        Ok(json!({
            "success": queued > 0,
            "message": format!("queued {queued} of {total}"),
            "queued_count": queued,
            "total_phrases": total,
            "errors": errors,
            // Whether the portal takes them is not known yet.
            "method": method.filter(|method| method != "portal"),
        }))
    }
}
