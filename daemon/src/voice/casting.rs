//! Which voice says what.

use agentwire_protocol::control;
use anyhow::{Result, bail};

use super::Voice;
use super::backend::{Backend, BackendVoice};
use super::utterance::Script;
use crate::config::Settings;
use crate::spelling;

/// The voice that `name` names. `default` and blank mean no choice.
pub(super) fn named(name: Option<&str>) -> Option<&str> {
    name.map(str::trim).filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case("default"))
}

impl Voice {
    /// The configured backend's voices whose name or language holds `filter`, in any case.
    pub(super) async fn list_voices(&self, filter: Option<&str>) -> Result<Vec<control::Voice>> {
        let backend = self.backends.configured(&self.config.current().settings)?;
        let filter = filter.unwrap_or_default().trim().to_lowercase();
        let matches = |text: &str| text.to_lowercase().contains(&filter);
        let voices = backend.voices().await?.into_iter();
        let voices = voices.filter(|voice| matches(&voice.name) || matches(&voice.language));
        Ok(voices
            .map(|BackendVoice { name, language, .. }| control::Voice { name, language })
            .collect())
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

    /// The voice for `script`, or `None` for the backend's own default. A choice that the
    /// backend lacks is reported to the caller and never passed on.
    pub(super) async fn cast(
        &self,
        script: &Script,
        backend: &dyn Backend,
        settings: &Settings,
    ) -> Result<Option<BackendVoice>> {
        let choices = [
            (&script.asked_voice, "the voice"),
            (&script.stored_voice, "the stored voice"),
            (&settings.tts.default_voice, "tts.default_voice"),
        ];
        for (choice, source) in choices {
            let Some(name) = named(choice.as_deref()) else { continue };
            if let Some(voice) = backend.find_voice(name).await? {
                return Ok(Some(voice));
            }
            let (name, backend) = (spelling::excerpt(name), backend.name());
            let note = format!(
                "{source} {name:?} is unknown to backend {backend:?}, so its default was used; \
                 pick one from list_voices"
            );
            self.unreported.note(&script.caller, note);
        }
        Ok(None)
    }
}
