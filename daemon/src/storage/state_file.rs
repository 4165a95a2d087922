//! Something that the daemon remembers, as a JSON file with a format version under `state/`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{read_object, update_object};

pub(crate) struct StateFile<T> {
    path: PathBuf,
    version: u64,
    value: Mutex<T>,
}

impl<T: Default + DeserializeOwned + Serialize + Send + 'static> StateFile<T> {
    /// A file that can't be read is logged and left alone, and the value starts afresh.
    pub(crate) fn open(path: PathBuf, version: u64) -> Arc<Self> {
        let file = Self { path, version, value: Mutex::default() };
        let read = || {
            let object = read_object(&file.path)?;
            file.check_version(object.get("version"))?;
            if !object.is_empty() {
                *file.value.lock() = serde_json::from_value(object.into())?;
            }
            anyhow::Ok(())
        };
        if let Err(error) = read() {
            tracing::warn!("ignoring {}: {error:#}", file.path.display());
        }
        Arc::new(file)
    }

    pub(crate) fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.value.lock())
    }

    /// Changes the value now, and returns once it is saved.
    pub(crate) async fn change(self: &Arc<Self>, change: impl FnOnce(&mut T)) -> Result<()> {
        change(&mut self.value.lock());
        let file = self.clone();
        tokio::task::spawn_blocking(move || file.save()).await?
    }

    /// Changes the value now, and saves it in the background.
    pub(crate) fn change_soon(self: &Arc<Self>, change: impl FnOnce(&mut T)) {
        change(&mut self.value.lock());
        let file = self.clone();
        tokio::task::spawn_blocking(move || {
            file.save().unwrap_or_else(|error| tracing::warn!("{error:#}"));
        });
    }

    /// The value is taken under the file's lock, so the last save always has the newest.
    fn save(&self) -> Result<()> {
        update_object(&self.path, |object| {
            self.check_version(object.get("version"))?;
            let Value::Object(fields) = serde_json::to_value(&*self.value.lock())? else {
                bail!("state must be a struct");
            };
            object.insert("version".into(), self.version.into());
            object.extend(fields);
            Ok(())
        })
    }

    fn check_version(&self, found: Option<&Value>) -> Result<()> {
        ensure!(
            found.is_none_or(|found| *found == self.version),
            "{} is from a later release of AgentWire; upgrade, or move it away",
            self.path.display()
        );
        Ok(())
    }
}
