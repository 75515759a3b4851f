//! The machine lets the daemon down. It says why, loses nothing, and recovers by itself.

mod clock;
mod disk;
mod podman;
mod retention_delay;

use std::{fs, path::PathBuf};

use crate::harness::Appliance;

const PERSON: i64 = 42;

/// The clock of one daemon, through libfaketime.
pub struct Clock(PathBuf);

impl Clock {
    /// The date alone moves, as when someone sets it.
    pub fn of_day(appliance: &mut Appliance) -> Self {
        Self::new(appliance, "1")
    }

    /// Timers move too, as if the time had passed.
    fn with_timers(appliance: &mut Appliance) -> Self {
        Self::new(appliance, "0")
    }

    fn new(appliance: &mut Appliance, spares_timers: &str) -> Self {
        let clock = Self(appliance.root().join("clock"));
        clock.set_ahead(0);
        // A database server and a bucket would keep the true time.
        appliance.stay_local();
        // The dynamic linker fills in `$LIB`.
        appliance.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1");
        appliance.env("FAKETIME_TIMESTAMP_FILE", &clock.0);
        appliance.env("FAKETIME_DONT_FAKE_MONOTONIC", spares_timers);
        for switch in ["FAKETIME_NO_CACHE", "FAKETIME_DISABLE_SHM", "NO_FAKE_STAT"] {
            appliance.env(switch, "1");
        }
        clock
    }

    pub fn set_ahead(&self, seconds: u64) {
        let draft = self.0.with_extension("new");
        fs::write(&draft, format!("+{seconds}\n")).unwrap();
        fs::rename(draft, &self.0).unwrap();
    }
}
