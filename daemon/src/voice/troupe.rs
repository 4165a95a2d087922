//! Gives each room a voice of its own, and remembers it across restarts.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::backend::BackendVoice;
use crate::storage::StateFile;

/// A room that spoke this recently is active.
const ACTIVE: Duration = Duration::from_secs(2 * 3600);
/// Past this, the oldest parts are forgotten.
const MAX_PARTS: usize = 1000;

pub(super) struct Troupe {
    file: Arc<StateFile<Parts>>,
    /// The voice that each room last spoke in, however it was chosen.
    heard: Mutex<HashMap<String, (String, Instant)>>,
}

#[derive(Default, Deserialize, Serialize)]
struct Parts {
    parts: Vec<Part>,
}

#[derive(Deserialize, Serialize)]
struct Part {
    backend: String,
    room: String,
    voice: String,
}

impl Troupe {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { file: StateFile::open(path, 1), heard: Mutex::default() }
    }

    pub(super) fn fault(&self) -> Option<String> {
        self.file.fault()
    }

    pub(super) fn last_voice(&self, room: &str) -> Option<String> {
        self.heard.lock().get(room).map(|(voice, _)| voice.clone())
    }

    pub(super) fn note_heard(&self, room: &str, voice: &str) {
        let mut heard = self.heard.lock();
        heard.retain(|_, (_, when)| when.elapsed() < ACTIVE);
        if heard.len() < MAX_PARTS {
            heard.insert(room.into(), (voice.into(), Instant::now()));
        }
    }

    /// A room keeps its voice unless an active room has it too and another is free. Of two that
    /// were given the same voice, it is the later that moves.
    pub(super) fn voice_for(
        &self,
        room: &str,
        backend: &str,
        palette: &[BackendVoice],
    ) -> Option<BackendVoice> {
        let heard = self.heard.lock();
        let active_users = |voice: &BackendVoice| {
            let others =
                heard.iter().filter(|(other, (_, when))| *other != room && when.elapsed() < ACTIVE);
            others.filter(|(_, (theirs, _))| *theirs == voice.name).count()
        };
        let is_ours = |part: &Part| part.backend == backend && part.room == room;
        let (kept, had_it_first, best) = self.file.read(|Parts { parts }| {
            let remembered = parts.iter().find(|part| is_ours(part));
            let kept =
                remembered.and_then(|part| palette.iter().find(|voice| voice.name == part.voice));
            let owners = |voice: &BackendVoice| {
                parts
                    .iter()
                    .filter(|part| part.backend == backend && part.voice == voice.name)
                    .count()
            };
            let first_owner = kept.and_then(|kept| {
                parts.iter().find(|part| part.backend == backend && part.voice == kept.name)
            });
            let is_shared = kept.is_some_and(|kept| owners(kept) > 1);
            (
                kept,
                is_shared && first_owner.is_some_and(is_ours),
                palette.iter().min_by_key(|voice| (active_users(voice), owners(voice))),
            )
        });
        let best = best?;
        if let Some(kept) =
            kept.filter(|kept| had_it_first || active_users(kept) == 0 || active_users(best) > 0)
        {
            return Some(kept.clone());
        }
        self.file.change_soon(|Parts { parts }| {
            parts.retain(|part| !is_ours(part));
            parts.drain(..parts.len().saturating_sub(MAX_PARTS - 1));
            parts.push(Part {
                backend: backend.into(),
                room: room.into(),
                voice: best.name.clone(),
            });
        });
        Some(best.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn voices_are_distinct_while_they_last_and_then_shared_evenly() {
        let folder = tempfile::tempdir().unwrap();
        let troupe = Troupe::new(folder.path().join("voices.json"));
        let palette = ["x", "y", "z"].map(BackendVoice::called);
        let cast = |room: &str| {
            let voice = troupe.voice_for(room, "test", &palette).unwrap().name;
            troupe.note_heard(room, &voice);
            voice
        };
        troupe.note_heard("chose its own", "x");
        assert_eq!(
            ["a", "b", "a", "c", "d", "b", "c"].map(cast),
            ["y", "z", "y", "x", "y", "z", "x"]
        );
        // Room d shares with a. Once b falls silent, d may have its voice.
        troupe.heard.lock().remove("b");
        assert_eq!(["d", "a"].map(cast), ["z", "y"]);
    }
}
