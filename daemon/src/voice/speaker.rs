//! The one worker that plays the queue, so that two voices are never heard at once.

use std::convert::Infallible;
use std::sync::{Arc, Once};
use std::time::Duration;

use agentwire_protocol::control::State;
use anyhow::Result;
use tokio::sync::watch;
use tokio::time::Instant;

use super::Voice;
use super::audio::Reel;
use super::queue::Queue;
use super::synthesis::Synthesis;
use super::utterance::Utterance;
use crate::tools::surviving_panic;

pub(super) struct Speaker {
    queue: watch::Sender<Queue>,
    started: Once,
}

impl Default for Speaker {
    fn default() -> Self {
        Self { queue: watch::Sender::default(), started: Once::new() }
    }
}

impl Speaker {
    pub(super) fn len(&self) -> usize {
        self.queue.borrow().len()
    }

    pub(super) fn enqueue(&self, voice: &Voice, utterance: &Arc<Utterance>) -> Result<()> {
        self.started.call_once(|| drop(tokio::spawn(run(voice.shared()))));
        if self.change(|queue| queue.push(utterance.clone()).map(|()| queue.len()))? > 1 {
            utterance.note_behind();
        }
        Ok(())
    }

    pub(super) fn remove(&self, matches: impl Fn(&Utterance) -> bool) -> Vec<Arc<Utterance>> {
        self.change(|queue| queue.remove(matches))
    }

    /// Waits until the queue is empty, reporting its length whenever that changes.
    pub(super) async fn drain(&self, mut report: impl FnMut(usize)) {
        let mut reported = 0;
        let is_empty = |queue: &Queue| {
            if std::mem::replace(&mut reported, queue.len()) != queue.len() {
                report(queue.len());
            }
            queue.len() == 0
        };
        let _ = self.queue.subscribe().wait_for(is_empty).await;
    }

    fn change<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        let mut outcome = None;
        self.queue.send_modify(|queue| outcome = Some(change(queue)));
        outcome.expect("the closure has run")
    }
}

async fn run(voice: Arc<Voice>) {
    let mut changes = voice.speaker.queue.subscribe();
    let mut prepared: Option<Synthesis> = None;
    let mut quiet_since = None;
    let mut last_heard: Option<Arc<Utterance>> = None;
    loop {
        let Some(utterance) = voice.speaker.change(Queue::advance) else {
            prepared = None;
            let _ = changes.wait_for(|queue| queue.len() > 0).await;
            continue;
        };
        let mut synthesis = prepare(&voice, prepared.take(), &utterance, last_heard.as_deref());
        let backend_is_free = synthesis.finished.clone().cancelled_owned();
        let playing = play(&voice, &utterance, &mut synthesis.reel, &mut quiet_since);
        let outcome = tokio::select! {
            biased;
            () = utterance.reaches(State::is_final) => Ok(()),
            outcome = surviving_panic(playing) => outcome,
            never = prepare_next(&voice, &utterance, backend_is_free, &mut prepared) => match never {},
        };
        match outcome {
            Ok(()) => utterance.advance(State::Spoken),
            Err(error) => voice.fail(&utterance, &error),
        }
        if utterance.was_heard() {
            last_heard = Some(utterance);
        }
    }
}

/// Plays `reel` once the pause after the last sound has passed. Silence that the backend put at
/// either end counts towards the pause, so that it is the same whichever backend speaks.
async fn play(
    voice: &Voice,
    utterance: &Utterance,
    reel: &mut Reel,
    quiet_since: &mut Option<Instant>,
) -> Result<()> {
    let leading_silence = reel.peek().await?.leading_silence();
    let settings = voice.config.current().settings;
    if let Some(since) = quiet_since.take() {
        let pause = Duration::from_millis(settings.audio.pause_ms).saturating_sub(leading_silence);
        tokio::time::sleep_until(since + pause).await;
    }
    voice.outputs.play(&settings.audio, reel, || utterance.advance(State::Speaking)).await?;
    *quiet_since = Instant::now().checked_sub(reel.trailing_silence());
    Ok(())
}

/// Keeps whatever is up next in preparation. It starts only when the backend is free, so that it
/// can't starve the utterance that is playing.
async fn prepare_next(
    voice: &Arc<Voice>,
    current: &Utterance,
    backend_is_free: impl Future<Output = ()>,
    prepared: &mut Option<Synthesis>,
) -> Infallible {
    backend_is_free.await;
    let mut changes = voice.speaker.queue.subscribe();
    loop {
        let next = changes.borrow_and_update().up_next().cloned();
        *prepared = next.map(|next| prepare(voice, prepared.take(), &next, Some(current)));
        let _ = changes.changed().await;
    }
}

/// The synthesis of `utterance` for playing after `previous`. It is `ready` if that still fits.
fn prepare(
    voice: &Arc<Voice>,
    ready: Option<Synthesis>,
    utterance: &Arc<Utterance>,
    previous: Option<&Utterance>,
) -> Synthesis {
    let name = &utterance.script.speaker_name;
    let announced = voice.config.current().settings.tts.announce
        && previous.is_none_or(|previous| previous.script.speaker_name != *name);
    let ready =
        ready.filter(|ready| ready.utterance.id == utterance.id && ready.announced == announced);
    ready.unwrap_or_else(|| Synthesis::start(voice.clone(), utterance.clone(), announced))
}
