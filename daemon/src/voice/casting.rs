//! Which voice says what.

use agentwire_protocol::control;
use anyhow::{Result, bail};

use super::backend::{Backend, BackendVoice, same_language};
use super::utterance::Script;
use super::{Voice, language};
use crate::config::{Settings, named};
use crate::spelling;

impl Voice {
    /// The configured backend's voices whose name or language holds `filter`, in any case.
    pub(super) async fn list_voices(&self, filter: Option<&str>) -> Result<Vec<control::Voice>> {
        let backend = self.backends.configured(&self.config.current().settings)?;
        let voices = backend.voices().await?.into_iter();
        let voices =
            voices.map(|BackendVoice { name, language, .. }| control::Voice { name, language });
        Ok(voices.filter(|voice| voice.matches(filter)).collect())
    }

    /// The configured backend's voice `name`, or an error with the nearest names.
    pub(super) async fn find_voice(&self, name: &str) -> Result<BackendVoice> {
        let backend = self.backends.configured(&self.config.current().settings)?;
        if let Some(voice) = backend.find_voice(name).await? {
            return Ok(voice);
        }
        let voices = backend.voices().await?;
        let nearest = spelling::nearest(name, voices.iter().map(|voice| voice.name.as_str()));
        bail!(
            "backend {:?} has no voice {:?}; the nearest are {nearest}, \
             and list_voices or `agentwire voices` shows them all",
            backend.name(),
            spelling::excerpt(name),
        )
    }

    /// The voice for `script`, or `None` for the backend's own default.
    pub(super) async fn cast(
        &self,
        script: &Script,
        backend: &dyn Backend,
        settings: &Settings,
    ) -> Result<Option<BackendVoice>> {
        let find = |name, source| self.find_or_report(script, backend, name, source);
        if let Some(asked) = find(&script.asked_voice, "the voice").await? {
            return Ok(Some(asked));
        }
        let stored = find(&script.stored_voice, "the stored voice").await?;
        let is_unset = |name: &Option<String>| named(name.as_deref()).is_none();
        let usual = match &script.room {
            _ if stored.is_some() => stored.clone(),
            Some(room)
                if is_unset(&script.stored_voice) && is_unset(&settings.tts.default_voice) =>
            {
                self.troupe.voice_for(room, backend.name(), &backend.palette().await?)
            }
            _ => find(&settings.tts.default_voice, "tts.default_voice").await?,
        };
        if let Some((room, voice)) = script.room.as_ref().zip(usual.as_ref()) {
            self.troupe.note_heard(room, &voice.name);
        }
        // English words turn up in every language's work, so they don't displace a chosen default.
        let foreign = language::clearly(&script.spoken).filter(|&language| {
            stored.is_none()
                && language != "en"
                && usual.as_ref().is_none_or(|voice| !same_language(&voice.language, language))
        });
        Ok(match foreign {
            Some(language) => backend.voice_for_language(language).await?.or(usual),
            None => usual,
        })
    }

    /// A voice that the backend lacks is reported to the caller, and never passed on.
    async fn find_or_report(
        &self,
        script: &Script,
        backend: &dyn Backend,
        name: &Option<String>,
        source: &str,
    ) -> Result<Option<BackendVoice>> {
        let Some(name) = named(name.as_deref()) else { return Ok(None) };
        let found = backend.find_voice(name).await?;
        if found.is_none() {
            let (name, backend) = (spelling::excerpt(name), backend.name());
            let note = format!(
                "{source} {name:?} is unknown to backend {backend:?}, so its default was used; \
                 pick one from list_voices"
            );
            self.unreported.note(&script.caller, note);
        }
        Ok(found)
    }
}
