//! The voice tools, one to a file.

mod list_voices;
mod say;
mod set_voice;
mod speak;
mod stop_speaking;

use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Voice;
use crate::caller::{Access, Caller};
use crate::tools::{Tool, add_warnings, failure};

pub(super) fn all(voice: &Arc<Voice>) -> Vec<Tool> {
    vec![
        tool::<speak::Speak>(voice).always_loaded(),
        tool::<say::Say>(voice),
        tool::<list_voices::ListVoices>(voice).read_only(),
        tool::<set_voice::SetVoice>(voice),
        tool::<stop_speaking::StopSpeaking>(voice),
    ]
}

impl Voice {
    /// The result of `tool` where speech is heard, if that is another machine.
    async fn ask_detour(&self, caller: &Caller, tool: &str, arguments: Value) -> Option<Value> {
        self.common.notices.detour(&caller.id)?.ask(caller, tool, arguments).await
    }
}

/// The arguments of a voice tool, and what it does with them.
trait VoiceTool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;

    fn call(self, voice: &Voice, caller: &Caller) -> impl Future<Output = Result<Value>> + Send;
}

/// Every result, good or bad, also carries what its caller has not yet heard of.
fn tool<T: VoiceTool>(voice: &Arc<Voice>) -> Tool {
    let voice = voice.clone();
    Tool::new(T::NAME, T::DESCRIPTION, move |caller, arguments: T| {
        let voice = voice.clone();
        async move {
            let mut result = arguments.call(&voice, &caller).await.unwrap_or_else(failure);
            add_warnings(&mut result, voice.warnings_for(&caller));
            Ok(result)
        }
    })
    .needing(Access::Voice)
}
