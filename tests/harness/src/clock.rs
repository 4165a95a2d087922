//! A daemon whose clock stands still, by libfaketime, until its test moves it.

use std::fs;

use crate::world::succeed;
use crate::{World, binary, eventually, program};

/// 2026-01-05, at 08:00 UTC.
pub const BEGINNING: u64 = 1_767_600_000;

pub struct Clock<'a> {
    world: &'a World,
    elapsed: f64,
}

impl<'a> Clock<'a> {
    pub fn start_daemon(world: &'a World) -> Self {
        let clock = Self { world, elapsed: 0.0 };
        clock.show();
        let library = ["-m", "-f", "+0", "sh", "-c", "printf %s \"$LD_PRELOAD\""];
        let library = succeed(world.command(program("faketime")).args(library));
        let mut daemon = world.command(binary("agentwired"));
        daemon.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", world.path("clock"));
        succeed(daemon.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_FMT", "%s")]).arg("--detach"));
        clock
    }

    pub fn advance(&mut self, seconds: f64) {
        // A request has the daemon finish what it had begun and, afterwards, look at its timers.
        self.world.status();
        self.elapsed += seconds;
        self.show();
        self.world.status();
    }

    /// Checks that a wait which has begun ends after `seconds`, give or take half of one.
    #[track_caller]
    pub fn expect_after(
        &mut self,
        seconds: u32,
        what: &str,
        mut has_happened: impl FnMut() -> bool,
    ) {
        self.advance(f64::from(seconds) - 0.5);
        assert!(!has_happened(), "too early: {what}");
        self.advance(1.0);
        eventually(what, has_happened);
    }

    fn show(&self) {
        let draft = self.world.path("clock.draft");
        fs::write(&draft, format!("{:.3}\n", BEGINNING as f64 + self.elapsed)).unwrap();
        fs::rename(draft, self.world.path("clock")).unwrap();
    }
}
