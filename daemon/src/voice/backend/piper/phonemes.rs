//! From text to the phoneme ids that a model takes.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use unicode_normalization::UnicodeNormalization;

use super::library::{Description, Installed};
use crate::process::{Child, Children};
use crate::voice::backend::{LOCAL_PATIENCE, defuse, espeak};
use crate::voice::listenable::{clauses, pieces, sentences};

/// The encoder's time and memory grow with the square of a phrase. Phonemes have their own limit,
/// because digits and foreign letters are spelt out at many times their length.
const MAX_PHRASE_CHARACTERS: usize = 180;
const MAX_PHONEMES: usize = 240;
/// A clause shorter than this joins the next: a model says a lone word poorly.
const MIN_CLAUSE_BYTES: usize = 16;

const SENTENCE_PAUSE: Duration = Duration::from_millis(300);
const CLAUSE_PAUSE: Duration = Duration::from_millis(160);

/// What the model is given at once.
#[derive(Debug, PartialEq)]
pub(super) struct Phrase<'a> {
    pub(super) text: &'a str,
    /// The silence that follows it.
    pub(super) pause: Duration,
}

pub(super) fn phrases(text: &str) -> Vec<Phrase<'_>> {
    let mut phrases: Vec<Phrase<'_>> = Vec::new();
    for sentence in sentences(text) {
        let end_of = |part: &str| part.as_ptr().addr() + part.len() - sentence.as_ptr().addr();
        let mut start = 0;
        for end in clauses(sentence).into_iter().map(end_of) {
            let is_last = end == sentence.len();
            if end - start >= MIN_CLAUSE_BYTES || is_last {
                let parts = pieces(&sentence[start..end], MAX_PHRASE_CHARACTERS);
                phrases
                    .extend(parts.into_iter().map(|text| Phrase { text, pause: Duration::ZERO }));
                if let Some(last) = phrases.last_mut() {
                    last.pause = if is_last { SENTENCE_PAUSE } else { CLAUSE_PAUSE };
                }
                start = end;
            }
        }
    }
    if let Some(last) = phrases.last_mut() {
        last.pause = Duration::ZERO;
    }
    phrases
}

/// Runs espeak-ng for its phonemes.
pub(super) struct Phonemizer {
    children: Children,
    /// One that has already loaded the named voice, which is most of its run time.
    spare: Mutex<Option<(String, Child)>>,
}

impl Phonemizer {
    pub(super) fn new(children: Children) -> Self {
        Self { children, spare: Mutex::default() }
    }

    /// The model's inputs for `phrase`. There are several only if it is unusually long.
    pub(super) async fn inputs(
        &self,
        voice: &Installed,
        phrase: &Phrase<'_>,
    ) -> Result<Vec<Vec<i32>>> {
        let phonemes = match voice.description.phoneme_type.as_deref().unwrap_or("espeak") {
            "espeak" => self.phonemes(&voice.description.espeak.voice, phrase.text).await?,
            "text" => phrase.text.to_lowercase(),
            other => bail!(
                "voice {:?} needs {other:?} phonemes, which AgentWire can't make; use another",
                voice.name
            ),
        };
        let phonemes: String = phonemes.nfd().collect();
        let parts = pieces(&phonemes, MAX_PHONEMES)
            .into_iter()
            .filter(|it| it.contains(char::is_alphabetic));
        Ok(parts.map(|part| to_ids(&voice.description, part)).collect())
    }

    pub(super) fn warm_up(&self, voice: &Installed) {
        let name = &voice.description.espeak.voice;
        *self.spare.lock() = self.start(name).ok().map(|child| (name.clone(), child));
    }

    pub(super) fn cool_down(&self) {
        self.spare.lock().take();
    }

    async fn phonemes(&self, voice: &str, text: &str) -> Result<String> {
        let input = defuse(text) + "\n";
        let spare = self.spare.lock().take_if(|(name, _)| name == voice);
        let from_spare = match spare {
            // It may have been killed while it waited, or espeak-ng upgraded.
            Some((_, child)) => child.output(&input, LOCAL_PATIENCE).await.ok(),
            None => None,
        };
        let printed = match from_spare {
            Some(printed) => printed,
            None => self.start(voice)?.output(&input, LOCAL_PATIENCE).await?,
        };
        Ok(punctuate(&printed, text))
    }

    fn start(&self, voice: &str) -> Result<Child> {
        ensure!(!voice.is_empty(), "the voice's JSON has no espeak.voice; add the voice again");
        self.children.spawn(espeak::program()?, ["-q", "--ipa", "-b", "1", "--stdin", "-v", voice])
    }
}

/// espeak-ng prints a line for each clause and drops the punctuation, which the model needs for
/// its intonation. It also marks a switch of language, as in `(en)`.
fn punctuate(printed: &str, text: &str) -> String {
    let lines: Vec<_> = printed.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let unmarked: String = lines.join(", ").split(['(', ')']).step_by(2).collect();
    let mark = text.chars().rev().take_while(|it| !it.is_alphanumeric()).find_map(|it| match it {
        '.' | ',' | '?' | '!' | ':' | ';' => Some(it),
        '？' | '؟' => Some('?'),
        '，' | '、' | '،' | '—' | '–' => Some(','),
        _ => None,
    });
    format!("{unmarked}{}", mark.unwrap_or('.'))
}

/// `^`, then each phoneme, then `$`, with `_` after all but the last.
fn to_ids(description: &Description, phonemes: &str) -> Vec<i32> {
    let ids_of = |symbol: &str| description.phoneme_id_map.get(symbol);
    let symbols = phonemes.chars().map(String::from).flat_map(|symbol| {
        description.phoneme_map.get(&symbol).cloned().unwrap_or_else(|| vec![symbol])
    });
    let known = std::iter::once("^".to_owned()).chain(symbols).filter_map(|symbol| ids_of(&symbol));
    let padded = known.flat_map(|ids| [Some(ids), ids_of("_")]).chain([ids_of("$")]);
    padded.flatten().flatten().copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phrases_end_at_clauses_but_not_after_a_lone_word() {
        let found = phrases("Yes, the tests all pass, and it is merged. Shall I go on?");
        let found: Vec<_> = found.iter().map(|it| (it.text, it.pause.as_millis())).collect();
        assert_eq!(
            found,
            [("Yes, the tests all pass,", 160), ("and it is merged.", 300), ("Shall I go on?", 0)]
        );
    }

    #[test]
    fn punctuation_is_put_back_and_language_marks_go() {
        assert_eq!(punctuate(" jA\n (en)test(de) gut\n\n", "Ja, \"Test gut?\""), "jA, test gut?");
    }
}
