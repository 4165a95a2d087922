//! Each room's voice, in `rooms.json`. The portal keeps other things in the same file.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::storage::{self, Stamp};

pub(super) struct Rooms {
    path: PathBuf,
    known: Mutex<Known>,
    /// Writers queue here, not on threads that wait for the file's lock.
    writing: tokio::sync::Mutex<()>,
}

/// The voices as last read well, and what is wrong with the file now.
#[derive(Default)]
struct Known {
    stamp: Stamp,
    voices: HashMap<String, String>,
    fault: Option<String>,
}

impl Rooms {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, known: Mutex::default(), writing: Default::default() }
    }

    /// The voice of `room`, and any fault in the file.
    pub(super) fn voice_of(&self, room: &str) -> (Option<String>, Option<String>) {
        self.with_known(|known| (known.voices.get(room).cloned(), known.fault.clone()))
    }

    pub(super) fn fault(&self) -> Option<String> {
        self.with_known(|known| known.fault.clone())
    }

    pub(super) async fn set_voice(&self, room: String, voice: Option<String>) -> Result<()> {
        let _one_at_a_time = self.writing.lock().await;
        let path = self.path.clone();
        let write = move || {
            storage::update_object(&path, |rooms| {
                if voice.is_none() && !rooms.contains_key(&room) {
                    return Ok(());
                }
                let entry = rooms.entry(&room).or_insert(Value::Null);
                if entry.is_null() {
                    *entry = json!({});
                }
                let entry = entry.as_object_mut().with_context(|| misshapen(&path, &room))?;
                let key = entry.keys().find(|key| is_voice_key(key)).cloned();
                let key = key.unwrap_or_else(|| "voice".into());
                match voice {
                    Some(voice) => entry.insert(key, voice.into()),
                    None => entry.shift_remove(&key),
                };
                Ok(())
            })
        };
        let written = tokio::task::spawn_blocking(write).await?;
        // Two quick writes can leave the same stamp.
        self.known.lock().stamp = Stamp::default();
        written
    }

    fn with_known<T>(&self, look: impl FnOnce(&Known) -> T) -> T {
        let mut known = self.known.lock();
        let stamp = Stamp::of(&self.path);
        if known.stamp != stamp {
            known.stamp = stamp;
            if let Err(error) = self.read_into(&mut known) {
                known.fault = Some(format!("{error:#}"));
            }
        }
        look(&known)
    }

    fn read_into(&self, known: &mut Known) -> Result<()> {
        let rooms = storage::read_object(&self.path)?;
        known.voices.clear();
        known.fault = None;
        for (room, entry) in rooms {
            let voice = match &entry {
                Value::Object(keys) => {
                    keys.iter().find(|(key, _)| is_voice_key(key)).map(|it| it.1)
                }
                Value::Null => None,
                _ => Some(&Value::Bool(false)),
            };
            match voice {
                Some(Value::String(voice)) => drop(known.voices.insert(room, voice.clone())),
                None | Some(Value::Null) => {}
                // A key such as `_comment` is no room.
                Some(_) if room.starts_with(['_', '$', '/']) => {}
                Some(_) => known.fault = Some(misshapen(&self.path, &room)),
            }
        }
        Ok(())
    }
}

fn is_voice_key(key: &str) -> bool {
    key.trim().eq_ignore_ascii_case("voice")
}

fn misshapen(path: &std::path::Path, room: &str) -> String {
    format!("in {}, room {room:?} must look like {{\"voice\": \"NAME\"}}", path.display())
}
