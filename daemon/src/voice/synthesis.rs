//! Turns an utterance into sound in the background, a bounded way ahead of its playing.

use std::sync::Arc;
use std::time::Duration;

use agentwire_protocol::control::State;
use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Voice;
use super::audio::{AudioSender, Chunk, Reel};
use super::backend::{Backend, Line};
use super::utterance::Utterance;
use crate::config::Settings;
use crate::tools::surviving_panic;

/// Half a minute of sound, in whole chunks.
const CHUNKS_AHEAD: usize = 300;

/// How long a backend has to start, when there is another to try.
const FALLBACK_PATIENCE: Duration = Duration::from_secs(3);

/// Dropping this stops the work.
pub(super) struct Synthesis {
    pub(super) utterance: Arc<Utterance>,
    /// Whether it opens with the speaker's name.
    pub(super) announced: bool,
    pub(super) reel: Reel,
    /// Cancelled when the backend has nothing more to do.
    pub(super) finished: CancellationToken,
    _task: AbortOnDropHandle<()>,
}

impl Synthesis {
    pub(super) fn start(voice: Arc<Voice>, utterance: Arc<Utterance>, announced: bool) -> Self {
        utterance.set_announced(announced);
        let (chunks, receiver) = mpsc::channel(CHUNKS_AHEAD);
        let finished = CancellationToken::new();
        let (subject, when_done) = (utterance.clone(), finished.clone().drop_guard());
        let task = tokio::spawn(async move {
            let outcome = surviving_panic(voice.synthesize(&subject, &chunks)).await;
            drop(when_done);
            if let Err(error) = outcome {
                let _ = chunks.send(Err(error)).await;
            }
        });
        Self {
            utterance,
            announced,
            reel: Reel::new(receiver),
            finished,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

type Chunks = mpsc::Sender<Result<Chunk>>;

impl Voice {
    /// Tries each backend in turn, but only while nothing has been heard.
    async fn synthesize(&self, utterance: &Utterance, chunks: &Chunks) -> Result<()> {
        let settings = self.config.current().settings;
        let mut names = settings.tts.backends().peekable();
        let mut attempt = Attempt { utterance, settings: &settings, chunks, has_sounded: false };
        while let Some(name) = names.next() {
            let has_fallback = names.peek().is_some();
            let outcome = async {
                let backend = self.backends.named(name, &settings.tts)?;
                if backend.is_silent() {
                    utterance.set_route(backend.name(), None);
                    utterance.advance(State::Discarded);
                }
                let outcome = attempt.run(self, &*backend, has_fallback).await;
                outcome.with_context(|| format!("backend {:?} failed", backend.name()))
            };
            match outcome.await {
                Err(error) if has_fallback && !attempt.has_sounded => {
                    tracing::warn!(utterance.id, "falling back: {error:#}");
                    utterance.add_reason(format!("{error:#}"));
                }
                outcome => return outcome,
            }
        }
        Ok(())
    }
}

struct Attempt<'a> {
    utterance: &'a Utterance,
    settings: &'a Settings,
    chunks: &'a Chunks,
    has_sounded: bool,
}

impl Attempt<'_> {
    async fn run(
        &mut self,
        voice: &Voice,
        backend: &dyn Backend,
        has_fallback: bool,
    ) -> Result<()> {
        let Self { utterance, settings, chunks, .. } = *self;
        let script = &utterance.script;
        let patience = settings.tts.timeout.map_or(backend.patience(), Duration::from_secs_f64);
        let (sender, mut made) = AudioSender::new();
        utterance.set_route(backend.name(), None);
        let produce = async {
            let cast = voice.cast(script, backend, settings).await?;
            utterance.set_route(backend.name(), cast.as_ref().map(|cast| cast.name.clone()));
            if script.rate.is_some() && !backend.takes_rate() {
                voice
                    .unreported
                    .note(&script.caller, format!("backend {:?} ignores `rate`", backend.name()));
            }
            let rate = script.rate.or(settings.tts.rate);
            let line = Line { text: &utterance.spoken(), voice: cast.as_ref(), rate, settings };
            backend.synthesize(line, sender).await
        };
        let fall_back_at = Instant::now() + FALLBACK_PATIENCE;
        let forward = async {
            loop {
                let chunk = tokio::select! {
                    chunk = made.recv() => chunk,
                    () = sleep(patience) => bail!("it gave no sound for {patience:?}; \
                        tts.timeout sets that limit"),
                    () = sleep_until(fall_back_at), if has_fallback && !self.has_sounded => {
                        bail!("it gave no sound for {FALLBACK_PATIENCE:?}")
                    }
                };
                let Some(sign_of_life) = chunk else { return Ok(()) };
                if let Some(chunk) = sign_of_life {
                    self.has_sounded = true;
                    chunks.send(Ok(chunk)).await.ok().context("nobody is listening")?;
                }
            }
        };
        // What came before a failure is still played, so the backend's error waits its turn.
        let (produced, ()) = tokio::try_join!(produce.map(Ok), forward)?;
        produced?;
        ensure!(self.has_sounded, "it gave no sound for this text");
        Ok(())
    }
}
