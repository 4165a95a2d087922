//! Claude Code sends no hook when the user interrupts a turn or refuses a request. Only its
//! transcript shows that.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const MARK: &str = r#""text":"[Request interrupted by user"#;
const TAIL_BYTES: u64 = 32 << 10;

pub(crate) struct Transcript {
    path: PathBuf,
    /// Its length at the last hook, and when it was last looked at.
    lengths: (u64, u64),
}

impl Transcript {
    pub(crate) fn from_now(path: PathBuf) -> Self {
        let length = path.metadata().map_or(0, |file| file.len());
        Self { path, lengths: (length, length) }
    }

    pub(crate) fn shows_interruption(&mut self) -> bool {
        let length = self.path.metadata().map_or(0, |file| file.len());
        if length <= std::mem::replace(&mut self.lengths.1, length) {
            return false;
        }
        let start = self.lengths.0.max(length.saturating_sub(TAIL_BYTES));
        let mut tail = vec![0; length.saturating_sub(start) as usize];
        File::open(&self.path).and_then(|file| file.read_exact_at(&mut tail, start)).is_ok()
            && String::from_utf8_lossy(&tail).contains(MARK)
    }
}
