//! A player that holds each utterance until the test lets it end.

use std::fs::{self, File};
use std::path::PathBuf;

use crate::World;
use crate::process::Lines;
use crate::sound::Sound;

pub struct Stage {
    folder: PathBuf,
    entrances: Lines,
}

/// An utterance that is being played.
pub struct Playing {
    pub pid: u32,
    pub sound: Sound,
    release: PathBuf,
}

impl Stage {
    /// The `audio` section that uses the stage.
    pub const SETTINGS: &str = "audio: {player: [stage], pause_ms: 0}\n";

    /// Starts a daemon that plays on a stage, with these other settings.
    pub fn running(settings: &str) -> (World, Self) {
        let world = World::default();
        let stage = Self::new(&world);
        world.configure(&format!("{}{settings}", Self::SETTINGS));
        world.start();
        (world, stage)
    }

    pub fn new(world: &World) -> Self {
        let body = "cd; cat >$$.wav; mkfifo $$.release; echo $$ >entrances; read _ <$$.release";
        world.script("stage", body);
        // Open for writing too, so that it doesn't end between players.
        let entrances = File::options().read(true).write(true).open(world.fifo("entrances"));
        Self { folder: world.path(""), entrances: Lines::of(entrances.unwrap()) }
    }

    /// Waits until a player has been given all of its sound.
    #[track_caller]
    pub fn next(&self) -> Playing {
        let pid = self.entrances.next().unwrap().parse().unwrap();
        let sound = Sound::of_stream(&fs::read(self.folder.join(format!("{pid}.wav"))).unwrap());
        Playing { pid, sound, release: self.folder.join(format!("{pid}.release")) }
    }
}

impl Playing {
    pub fn finish(self) -> Sound {
        fs::write(self.release, "\n").unwrap();
        self.sound
    }
}
