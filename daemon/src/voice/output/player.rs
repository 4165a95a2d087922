//! Plays through another program, which is given a WAV stream on stdin.

use std::io::PipeReader;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

use super::Attempt;
use crate::config::{Audio, named};
use crate::process::{Children, find_program};
use crate::voice::audio::{Reel, wav};

/// A player with no device to play on has exited by now. One that runs on, and reads, is playing.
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
            if let Some(device) = named(settings.device.as_deref()) {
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
    // Keeping the reading end shows how much the player has left unread, even after its exit.
    let (reader, writer) = std::io::pipe()?;
    let mut writer = pipe::Sender::from_owned_fd(writer.into())?;
    let stdin = reader.try_clone()?;
    let mut child =
        match children.spawn_with(&command[0], |it| _ = it.args(&command[1..]).stdin(stdin)) {
            Ok(child) => child,
            Err(why) => return Ok(Attempt::Unavailable(why)),
        };
    let _discarding = child.discard_output();
    let (is_playing, written) = (AtomicBool::new(false), AtomicUsize::new(0));
    let mut is_all_written = false;
    let feed = async {
        let mut bytes = wav::stream_header(rate);
        loop {
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                written.fetch_add(writer.write_buf(&mut rest).await?, Relaxed);
            }
            let Some(chunk) = reel.next().await? else { break };
            bytes = chunk.to_bytes();
        }
        is_all_written = true;
        drop(writer);
        std::future::pending().await
    };
    let announce = async {
        while !is_playing.load(Relaxed) {
            tokio::time::sleep(GRACE).await;
            is_playing.store(unread(&reader) < written.load(Relaxed), Relaxed);
        }
        started();
        std::future::pending().await
    };
    let exit = tokio::select! {
        exit = child.finish() => exit,
        failure = feed => return failure,
        never = announce => never,
    };
    let fault = match exit {
        Ok(()) if is_all_written && unread(&reader) == 0 => return Ok(Attempt::Played),
        Ok(()) => anyhow!("{} quit before it had read all the sound", command[0]),
        Err(fault) => fault,
    };
    if is_playing.into_inner() {
        return Err(fault);
    }
    reel.rewind();
    Ok(Attempt::Unavailable(fault))
}

fn unread(pipe: &PipeReader) -> usize {
    let mut count: nix::libc::c_int = 0;
    // SAFETY: The descriptor is open, and FIONREAD writes one integer.
    unsafe { nix::libc::ioctl(pipe.as_raw_fd(), nix::libc::FIONREAD, &raw mut count) };
    count as usize
}
