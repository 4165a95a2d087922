//! The installed voices: `NAME.onnx`, each described by its `NAME.onnx.json`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::model::Scales;
use crate::config::DEFAULT_PIPER_VOICE;
use crate::storage;
use crate::voice::backend::BackendVoice;

pub(super) const NONE_INSTALLED: &str =
    "no Piper voice is installed; run `agentwire voices add en_US-ljspeech-medium`";

pub(super) struct Library(pub(super) PathBuf);

impl Library {
    /// The default voice comes first: ours if it is installed, else an English one.
    pub(super) fn names(&self) -> Vec<String> {
        let mut names = storage::voice_names(&self.0);
        names.sort_by_key(|name| (name != DEFAULT_PIPER_VOICE, !name.starts_with("en_")));
        names
    }

    pub(super) fn open(&self, name: &str) -> Result<Installed> {
        let path = self.0.join(format!("{name}.onnx.json"));
        let read = || {
            let text = storage::read_text(&path)?.context("it is missing")?;
            let description: Description = serde_json::from_str(&text)?;
            let rate = description.audio.sample_rate;
            ensure!((4000..=192_000).contains(&rate), "its sample rate is {rate}");
            Ok(description)
        };
        let description = read().map_err(|error: anyhow::Error| {
            anyhow::anyhow!("cannot use {} ({error:#}); add the voice again", path.display())
        })?;
        Ok(Installed { name: name.into(), model: self.0.join(format!("{name}.onnx")), description })
    }

    /// The voice and the speaker that a listed id stands for.
    pub(super) fn resolve(&self, id: Option<&str>) -> Result<(Installed, i32)> {
        match id.map(|id| id.split_once('/').unwrap_or((id, "0"))) {
            Some((name, speaker)) => Ok((self.open(name)?, speaker.parse()?)),
            None => Ok((self.open(self.names().first().context(NONE_INSTALLED)?)?, 0)),
        }
    }
}

pub(super) struct Installed {
    pub(super) name: String,
    pub(super) model: PathBuf,
    pub(super) description: Description,
}

#[derive(Deserialize)]
pub(super) struct Description {
    audio: Audio,
    #[serde(default)]
    pub(super) espeak: Espeak,
    #[serde(default)]
    inference: Inference,
    language: Option<Language>,
    pub(super) phoneme_type: Option<String>,
    pub(super) phoneme_id_map: HashMap<String, Vec<i32>>,
    /// Phonemes to use in place of others.
    #[serde(default)]
    pub(super) phoneme_map: HashMap<String, Vec<String>>,
    #[serde(default)]
    speaker_id_map: HashMap<String, i32>,
}

#[derive(Deserialize)]
struct Audio {
    sample_rate: u32,
}

/// This is the voice that the model was trained on. An `en_US` model may well say `en`.
#[derive(Default, Deserialize)]
pub(super) struct Espeak {
    pub(super) voice: String,
}

#[derive(Deserialize)]
struct Language {
    code: String,
}

#[derive(Deserialize)]
#[serde(default)]
struct Inference {
    noise_scale: f32,
    length_scale: f32,
    noise_w: f32,
}

impl Default for Inference {
    fn default() -> Self {
        Self { noise_scale: 0.667, length_scale: 1.0, noise_w: 0.8 }
    }
}

impl Installed {
    pub(super) fn rate(&self) -> u32 {
        self.description.audio.sample_rate
    }

    /// Its own scales, with every sound made `stretch` times as long.
    pub(super) fn scales(&self, stretch: f64) -> Scales {
        let Inference { noise_scale, length_scale, noise_w } = self.description.inference;
        // Memory grows with the length, so it has a limit whatever the file says.
        let length = (length_scale * stretch as f32).clamp(0.1, 4.0);
        Scales { noise: noise_scale, length, length_noise: noise_w }
    }

    /// `NAME`, or `NAME:SPEAKER` for each speaker of a model that has several.
    pub(super) fn voices(&self) -> Vec<BackendVoice> {
        let Description { language, espeak, speaker_id_map, .. } = &self.description;
        let language = language.as_ref().map_or(&espeak.voice, |language| &language.code);
        let voice = |name, id| BackendVoice { name, language: language.clone(), id };
        let mut speakers: Vec<_> = speaker_id_map.iter().map(|(name, id)| (id, name)).collect();
        speakers.sort();
        if speakers.len() < 2 {
            return vec![voice(self.name.clone(), self.name.clone())];
        }
        // The first speaker's id is the bare name, so that the bare name finds it.
        let id = |number| {
            if number == 0 { self.name.clone() } else { format!("{}/{number}", self.name) }
        };
        speakers
            .into_iter()
            .map(|(number, it)| voice(format!("{}:{it}", self.name), id(*number)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speakers_are_voices_and_the_description_is_honoured() {
        let folder = tempfile::tempdir().unwrap();
        let description = r#"{"audio": {"sample_rate": 16000}, "espeak": {"voice": "de"},
            "inference": {"length_scale": 1.5}, "phoneme_id_map": {},
            "speaker_id_map": {"b": 1, "a": 0}}"#;
        std::fs::write(folder.path().join("duo.onnx.json"), description).unwrap();
        let library = Library(folder.path().into());
        let voices = library.open("duo").unwrap().voices();
        assert_eq!(
            [&voices[0].name, &voices[1].name, &voices[1].language],
            ["duo:a", "duo:b", "de"]
        );
        let (voice, speaker) = library.resolve(Some(&voices[1].id)).unwrap();
        assert_eq!((speaker, voice.rate(), voice.scales(2.0).length), (1, 16000, 3.0));
    }
}
