//! Backends turn text into sound. They know nothing of the queue or the speakers.

mod espeak;
mod none;
mod say;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;

use self::espeak::Espeak;
use self::say::Say;
use super::audio::AudioSender;
use crate::config::Settings;
use crate::process::Children;
use crate::spelling;

/// How long a program on this machine may take over any one step.
const LOCAL_PATIENCE: Duration = Duration::from_secs(15);

#[async_trait]
pub(super) trait Backend: Send + Sync {
    /// Its name in the settings, and the `method` of its results.
    fn name(&self) -> &'static str;

    /// What does the work, for status.
    fn engine(&self) -> String;

    /// Whether speech is accepted and then dropped.
    fn is_silent(&self) -> bool {
        false
    }

    /// How long it may go without giving sound, unless `tts.timeout` says otherwise.
    fn patience(&self) -> Duration {
        LOCAL_PATIENCE
    }

    async fn voices(&self) -> Result<Vec<BackendVoice>>;

    /// The voice that someone means by `name`.
    async fn find_voice(&self, name: &str) -> Result<Option<BackendVoice>> {
        Ok(find_by_name(&self.voices().await?, name))
    }

    /// Sends the sound as it is made. Dropping the future must stop the work.
    async fn synthesize(&self, line: Line<'_>, audio: AudioSender) -> Result<()>;
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct BackendVoice {
    pub(super) name: String,
    /// A tag such as `en-us`, or empty if the backend doesn't say.
    pub(super) language: String,
    /// What the backend itself calls it.
    pub(super) id: String,
}

impl BackendVoice {
    /// A voice of which only the name is known.
    fn called(name: &str) -> Self {
        Self { name: name.into(), language: String::new(), id: name.into() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) text: &'a str,
    pub(super) voice: Option<&'a BackendVoice>,
    /// Words per minute.
    pub(super) rate: Option<f64>,
}

/// Every backend, with what each keeps between utterances.
pub(super) struct Backends {
    system: Arc<dyn Backend>,
}

impl Backends {
    pub(super) fn new(children: Children) -> Self {
        let system: Arc<dyn Backend> = if cfg!(target_os = "macos") {
            Arc::new(Say::new(children))
        } else {
            Arc::new(Espeak::new(children))
        };
        Self { system }
    }

    pub(super) fn configured(&self, settings: &Settings) -> Result<Arc<dyn Backend>> {
        let name = &settings.tts.backend;
        Ok(match name.trim().to_lowercase().as_str() {
            "default" | "" | "system" => self.system.clone(),
            "none" => Arc::new(none::Silent),
            _ => bail!(
                "tts.backend is {:?}, which AgentWire doesn't have; choose default, system or none",
                spelling::excerpt(name)
            ),
        })
    }
}

/// Matches a name or an id, in any case.
fn find_by_name(voices: &[BackendVoice], name: &str) -> Option<BackendVoice> {
    let exact = voices.iter().find(|voice| voice.name == name || voice.id == name);
    let name = name.to_lowercase();
    let loose = |voice: &&BackendVoice| {
        voice.name.to_lowercase() == name || voice.id.to_lowercase() == name
    };
    exact.or_else(|| voices.iter().find(loose)).cloned()
}

/// Keeps `text` from being read as commands by a system voice. Both engines take `[[` as the
/// start of one, and espeak-ng takes a control character too.
fn defuse(text: &str) -> String {
    text.replace(char::is_control, " ").replace("[[", "[ [").replace("[[", "[ [")
}
