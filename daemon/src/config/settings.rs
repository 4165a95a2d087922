//! Every setting. The comments here are the reference in `docs/settings.md`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The voice that `agentwire setup` installs. Its recordings are in the public domain.
pub const DEFAULT_PIPER_VOICE: &str = "en_US-ljspeech-medium";

/// The slowest and fastest speech, in words per minute.
pub const MIN_RATE: u16 = 50;
pub const MAX_RATE: u16 = 600;

/// What a name names. `default` and blank mean that no choice was made.
pub fn named(name: Option<&str>) -> Option<&str> {
    name.map(str::trim).filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("default"))
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    pub tts: Tts,
    pub audio: Audio,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Tts {
    /// What turns text into sound: `default`, `piper`, `system` or `none`.
    pub backend: String,
    /// The voice of every room that hasn't chosen one. Unset, or `default`, each room gets its own.
    pub default_voice: Option<String>,
    /// Words per minute, where a call gives no rate. Unset, each voice keeps its own pace.
    #[schemars(range(min = MIN_RATE, max = MAX_RATE))]
    pub rate: Option<f64>,
    /// Seconds that a backend may go without giving sound. Unset, it is 15.
    #[schemars(range(min = 0.1, max = 3600))]
    pub timeout: Option<f64>,
    /// Whether the speaker's name is said first when the speaker changes.
    pub announce: bool,
    /// Whether text goes to the backend as it was written. Secrets are left out even so.
    pub raw: bool,
    /// What to say in place of some words, such as `{kubectl: cube cuddle}`.
    pub pronounce: BTreeMap<String, String>,
    /// Seconds without use after which Piper's voices leave memory.
    #[schemars(range(min = 1, max = 86400))]
    pub unload_after: u64,
}

impl Default for Tts {
    fn default() -> Self {
        Self {
            backend: "default".into(),
            default_voice: None,
            rate: None,
            timeout: None,
            announce: true,
            raw: false,
            pronounce: BTreeMap::new(),
            unload_after: 600,
        }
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
