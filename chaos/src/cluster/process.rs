//! A node's process, which cannot outlive the harness.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result};
use tokio::process::{Child, Command};

use super::clock;

pub struct Process {
    child: Child,
    pid: u32,
    has_fake_clock: bool,
}

impl Process {
    /// Call it on the main thread: the kernel kills the child when the thread that started it ends.
    pub fn start(mut command: Command, log: &Path, has_fake_clock: bool) -> Result<Process> {
        let log = File::options().create(true).append(true).open(log)?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0).kill_on_drop(true);
        // SAFETY: prctl is safe between fork and exec, and takes no pointer.
        unsafe {
            command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            });
        }
        let child = command.spawn().with_context(|| format!("cannot run {:?}", command.as_std().get_program()))?;
        Ok(Process { pid: child.id().context("a new child has an id")?, child, has_fake_clock })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Tells whether the process was there to get it.
    pub fn signal(&mut self, signal: libc::c_int) -> bool {
        // SAFETY: kill takes no pointer. A child that has not been waited for still owns its id.
        self.exit_status().is_none() && unsafe { libc::kill(self.pid as libc::pid_t, signal) } == 0
    }

    pub async fn wait(&mut self) -> Result<ExitStatus> {
        Ok(self.child.wait().await?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.has_fake_clock {
            clock::clean_up_after(self.pid);
        }
    }
}
