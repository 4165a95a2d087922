//! Every setting. The comments here are the reference in `docs/settings.md`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The slowest and fastest speech, in words per minute.
pub const MIN_RATE: u16 = 50;
pub const MAX_RATE: u16 = 600;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    pub tts: Tts,
    pub audio: Audio,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Tts {
    /// What turns text into sound: `default`, `system` or `none`.
    pub backend: String,
    /// The voice of a room that has none of its own. `default` means unset.
    pub default_voice: Option<String>,
    /// Words per minute, where a call gives no rate. Unset, each voice keeps its own pace.
    #[schemars(range(min = MIN_RATE, max = MAX_RATE))]
    pub rate: Option<f64>,
    /// Seconds that a backend may go without giving sound. Unset, it is 15.
    #[schemars(range(min = 0.1, max = 3600))]
    pub timeout: Option<f64>,
}

impl Default for Tts {
    fn default() -> Self {
        Self { backend: "default".into(), default_voice: None, rate: None, timeout: None }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Audio {
    /// The output device, by name. Unset, speech follows the default output.
    pub device: Option<String>,
    /// A command, as a list, that is given a WAV stream on stdin in place of the built-in output.
    pub player: Vec<String>,
    /// Milliseconds of silence between two utterances.
    #[schemars(range(min = 0, max = 5000))]
    pub pause_ms: u64,
}

impl Default for Audio {
    fn default() -> Self {
        Self { device: None, player: Vec::new(), pause_ms: 350 }
    }
}
