//! Recent utterances, in memory only.

use std::collections::VecDeque;
use std::sync::Arc;

use agentwire_protocol::control::State;
use parking_lot::Mutex;

use super::utterance::Utterance;

const MAX_ENTRIES: usize = 1000;
const MAX_TEXT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct History(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    oldest_first: VecDeque<Arc<Utterance>>,
    text_bytes: usize,
}

impl History {
    /// Past the limits, the oldest entries that have ended make room.
    pub(super) fn record(&self, utterance: Arc<Utterance>) {
        let size =
            |utterance: &Utterance| utterance.script.text.len() + utterance.script.spoken.len();
        let Entries { oldest_first, text_bytes } = &mut *self.0.lock();
        *text_bytes += size(&utterance);
        oldest_first.push_back(utterance);
        while oldest_first.len() > MAX_ENTRIES || *text_bytes > MAX_TEXT_BYTES {
            let ended = oldest_first.iter().position(|entry| entry.state().is_final());
            let Some(oldest) = ended.and_then(|index| oldest_first.remove(index)) else { break };
            *text_bytes -= size(&oldest);
        }
    }

    pub(super) fn entries(&self) -> Vec<Arc<Utterance>> {
        self.0.lock().oldest_first.iter().cloned().collect()
    }

    /// Why speech last failed, unless something has been heard since.
    pub(super) fn last_failure(&self) -> Option<String> {
        let entries = self.0.lock();
        let mut newest_first = entries.oldest_first.iter().rev();
        newest_first.find(|it| matches!(it.state(), State::Spoken | State::Failed))?.receipt().error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ended_entries_make_room() {
        let history = History::default();
        history.record(Utterance::sample("a", "still waiting"));
        for number in 0..MAX_ENTRIES + 5 {
            let utterance = Utterance::sample("a", &number.to_string());
            utterance.advance(State::Spoken);
            history.record(utterance);
        }
        let entries = history.entries();
        assert_eq!(entries.len(), MAX_ENTRIES);
        assert_eq!([&entries[0].script.text, &entries[1].script.text], ["still waiting", "6"]);
    }
}
