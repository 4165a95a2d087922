//! WAV as engines and servers stream it.
//!
//! WAV libraries want a true size in the header and a blocking reader. A stream has neither.

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::AudioSender;
use crate::process::Child;

/// What espeak-ng and sox write for a size that they don't know. Players read on to the end.
const PLACEHOLDER_SIZE: u32 = 0x7fff_f000;
/// The most that may come before the samples.
const MAX_HEADER_BYTES: usize = 1 << 20;

/// The header of a mono 16-bit stream of unknown length.
pub(in crate::voice) fn stream_header(rate: u32) -> Vec<u8> {
    let word = u32::to_le_bytes;
    let parts: [&[u8]; 9] = [
        b"RIFF",
        &word(PLACEHOLDER_SIZE + 36),
        b"WAVEfmt \x10\0\0\0",
        b"\x01\0\x01\0", // Integer samples, one channel.
        &word(rate),
        &word(rate * 2),
        b"\x02\0\x10\0", // Two bytes a frame, 16 bits a sample.
        b"data",
        &word(PLACEHOLDER_SIZE),
    ];
    parts.concat()
}

/// Decodes all of `reader` into `audio`. The caller finishes the decoder, after it has checked
/// for a better reason than the decoder's why the stream ended.
pub(in crate::voice) async fn pour(
    mut reader: impl AsyncRead + Unpin,
    audio: &AudioSender,
) -> Result<Decoder> {
    let mut decoder = Decoder::default();
    let mut bytes = vec![0; 16 << 10];
    while let count @ 1.. = reader.read(&mut bytes).await? {
        decoder.pour(&bytes[..count], audio).await?;
    }
    Ok(decoder)
}

/// Gives `child` its text, and decodes what it prints.
pub(in crate::voice) async fn pour_from(
    child: &mut Child,
    text: String,
    audio: &AudioSender,
) -> Result<()> {
    let _feeding = child.feed(text);
    let decoder = pour(child.stdout(), audio).await?;
    child.finish().await?;
    decoder.finish()
}

/// Decodes integer or float WAV with any number of channels to mono, as its bytes arrive.
#[derive(Default)]
pub(in crate::voice) struct Decoder {
    unread: Vec<u8>,
    body: Option<Body>,
}

struct Body {
    format: Format,
    /// Bytes of samples still to come, if the header gave a real size. Other chunks may follow.
    remaining: Option<usize>,
}

#[derive(Clone, Copy)]
struct Format {
    rate: u32,
    channels: usize,
    sample_bytes: usize,
    read_sample: fn(&[u8]) -> f32,
}

impl Decoder {
    /// For mono 16-bit samples that come with no header.
    pub(in crate::voice) fn headerless(rate: u32) -> Self {
        Self { unread: stream_header(rate), body: None }
    }

    pub(in crate::voice) async fn pour(&mut self, bytes: &[u8], audio: &AudioSender) -> Result<()> {
        match self.feed(bytes)? {
            Some((rate, samples)) => audio.send(rate, &samples).await,
            None => Ok(()),
        }
    }

    /// Checks that the stream was whole.
    pub(in crate::voice) fn finish(self) -> Result<()> {
        match self.body {
            None if self.unread.is_empty() => bail!("it sent no audio"),
            Some(Body { remaining: None, .. }) => Ok(()),
            Some(Body { remaining: Some(left), format }) if left < format.frame_bytes() => Ok(()),
            _ => bail!("its audio was cut short"),
        }
    }

    /// Gives the rate and the samples that `bytes` completes, once the header is in.
    fn feed(&mut self, bytes: &[u8]) -> Result<Option<(u32, Vec<i16>)>> {
        self.unread.extend_from_slice(bytes);
        if self.body.is_none() {
            self.body = self.read_header()?;
        }
        let Some(Body { format, remaining }) = &mut self.body else { return Ok(None) };
        self.unread.truncate(remaining.unwrap_or(usize::MAX));
        let frames = self.unread.chunks_exact(format.frame_bytes());
        let used = self.unread.len() - frames.remainder().len();
        let samples = frames.map(|frame| format.mix(frame)).collect();
        self.unread.drain(..used);
        *remaining = remaining.map(|remaining| remaining - used);
        Ok(Some((format.rate, samples)))
    }

    fn read_header(&mut self) -> Result<Option<Body>> {
        let mut expected = self.unread.iter().zip(b"RIFF????WAVE");
        ensure!(
            expected.all(|(got, wanted)| got == wanted || *wanted == b'?'),
            "its audio is not WAV"
        );
        let (mut at, mut format) = (12, None);
        while let Some(head) = self.unread.get(at..at + 8) {
            let (name, size) = (&head[..4], word(&head[4..]) as usize);
            at += 8;
            if name == b"data" {
                let format = format.context("its WAV has samples before their format")?;
                self.unread.drain(..at);
                let is_placeholder = size == 0 || size >= 0x7f00_0000;
                return Ok(Some(Body { format, remaining: (!is_placeholder).then_some(size) }));
            }
            ensure!(
                at + size <= MAX_HEADER_BYTES,
                "its WAV header is over {MAX_HEADER_BYTES} bytes"
            );
            if let (b"fmt ", Some(chunk)) = (name, self.unread.get(at..at + size)) {
                format = Some(Format::parse(chunk)?);
            }
            at += size + size % 2;
        }
        Ok(None)
    }
}

impl Format {
    fn parse(chunk: &[u8]) -> Result<Self> {
        const INTEGER: u16 = 1;
        const FLOAT: u16 = 3;
        const EXTENSIBLE: u16 = 0xfffe;

        ensure!(chunk.len() >= 16, "its WAV header is damaged");
        let half = |at: usize| u16::from_le_bytes([chunk[at], chunk[at + 1]]);
        let encoding = if half(0) == EXTENSIBLE && chunk.len() >= 26 { half(24) } else { half(0) };
        let (channels, rate, bits) = (half(2), word(&chunk[4..]), half(14));
        let read_sample: fn(&[u8]) -> f32 = match (encoding, bits) {
            (INTEGER, 8) => |it| (f32::from(it[0]) - 128.0) * 256.0,
            // The top two bytes are all that 16 bits can hold.
            (INTEGER, 16 | 24 | 32) => |it| i16::from_le_bytes(last(it)).into(),
            (FLOAT, 32) => |it| f32::from_le_bytes(last(it)) * 32768.0,
            (FLOAT, 64) => |it| f64::from_le_bytes(last(it)) as f32 * 32768.0,
            _ => bail!("its WAV has {bits}-bit samples in encoding {encoding}, not PCM or float"),
        };
        ensure!(
            (1..=32).contains(&channels) && (4000..=192_000).contains(&rate),
            "its WAV claims {channels} channels at {rate} Hz"
        );
        Ok(Self {
            rate,
            channels: channels.into(),
            sample_bytes: usize::from(bits / 8),
            read_sample,
        })
    }

    fn frame_bytes(&self) -> usize {
        self.channels * self.sample_bytes
    }

    fn mix(&self, frame: &[u8]) -> i16 {
        let sum: f32 = frame.chunks_exact(self.sample_bytes).map(self.read_sample).sum();
        (sum / self.channels as f32).round() as i16
    }
}

fn word(bytes: &[u8]) -> u32 {
    u32::from_le_bytes(last(&bytes[..4]))
}

fn last<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.last_chunk().expect("the caller gives at least this many")
}

#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let mut decoder = Decoder::default();
    let _ =
        bytes.chunks(13).try_for_each(|piece| decoder.feed(piece).map(drop)).and(decoder.finish());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn wav(encoding: u8, channels: u8, bits: u8, size: u32, rest: &[u8]) -> Vec<u8> {
        let mut header = stream_header(8000);
        (header[20], header[22], header[34]) = (encoding, channels, bits);
        [&header[..36], b"LIST\x03\0\0\0odd\0data", &size.to_le_bytes(), rest].concat()
    }

    fn decode(bytes: &[u8], step: usize) -> Result<Vec<i16>> {
        let (mut decoder, mut all) = (Decoder::default(), Vec::new());
        for piece in bytes.chunks(step) {
            all.extend(decoder.feed(piece)?.into_iter().flat_map(|(_, samples)| samples));
        }
        decoder.finish().map(|()| all)
    }

    #[test]
    fn every_form_gives_the_same_samples_however_it_is_cut() {
        let plain = b"\0\x40\0\xc0";
        let floats = [0.5f32, -0.5].map(f32::to_le_bytes).concat();
        for bytes in [
            wav(1, 1, 16, 4, plain),
            wav(1, 1, 16, 0, plain),
            wav(1, 1, 16, PLACEHOLDER_SIZE, plain),
            wav(1, 1, 16, u32::MAX, plain),
            wav(1, 1, 16, 4, b"\0\x40\0\xc0LIST\x02\0\0\0hi"),
            wav(1, 2, 16, 8, b"\0\x20\0\x60\0\xc0\0\xc0"),
            wav(1, 1, 8, 2, b"\xc0\x40"),
            wav(1, 1, 24, 6, b"\0\0\x40\0\0\xc0"),
            wav(3, 1, 32, 8, &floats),
        ] {
            for step in [1, 3, 1000] {
                assert_eq!(decode(&bytes, step).unwrap(), [16384, -16384]);
            }
        }
    }

    #[test]
    fn faults_are_named() {
        for (bytes, cause) in [
            (vec![], "no audio"),
            (b"ID3\x04".to_vec(), "not WAV"),
            (wav(1, 1, 16, 8, b"\0\0"), "cut short"),
            (wav(7, 1, 8, 0, b""), "encoding 7"),
            (wav(1, 0, 16, 0, b""), "0 channels"),
        ] {
            assert!(decode(&bytes, 7).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn damage_gives_the_same_outcome_however_it_is_cut(at in 0..60usize, byte: u8) {
            let mut bytes = wav(1, 1, 16, 4, b"\0\x40\0\xc0");
            bytes[at] = byte;
            prop_assert_eq!(decode(&bytes, 1).ok(), decode(&bytes, 100).ok());
        }
    }
}
