use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use agentwire_protocol::Home;
use anyhow::{Context, Result};
use clap::Args;

use crate::terminal::{self, out};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub(crate) struct Logs {
    /// Keep printing new lines
    #[arg(short, long)]
    follow: bool,
    /// How many lines to start with
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50)]
    lines: usize,
}

impl Logs {
    pub(super) fn run(self, home: &Home) -> Result<()> {
        let mut log = Tail { path: &home.log(), file: None, partial: Vec::new() };
        let cannot_read = || format!("cannot read {}", home.log().display());
        // Just after a rotation, the lines that are wanted are in the file before.
        let older = fs::read(home.log().with_added_extension("1")).unwrap_or_default();
        let newer = log.new_lines().with_context(cannot_read)?;
        let text = String::from_utf8_lossy(&older) + newer.as_str();
        if log.file.is_none() {
            terminal::remark("There is no log; the daemon begins one when it starts.");
        }
        let lines: Vec<_> = text.lines().collect();
        lines[lines.len().saturating_sub(self.lines)..].iter().try_for_each(|it| out!("{it}"))?;
        if !self.follow {
            return Ok(());
        }
        loop {
            std::thread::sleep(FOLLOW_INTERVAL);
            log.new_lines().with_context(cannot_read)?.lines().try_for_each(|it| out!("{it}"))?;
        }
    }
}

/// Reads a log by name, across rotations.
struct Tail<'a> {
    path: &'a Path,
    file: Option<File>,
    partial: Vec<u8>,
}

impl Tail<'_> {
    fn new_lines(&mut self) -> io::Result<String> {
        let named = fs::metadata(self.path).ok().map(|it| it.ino());
        let mut open = None;
        if let Some(file) = &mut self.file {
            file.read_to_end(&mut self.partial)?;
            open = Some(file.metadata()?.ino());
        }
        if named.is_some() && named != open {
            self.file.insert(File::open(self.path)?).read_to_end(&mut self.partial)?;
        }
        let whole = self.partial.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        Ok(String::from_utf8_lossy(self.partial.drain(..whole).as_slice()).into_owned())
    }
}
