//! The published Piper voices, in `rhasspy/piper-voices` on Hugging Face.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::Duration;

use agentwire_daemon::{spelling, web};
use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use md5::{Digest, Md5};
use reqwest::blocking::{Client, Response};
use serde::Deserialize;

use crate::terminal;

const HUB: &str = "https://huggingface.co";
const REPOSITORY: &str = "rhasspy/piper-voices";
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// For each read, not for the whole download.
const READ_PATIENCE: Duration = Duration::from_secs(120);
const MAX_TEXT_BYTES: u64 = 16 << 20;
const MAX_MODEL_BYTES: u64 = 1 << 30;

pub(super) struct Catalogue {
    client: Client,
    hub: String,
    pub(super) voices: BTreeMap<String, Published>,
}

#[derive(Deserialize)]
pub(super) struct Published {
    pub(super) key: String,
    pub(super) language: Language,
    files: BTreeMap<String, Checksum>,
}

#[derive(Deserialize)]
pub(super) struct Language {
    pub(super) code: String,
}

#[derive(Deserialize)]
struct Checksum {
    size_bytes: u64,
    md5_digest: String,
}

impl Catalogue {
    /// `HF_ENDPOINT` names a mirror, as it does for Hugging Face's own tools.
    pub(super) fn fetch() -> Result<Self> {
        web::install_tls();
        let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| HUB.into());
        let client =
            Client::builder().connect_timeout(CONNECT_PATIENCE).timeout(READ_PATIENCE).build()?;
        let mut catalogue =
            Self { client, hub: hub.trim_end_matches('/').into(), voices: BTreeMap::new() };
        let listing = catalogue.text("voices.json")?;
        catalogue.voices =
            serde_json::from_str(&listing).context("the list of voices is not readable")?;
        Ok(catalogue)
    }

    pub(super) fn find(&self, name: &str) -> Result<&Published> {
        let Some(voice) = self.voices.values().find(|voice| voice.key.eq_ignore_ascii_case(name))
        else {
            let nearest = spelling::nearest(name, self.voices.keys().map(String::as_str));
            bail!(
                "no voice {name:?} is published; the nearest are {nearest}, \
                 and `agentwire voices --available` lists them all"
            );
        };
        // The name becomes a file's.
        ensure!(
            !voice.key.contains('/') && !voice.key.starts_with('.'),
            "{:?} is no usable name",
            voice.key
        );
        Ok(voice)
    }

    /// Downloads the voice's file with this ending, and checks it against the catalogue.
    pub(super) fn download(&self, voice: &Published, ending: &str, into: &mut File) -> Result<()> {
        let (path, expected) =
            voice.file(ending).with_context(|| format!("{} has no {ending} file", voice.key))?;
        let size = expected.size_bytes;
        ensure!(size <= MAX_MODEL_BYTES, "{path} is over the limit of {MAX_MODEL_BYTES} bytes");
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;
        let bar =
            ProgressBar::new(size).with_style(style).with_message(format!("{}{ending}", voice.key));
        if bar.is_hidden() && ending == ".onnx" {
            terminal::remark(&format!("Downloading {} ({} MB).", voice.key, size / 1_000_000));
        }
        let copied = io::copy(&mut bar.wrap_read(self.get(path)?).take(size + 1), into);
        bar.finish_and_clear();
        copied.with_context(|| {
            format!("the download of {path} broke off, and nothing was installed; try again")
        })?;
        into.rewind()?;
        ensure!(
            expected.fits(into),
            "{path} doesn't match its published checksum, so nothing was installed; try again"
        );
        Ok(())
    }

    /// The licence of the voice's recordings, from its model card.
    pub(super) fn licence(&self, voice: &Published) -> String {
        let path = voice.file("MODEL_CARD").map_or("", |(path, _)| path);
        let card = self.text(path).unwrap_or_default();
        let stated = card
            .lines()
            .find_map(|line| line.split_once("License:").or(line.split_once("Licence:")));
        let stated =
            stated.map_or("not available here; read the model card", |(_, licence)| licence.trim());
        format!("{stated} ({HUB}/{REPOSITORY}/blob/main/{path})")
    }

    fn text(&self, path: &str) -> Result<String> {
        Ok(io::read_to_string(self.get(path)?.take(MAX_TEXT_BYTES))?)
    }

    fn get(&self, path: &str) -> Result<Response> {
        let response =
            self.client.get(format!("{}/{REPOSITORY}/resolve/main/{path}", self.hub)).send();
        response.and_then(Response::error_for_status).map_err(|error| {
            let cause = anyhow::Error::from(error.without_url()).root_cause().to_string();
            let (source, suspect) = match self.hub == HUB {
                true => ("Hugging Face", "the network"),
                false => ("the mirror", "HF_ENDPOINT"),
            };
            let fix = format!("check {suspect}, or add a local .onnx file");
            anyhow::anyhow!("cannot fetch {path} from {source} ({cause}); {fix}")
        })
    }
}

impl Published {
    /// Whether `path` already holds the voice's file with this ending.
    pub(super) fn matches(&self, ending: &str, path: &Path) -> bool {
        self.file(ending)
            .zip(File::open(path).ok())
            .is_some_and(|((_, sum), mut file)| sum.fits(&mut file))
    }

    fn file(&self, ending: &str) -> Option<(&str, &Checksum)> {
        self.files
            .iter()
            .find(|(path, _)| path.ends_with(ending))
            .map(|(path, sum)| (path.as_str(), sum))
    }
}

impl Checksum {
    /// MD5 is all that the catalogue gives. It guards against damage; TLS guards against tampering.
    fn fits(&self, file: &mut File) -> bool {
        let mut hash = Md5::new();
        io::copy(file, &mut hash).is_ok_and(|size| size == self.size_bytes)
            && format!("{:x}", hash.finalize()) == self.md5_digest
    }
}
