//! Plays through another program, which is given a WAV stream on stdin.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;

use super::Attempt;
use crate::config::Audio;
use crate::process::{Children, find_program};
use crate::voice::audio::{Reel, wav};

/// A player with no device to play on has exited by now. One that is still running is playing.
const GRACE: Duration = Duration::from_millis(250);

/// Players known to fail when they can't play, each with its option for choosing a device.
const KNOWN: &[(&[&str], Option<&str>)] = &[
    // Some releases take `-` to mean raw samples.
    (&["pw-play", "/dev/stdin"], Some("--target=")),
    (&["paplay"], Some("--device=")),
    (&["aplay", "-q"], Some("--device=")),
    (&["mpv", "--no-config", "--really-quiet", "-"], Some("--audio-device=")),
    (&["play", "-q", "-t", "wav", "-"], None),
];

/// The commands of the installed players that can honour `settings`, best first.
pub(super) fn installed(settings: &Audio) -> impl Iterator<Item = Vec<String>> {
    KNOWN.iter().filter(|(words, _)| find_program(words[0]).is_some()).filter_map(
        |(words, option)| {
            let mut command: Vec<_> = words.iter().map(|&word| word.to_owned()).collect();
            if let Some(device) = &settings.device {
                command.insert(1, format!("{}{device}", (*option)?));
            }
            Some(command)
        },
    )
}

pub(super) async fn play(
    children: &Children,
    command: &[String],
    rate: u32,
    reel: &mut Reel,
    started: &(dyn Fn() + Sync),
) -> Result<Attempt> {
    let mut child = match children.spawn(&command[0], &command[1..]) {
        Ok(child) => child,
        Err(why) => return Ok(Attempt::Unavailable(why)),
    };
    let _discarding = child.discard_output();
    let mut stdin = child.stdin();
    let proven_at = Instant::now() + GRACE;
    let mut unproven = Vec::new();
    let run = async {
        let mut written = stdin.write_all(&wav::stream_header(rate)).await;
        while written.is_ok() {
            let Some(chunk) = reel.next().await? else { break };
            written = stdin.write_all(&chunk.to_bytes()).await;
            if Instant::now() < proven_at {
                unproven.push(chunk);
            }
        }
        drop(stdin);
        let quit_early = |_| anyhow!("{} quit before the end of the sound", command[0]);
        anyhow::Ok(child.finish().await.and(written.map_err(quit_early)))
    };
    let announce = async {
        tokio::time::sleep_until(proven_at).await;
        started();
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = run => outcome?,
        never = announce => never,
    };
    match outcome {
        Err(why) if Instant::now() < proven_at => {
            reel.put_back(unproven);
            Ok(Attempt::Unavailable(why))
        }
        outcome => outcome.map(|()| Attempt::Played),
    }
}
