//! Offers each room's speech to the portal, in order, and queues here whatever it doesn't take.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use agentwire_protocol::control::{NOBODY_LISTENING, State};
use anyhow::{Result, ensure};
use tokio::sync::watch;

use super::Voice;
use super::queue::{MAX_WAITING, MAX_WAITING_PER_CALLER};
use super::utterance::Utterance;
use crate::tools::surviving_panic;

/// A lane for each room that has speech on its way. The one at the front is being offered.
#[derive(Default)]
pub(super) struct Courier(watch::Sender<HashMap<String, VecDeque<Arc<Utterance>>>>);

impl Courier {
    pub(super) fn take(&self, voice: &Voice, room: &str, utterance: Arc<Utterance>) -> Result<()> {
        let (ahead, in_all) = (self.0.borrow().get(room).map_or(0, VecDeque::len), self.len());
        ensure!(
            ahead < MAX_WAITING_PER_CALLER && in_all < MAX_WAITING,
            "too much speech is waiting for the portal; try again later"
        );
        self.0.send_modify(|lanes| lanes.entry(room.into()).or_default().push_back(utterance));
        if ahead == 0 {
            tokio::spawn(run(voice.shared(), room.into()));
        }
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.0.borrow().values().map(VecDeque::len).sum()
    }

    /// The utterances that have not been dealt with. One that is ended meanwhile is passed over.
    pub(super) fn waiting(&self) -> Vec<Arc<Utterance>> {
        self.0.borrow().values().flatten().filter(|it| !it.state().is_final()).cloned().collect()
    }

    pub(super) async fn drain(&self) {
        let _ = self.0.subscribe().wait_for(HashMap::is_empty).await;
    }
}

async fn run(voice: Arc<Voice>, room: String) {
    let lanes = &voice.courier.0;
    let front = || lanes.borrow().get(&room).and_then(VecDeque::front).cloned();
    while let Some(utterance) = front() {
        tokio::select! {
            biased;
            () = utterance.reaches(State::is_final) => {}
            outcome = surviving_panic(deliver(&voice, &room, &utterance)) => {
                outcome.unwrap_or_else(|error| voice.fail(&utterance, &error));
            }
        }
        lanes.send_modify(|lanes| {
            lanes.get_mut(&room).and_then(VecDeque::pop_front);
            lanes.retain(|_, lane| !lane.is_empty());
        });
    }
}

async fn deliver(voice: &Voice, room: &str, utterance: &Arc<Utterance>) -> Result<()> {
    let (script, settings) = (&utterance.script, voice.config.current().settings);
    let reason = match voice.portal.say(&settings, room, &script.spoken).await {
        Ok(true) => {
            for (given, note) in [
                (
                    script.asked_voice.is_some(),
                    "the portal ignores `voice`; set_voice changes the room's voice there",
                ),
                (script.rate.is_some(), "the portal ignores `rate`"),
            ] {
                if given {
                    voice.unreported.note(&script.caller, note.into());
                }
            }
            utterance.set_route("portal", None);
            voice.note_speaker(utterance);
            utterance.advance(State::Sent);
            return Ok(());
        }
        Ok(false) => NOBODY_LISTENING.into(),
        Err(error) => format!("{error:#}"),
    };
    utterance.add_reason(reason);
    let backend = voice.backends.configured(&settings);
    utterance.set_route(backend.map_or("unknown", |it| it.name()), script.asked_voice.clone());
    if let Some(name) = &script.asked_voice {
        voice.check_voice(name).await?;
    }
    voice.speak_here(utterance)
}
