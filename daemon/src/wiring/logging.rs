//! The log: written off the main thread, rotated by size.

use std::fs;

use agentwire_protocol::Home;
use anyhow::{Context, Result};
use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use tracing::Level;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::MakeWriterExt;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::startup::Starter;

const FILE_BYTES: usize = 2 << 20;
const OLD_FILES: usize = 3;
/// Past this many unwritten lines, new ones are dropped: a stalled disk must not stall speech.
const UNWRITTEN_LINES: usize = 1024;

/// Starts logging, to stderr too in the foreground. Dropping the guard writes what is left.
pub(super) fn start(home: &Home, starter: &Starter) -> Result<WorkerGuard> {
    let path = home.log();
    // The rotating writer would keep such a failure to itself.
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs::File::options().create(true).append(true).open(&path))
        .with_context(|| format!("cannot write the log {}", path.display()))?;
    let limit = ContentLimit::BytesSurpassed(FILE_BYTES);
    let file = FileRotate::new(path, AppendCount::new(OLD_FILES), limit, Compression::None, None);
    let (file, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(UNWRITTEN_LINES).finish(file);

    let foreground = matches!(starter, Starter::Foreground);
    let writer = file.and(std::io::stderr.with_filter(move |_| foreground));
    // Libraries log whole messages, which hold spoken text and can hold secrets.
    let only_ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    let format = tracing_subscriber::fmt().with_target(false).with_ansi(false);
    format.log_internal_errors(false).with_writer(writer).finish().with(only_ours).init();
    std::panic::set_hook(Box::new(|panic| {
        // The message is left out, because a slicing panic quotes the text being sliced.
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        tracing::error!("panicked at {place}");
    }));
    Ok(guard)
}
