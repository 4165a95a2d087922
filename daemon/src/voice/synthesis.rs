//! Turns an utterance into sound in the background, a bounded way ahead of its playing.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::sync::mpsc;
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
    async fn synthesize(&self, utterance: &Utterance, chunks: &Chunks) -> Result<()> {
        let settings = self.config.current().settings;
        let backend = self.backends.configured(&settings)?;
        let outcome = self.synthesize_with(&*backend, &settings, utterance, chunks).await;
        outcome.with_context(|| format!("backend {:?} failed", backend.name()))
    }

    async fn synthesize_with(
        &self,
        backend: &dyn Backend,
        settings: &Settings,
        utterance: &Utterance,
        chunks: &Chunks,
    ) -> Result<()> {
        let script = &utterance.script;
        let patience = settings.tts.timeout.map_or(backend.patience(), Duration::from_secs_f64);
        let (sender, mut made) = AudioSender::new();
        let produce = async {
            let voice = self.cast(script, backend, settings).await?;
            utterance.set_route(backend.name(), voice.as_ref().map(|voice| voice.name.clone()));
            let rate = script.rate.or(settings.tts.rate);
            backend
                .synthesize(
                    Line { text: &utterance.spoken(), voice: voice.as_ref(), rate, settings },
                    sender,
                )
                .await
        };
        let forward = async {
            let hung =
                |_| anyhow!("it gave no sound for {patience:?}; tts.timeout sets that limit");
            let mut any = false;
            while let Some(chunk) =
                tokio::time::timeout(patience, made.recv()).await.map_err(hung)?
            {
                let Some(chunk) = chunk else { continue };
                any = true;
                chunks.send(Ok(chunk)).await.ok().context("nobody is listening")?;
            }
            Ok(any)
        };
        let ((), any) = tokio::try_join!(produce, forward)?;
        ensure!(any, "it gave no sound for this text");
        Ok(())
    }
}
