//! A real PulseAudio server with silent sinks that can be recorded.

use std::io::Read;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use crate::process::Running;
use crate::sound::Sound;
use crate::world::succeed;
use crate::{PATIENCE, World, eventually, program};

/// The rate of espeak-ng and of the test voices, so that nothing is resampled.
pub const RATE: u32 = 22050;

pub struct Pulse {
    _server: Running,
}

impl Pulse {
    /// Starts the server that `world` plays on. The first sink is the default.
    pub fn start(world: &World, sinks: &[&str]) -> Self {
        let mut server = world.command(program("pulseaudio"));
        server.env("XDG_RUNTIME_DIR", world.path("")).stderr(Stdio::null());
        server.args([
            "-n",
            "--daemonize=no",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            "--disable-shm=yes",
        ]);
        for name in sinks {
            // With rewinds, the recording misses the first milliseconds of each sound.
            let format = format!("rate={RATE} channels=1 format=s16le norewinds=1");
            server.args(["-L", &format!("module-null-sink sink_name={name} {format}")]);
        }
        let socket = world.path("pulse.sock").display().to_string();
        server
            .args(["-L", &format!("module-native-protocol-unix socket={socket} auth-anonymous=1")]);
        let pulse = Self { _server: Running::spawn(&mut server) };
        let answers =
            || world.command(program("pactl")).arg("info").output().unwrap().status.success();
        eventually("the sound server answers", answers);
        pulse
    }

    pub fn control(&self, world: &World, arguments: &[&str]) -> String {
        succeed(world.command(program("pactl")).args(arguments))
    }

    /// Returns once the recording has begun.
    pub fn record(&self, world: &World, sink: &str) -> Recorder {
        let mut parec = world.command(program("parec"));
        parec.args(["--raw", "--format=s16le", "--channels=1", "--latency-msec=5"]);
        parec.args([format!("--rate={RATE}"), format!("--device={sink}.monitor")]);
        let mut process = Running::spawn(parec.stdout(Stdio::piped()).stderr(Stdio::null()));
        let mut output = process.0.stdout.take().unwrap();
        let (sender, blocks) = mpsc::channel();
        std::thread::spawn(move || {
            let mut block = [0; 44];
            while output.read_exact(&mut block).is_ok() {
                let samples = block.as_chunks().0.iter().copied().map(i16::from_le_bytes);
                let _ = sender.send((Instant::now(), samples.collect()));
            }
        });
        let mut recorder = Recorder { _process: process, blocks, samples: Vec::new() };
        recorder.take_block();
        recorder
    }
}

pub struct Recorder {
    _process: Running,
    /// About a millisecond of sound each, with the time of its arrival.
    blocks: Receiver<(Instant, Vec<i16>)>,
    samples: Vec<i16>,
}

impl Recorder {
    /// Waits for sound, and says when it arrived.
    pub fn onset(&mut self) -> Instant {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.take_block() {
                (arrival, true) => return arrival,
                _ => assert!(Instant::now() < deadline, "nothing was heard"),
            }
        }
    }

    /// Waits for half a second of silence from now, and says when sound last arrived.
    pub fn settle(&mut self) -> Option<Instant> {
        let (asked, mut quiet_blocks, mut last_sound) = (Instant::now(), 0, None);
        while quiet_blocks < 500 {
            match self.take_block() {
                (arrival, true) => (quiet_blocks, last_sound) = (0, Some(arrival)),
                (arrival, false) => quiet_blocks += u32::from(arrival >= asked),
            }
        }
        last_sound
    }

    /// Waits for silence, then gives all that was heard since the last time.
    pub fn take(&mut self) -> Sound {
        self.settle();
        Sound { rate: RATE, samples: std::mem::take(&mut self.samples) }
    }

    fn take_block(&mut self) -> (Instant, bool) {
        let (arrival, block) = self.blocks.recv_timeout(PATIENCE).expect("the recording stopped");
        self.samples.extend(&block);
        (arrival, block.iter().any(|&sample| sample != 0))
    }
}
