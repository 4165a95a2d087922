//! An agent's conversation, and what its transcript says that it has done.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The most that is read at a time. A longer line is passed over.
const MAX_READ_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Conversation {
    pub(crate) id: String,
    pub(crate) transcript: PathBuf,
}

pub(crate) enum Said {
    Text(String),
    Call { tool: String, input: Value },
}

impl Conversation {
    /// Claude Code refuses to resume one in which nothing was said.
    pub(crate) fn can_resume(&self) -> bool {
        self.transcript.is_file()
    }

    /// What the agent has said since `offset`, and the offset to go on from.
    pub(crate) fn read_from(&self, offset: u64) -> (Vec<Said>, u64) {
        let mut bytes = Vec::new();
        if self.transcript.metadata().is_ok_and(|it| it.is_file() && it.len() > offset) {
            let _ = File::open(&self.transcript).and_then(|mut file| {
                file.seek(SeekFrom::Start(offset))?;
                file.take(MAX_READ_BYTES).read_to_end(&mut bytes)
            });
        }
        let overlong = (bytes.len() as u64 == MAX_READ_BYTES).then_some(bytes.len());
        let whole =
            bytes.iter().rposition(|&it| it == b'\n').map(|end| end + 1).or(overlong).unwrap_or(0);
        let entries = bytes[..whole]
            .split(|&it| it == b'\n')
            .filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        // Claude Code makes up some messages itself, as when it resumes.
        let own = entries.filter(|it| {
            it["type"] == "assistant"
                && it["isSidechain"] != true
                && it["message"]["model"] != "<synthetic>"
        });
        let blocks = own.flat_map(|mut entry| {
            entry["message"]["content"].as_array_mut().map(std::mem::take).unwrap_or_default()
        });
        let said = blocks.filter_map(|block| match block["text"].as_str() {
            Some(text) => Some(Said::Text(text.into())),
            None => Some(Said::Call {
                tool: block["name"].as_str()?.into(),
                input: block["input"].clone(),
            }),
        });
        (said.collect(), offset + whole as u64)
    }
}
