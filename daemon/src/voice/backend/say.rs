//! The backend `system` on macOS: `say`, writing to a file so that our own output plays it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use tokio::sync::Mutex;

use super::{Backend, BackendVoice, LOCAL_PATIENCE, Line, defuse, find_by_name};
use crate::process::Children;
use crate::voice::audio::{AudioSender, wav};
use crate::voice::listenable::pieces;

/// Ordinary English voices. Many of the rest are novelties that sing or bubble.
const PALETTE: &[&str] = &[
    "Samantha", "Daniel", "Karen", "Rishi", "Moira", "Alex", "Tessa", "Tom", "Fiona", "Oliver",
    "Ava", "Allison",
];
/// `say` gives nothing until it has finished, so a long text goes in pieces.
const MAX_PIECE_CHARACTERS: usize = 300;

pub(super) struct Say {
    program: PathBuf,
    children: Children,
    /// The last listing. `say` takes up to a second to make one.
    known: Mutex<Vec<BackendVoice>>,
}

impl Say {
    pub(super) fn new(children: Children) -> Self {
        Self { program: "/usr/bin/say".into(), children, known: Mutex::default() }
    }
}

#[async_trait]
impl Backend for Say {
    fn name(&self) -> &'static str {
        "system"
    }

    fn engine(&self) -> String {
        "say".into()
    }

    async fn voices(&self) -> Result<Vec<BackendVoice>> {
        let listing = self.children.output(&self.program, ["-v", "?"], "", LOCAL_PATIENCE).await?;
        let mut voices: Vec<_> = listing.lines().filter_map(parse_row).collect();
        voices.dedup_by(|a, b| a.name == b.name);
        self.known.lock().await.clone_from(&voices);
        Ok(voices)
    }

    /// A miss lists again, since the user may just have downloaded the voice.
    async fn find_voice(&self, name: &str) -> Result<Option<BackendVoice>> {
        if let Some(known) = find_by_name(&self.known.lock().await, name) {
            return Ok(Some(known));
        }
        Ok(find_by_name(&self.voices().await?, name))
    }

    async fn palette(&self) -> Result<Vec<BackendVoice>> {
        if self.known.lock().await.is_empty() {
            self.voices().await?;
        }
        let known = self.known.lock().await;
        let named =
            |name: &&str| known.iter().find(|it| it.name.split(" (").next() == Some(name)).cloned();
        Ok(PALETTE.iter().filter_map(named).collect())
    }

    async fn synthesize(&self, line: Line<'_>, audio: AudioSender) -> Result<()> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let file = folder.path().join("speech.wav");
        let fixed = ["-f", "-", "--file-format=WAVE", "--data-format=LEI16@22050", "-o"];
        let mut arguments: Vec<OsString> = fixed.map(Into::into).into();
        arguments.push(file.clone().into());
        if let Some(voice) = line.voice {
            arguments.extend(["-v".into(), voice.id.clone().into()]);
        }
        if let Some(rate) = line.rate {
            arguments.extend(["-r".into(), format!("{rate:.0}").into()]);
        }
        for piece in pieces(&defuse(line.text), MAX_PIECE_CHARACTERS) {
            // The deadline that applies is the one on every backend.
            self.children.output(&self.program, &arguments, piece, Duration::MAX).await?;
            let written = tokio::fs::File::open(&file).await.context("say wrote no audio")?;
            wav::pour(written, &audio).await?.finish()?;
        }
        Ok(())
    }
}

/// Reads `Max (English (US)) en_US    # Hello.` A long name leaves one space before the locale.
fn parse_row(row: &str) -> Option<BackendVoice> {
    let (name, language) = row.split_once('#')?.0.trim().rsplit_once(' ')?;
    Some(BackendVoice { language: language.into(), ..BackendVoice::called(name.trim()) })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use agentwire_protocol::Home;

    use super::*;

    /// Takes only what say(1) documents. Its "sound" is the text and the options that it got.
    const FAKE: &str = r#"#!/bin/sh
if [ "$*" = '-v ?' ]; then
  echo 'Nora                en_GB    # Hello.'
  echo 'Max (English (US)) en_US    # Hello # there.'
  echo 'Max (English (US)) en_US    # Hello # there.'
  echo 'Fiona               en-scotland # Hello.'
  exit
fi
[ "$1 $2 $3 $4 $5" = '-f - --file-format=WAVE --data-format=LEI16@22050 -o' ] || exit 1
out=$6
shift 6
{ cat "${0%/*}/header"; cat; printf '|%s' "$@"; printf '  '; } >"$out"
"#;

    #[tokio::test]
    async fn say_lists_voices_and_gets_text_as_text() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("say");
        std::fs::write(&program, FAKE).unwrap();
        std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        std::fs::write(folder.path().join("header"), wav::stream_header(22050)).unwrap();
        let say = Say { program, ..Say::new(Children::new(&Home::at(folder.path()))) };

        let voices = say.voices().await.unwrap();
        let listed: Vec<_> =
            voices.iter().map(|it| format!("{}/{}", it.name, it.language)).collect();
        assert_eq!(listed, ["Nora/en_GB", "Max (English (US))/en_US", "Fiona/en-scotland"]);

        let voice = say.find_voice("max (english (us))").await.unwrap();
        let settings = &Default::default();
        let line =
            Line { text: "-o [[[slnc 9]]", voice: voice.as_ref(), rate: Some(200.0), settings };
        let (audio, mut chunks) = AudioSender::new();
        say.synthesize(line, audio).await.unwrap();
        let got = String::from_utf8(chunks.recv().await.flatten().unwrap().to_bytes()).unwrap();
        assert_eq!(got.trim(), "-o [ [ [ slnc 9]]|-v|Max (English (US))|-r|200");
    }
}
