//! The lock that makes a daemon the only one, and the lock around a rewrite.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::hidden_sibling;

const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// Proof of being the daemon of a home. The lock is on the folder itself, so no file that is
/// deleted or left behind can make two daemons, or none.
pub struct DaemonLock(File);

impl DaemonLock {
    /// Takes the lock, or gives `None` if it is held.
    pub fn try_take(home: &Path) -> io::Result<Option<Self>> {
        let folder = File::open(home)?;
        match folder.try_lock() {
            Ok(()) => Ok(Some(Self(folder))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Whether `home` is still the folder that was locked.
    pub(crate) fn covers(&self, home: &Path) -> bool {
        let identity = |folder: fs::Metadata| (folder.dev(), folder.ino());
        self.0.metadata().map(identity).ok() == fs::metadata(home).map(identity).ok()
    }
}

/// Removes its file when it is released, so that nothing is left among the user's files.
pub(super) struct SiblingLock {
    path: PathBuf,
    _file: File,
}

impl Drop for SiblingLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub(super) fn lock_beside(target: &Path) -> Result<SiblingLock> {
    let path = hidden_sibling(target, "lock");
    fs::create_dir_all(path.with_file_name(""))?;
    let deadline = Instant::now() + LOCK_PATIENCE;
    while Instant::now() < deadline {
        let file = File::create(&path)?;
        let inode = file.metadata()?.ino();
        match file.try_lock() {
            // The last holder may have removed this file between the open and the lock.
            Ok(()) if fs::metadata(&path).is_ok_and(|named| named.ino() == inode) => {
                return Ok(SiblingLock { path, _file: file });
            }
            Ok(()) | Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
    bail!("another program has held {} for {LOCK_PATIENCE:?}", path.display())
}
