//! The ways that an utterance ends unheard, and what its caller is told of each.

use agentwire_protocol::control::State;

use super::Voice;
use super::utterance::Utterance;

#[derive(Clone, Copy)]
pub(super) enum Ending {
    ByCaller,
    ByUser,
    ByShutdown,
    Muted,
    /// The user has already answered the agent.
    Stale,
    Expired,
}

impl Voice {
    /// Silences and drops the utterances that match, and says how many there were.
    pub(super) fn end(&self, matches: impl Fn(&Utterance) -> bool, ending: Ending) -> usize {
        let mut ended = self.courier.waiting();
        ended.retain(|utterance| matches(utterance));
        ended.extend(self.speaker.remove(matches));
        ended.retain(|utterance| !utterance.state().is_final());
        ended.iter().for_each(|utterance| self.conclude(utterance, ending));
        ended.len()
    }

    /// What the user chose is a reason. What nobody chose is an error.
    pub(super) fn conclude(&self, utterance: &Utterance, ending: Ending) {
        let (state, reason, error) = match ending {
            Ending::ByCaller => (State::Stopped, None, None),
            Ending::ByUser => (State::Stopped, Some("the user stopped it".into()), None),
            Ending::Stale => (State::Expired, Some("the user had already answered".into()), None),
            Ending::Muted => (
                State::Muted,
                self.common.notices.mute.reason(utterance.script.room.as_deref()),
                None,
            ),
            Ending::ByShutdown => {
                (State::Stopped, None, Some("the daemon was stopped before this had been heard"))
            }
            Ending::Expired => {
                (State::Expired, None, Some("it waited so long that it was dropped"))
            }
        };
        reason.into_iter().for_each(|reason| utterance.add_reason(reason));
        self.finish(utterance, state, error.map(String::from));
    }

    pub(super) fn fail(&self, utterance: &Utterance, error: &anyhow::Error) {
        tracing::warn!(utterance.id, room = ?utterance.script.room, "not spoken: {error:#}");
        self.finish(utterance, State::Failed, Some(format!("{error:#}")));
    }

    fn finish(&self, utterance: &Utterance, state: State, error: Option<String>) {
        if let Some(error) = error.as_ref().filter(|_| !utterance.script.is_automatic()) {
            self.unreported.failure(&utterance.script.caller, utterance.id, error);
        }
        utterance.update(state, error);
    }
}
