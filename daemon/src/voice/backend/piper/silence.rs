//! Evens out the silence that a model leaves around each phrase, which varies from none to a
//! second.

use std::time::Duration;

use crate::voice::audio::is_silent;

/// The quiet that is kept before and after the sound, where soft consonants fade in and out.
const LEAD: Duration = Duration::from_millis(50);
const TAIL: Duration = Duration::from_millis(150);

pub(super) struct Trimmer {
    rate: u32,
    /// Silence that is held back until it is known whether more sound follows.
    quiet: Vec<i16>,
    has_sounded: bool,
}

impl Trimmer {
    pub(super) fn new(rate: u32) -> Self {
        Self { rate, quiet: Vec::new(), has_sounded: false }
    }

    pub(super) fn feed(&mut self, window: &[i16]) -> Vec<i16> {
        let mut samples = std::mem::take(&mut self.quiet);
        samples.extend(window);
        let is_sound = |sample: &i16| !is_silent(*sample);
        self.quiet =
            samples.split_off(samples.iter().rposition(is_sound).map_or(0, |last| last + 1));
        if let Some(first) = samples.iter().position(is_sound).filter(|_| !self.has_sounded) {
            self.has_sounded = true;
            samples.drain(..first.saturating_sub(self.count(LEAD)));
        }
        samples
    }

    /// Gives the phrase's tail, made up to `pause`.
    pub(super) fn end_phrase(&mut self, pause: Duration) -> Vec<i16> {
        let mut tail = std::mem::take(&mut self.quiet);
        tail.truncate(self.count(TAIL));
        tail.resize(tail.len().max(self.count(pause.saturating_sub(LEAD))), 0);
        self.has_sounded = false;
        tail
    }

    fn count(&self, time: Duration) -> usize {
        (time.as_secs_f64() * f64::from(self.rate)).round() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_silence_at_the_ends_is_changed() {
        let phrase =
            [vec![1; 400], vec![999; 5], vec![2; 300], vec![999; 5], vec![3; 900]].concat();
        let mut trimmer = Trimmer::new(1000);
        let mut kept: Vec<_> = phrase.chunks(64).flat_map(|window| trimmer.feed(window)).collect();
        kept.extend(trimmer.end_phrase(Duration::from_millis(300)));
        assert_eq!(kept, [&phrase[350..860], &[0; 100]].concat());
    }
}
