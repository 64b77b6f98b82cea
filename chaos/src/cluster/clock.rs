//! A process's own clock, through libfaketime. The machine's clock is never touched.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::process::Command;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Clock {
    /// The wall clock is this many seconds off, and can be moved while the process runs.
    Offset(i64),
    /// All clocks, the monotonic one too, run at this rate from the start of the process.
    Rate(f64),
}

pub fn find_libfaketime() -> Result<PathBuf> {
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [&debian, "/usr/lib64", "/usr/lib", "/usr/local/lib"];
    let mut candidates = folders.iter().map(|folder| Path::new(folder).join("faketime/libfaketimeMT.so.1"));
    candidates.find(|path| path.exists()).context("it needs libfaketime")
}

impl Clock {
    /// A process that was started with an offset reads `file` again every second.
    pub fn write(self, file: &Path) -> Result<()> {
        let text = match self {
            Clock::Offset(seconds) => format!("{seconds:+}\n"),
            Clock::Rate(rate) => format!("+0 x{rate}\n"),
        };
        let draft = file.with_extension("new");
        fs::write(&draft, text)?;
        Ok(fs::rename(draft, file)?)
    }

    pub fn impose(self, command: &mut Command, file: &Path) -> Result<()> {
        self.write(file)?;
        let keeps_monotonic = if matches!(self, Clock::Offset(_)) { "1" } else { "0" };
        command.env("LD_PRELOAD", find_libfaketime()?).env("FAKETIME_TIMESTAMP_FILE", file).envs([
            ("FAKETIME_CACHE_DURATION", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", keeps_monotonic),
            ("NO_FAKE_STAT", "1"),
        ]);
        Ok(())
    }
}

/// libfaketime's shared memory outlives a process that is killed, and would stop the next one with that id.
pub fn clean_up_after(pid: u32) {
    for name in ["faketime_shm", "sem.faketime_sem"] {
        let _absent_after_a_clean_exit = fs::remove_file(format!("/dev/shm/{name}_{pid}"));
    }
}
