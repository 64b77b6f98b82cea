//! A node's own ext4 file system on a loop device, which can fill up or lose power.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The image is sparse, so it takes only what is written.
const IMAGE_BYTES: u64 = 2 << 30;
const EXT4_IOC_SHUTDOWN: libc::Ioctl = 0x8004_587D_u32 as libc::Ioctl;
/// Stops the file system without writing data or journal.
const EXT4_GOING_FLAGS_NOLOGFLUSH: u32 = 2;

/// Gives this process and its children mounts of their own. The kernel then unmounts the disks and frees their loop
/// devices however the process ends. It must be called before any thread is started.
pub fn make_mounts_private() -> Result<()> {
    // SAFETY: unshare takes no pointer.
    let is_unshared = unsafe { libc::unshare(libc::CLONE_NEWNS) } == 0;
    ensure!(is_unshared, "it needs root, to mount file systems ({})", io::Error::last_os_error());
    run(Command::new("mount").args(["--make-rprivate", "/"]))?;
    ensure!(Path::new("/dev/loop-control").exists(), "it needs loop devices");
    run(Command::new("mkfs.ext4").arg("-V"))
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

pub struct Disk {
    image: PathBuf,
    mount: PathBuf,
}

impl Disk {
    /// Keeps its image beside `mount`, which must be an absolute path without links.
    pub fn create(mount: &Path) -> Result<Disk> {
        let (image, mount) = (mount.with_extension("img"), mount.to_owned());
        File::create_new(&image)?.set_len(IMAGE_BYTES)?;
        let options = ["-q", "-m", "0", "-E", "lazy_journal_init=1,nodiscard"];
        run(Command::new("mkfs.ext4").args(options).arg(&image))?;
        let disk = Disk { image, mount };
        disk.mount()?;
        Ok(disk)
    }

    /// The loop device is freed by the unmount. The journal is committed only by syncs.
    fn mount(&self) -> Result<()> {
        run(Command::new("mount").args(["-o", "loop,noinit_itable,commit=600"]).arg(&self.image).arg(&self.mount))
    }

    /// Lazily, since after an interrupt the killed nodes may not have exited yet.
    fn unmount(&self) -> Result<()> {
        self.open_own_mount()?;
        run(Command::new("umount").arg("--lazy").arg(&self.mount))
    }

    /// Fails unless the open directory is on a loop device that is backed by this disk's image.
    fn open_own_mount(&self) -> Result<File> {
        let directory = File::open(&self.mount)?;
        let device = directory.metadata()?.dev();
        let source = format!("/sys/dev/block/{}:{}/loop/backing_file", libc::major(device), libc::minor(device));
        let is_own = fs::read_to_string(source).is_ok_and(|image| Path::new(image.trim_end()) == self.image);
        ensure!(is_own, "{} is not a mount of {}", self.mount.display(), self.image.display());
        Ok(directory)
    }

    /// Drops every write that was not synced. Nothing may have a file open on the disk.
    /// Tells whether a write made for the purpose was indeed lost.
    pub fn cut_power(&self) -> Result<bool> {
        let (directory, witness) = (self.open_own_mount()?, self.mount.join("unsynced"));
        fs::write(&witness, "unsynced")?;
        // SAFETY: the request reads one u32, which outlives the call.
        let result = unsafe { libc::ioctl(directory.as_raw_fd(), EXT4_IOC_SHUTDOWN, &EXT4_GOING_FLAGS_NOLOGFLUSH) };
        ensure!(result == 0, "cannot shut down {}: {}", self.mount.display(), io::Error::last_os_error());
        drop(directory);
        // A stopped file system answers no more questions about itself, and it was checked just above.
        run(Command::new("umount").arg(&self.mount))?;
        self.mount()?;
        Ok(fs::read(&witness).unwrap_or_default().is_empty())
    }

    /// Takes all free space. Tells whether there is none left.
    pub fn fill(&self) -> Result<bool> {
        self.open_own_mount()?;
        let ballast = File::options().create(true).append(true).open(self.ballast())?;
        let (mut step, mut size) = (IMAGE_BYTES as i64, 0);
        while step >= 1024 {
            // SAFETY: fallocate takes no pointer.
            if unsafe { libc::fallocate(ballast.as_raw_fd(), 0, size, step) } == 0 {
                size += step;
            } else {
                step /= 2;
            }
        }
        Ok(io::Error::last_os_error().kind() == io::ErrorKind::StorageFull)
    }

    pub fn free(&self) -> Result<()> {
        fs::remove_file(self.ballast())?;
        // Freed blocks can be used again once the journal is committed.
        Ok(self.open_own_mount()?.sync_all()?)
    }

    fn ballast(&self) -> PathBuf {
        self.mount.join("ballast")
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        if let Err(error) = self.unmount() {
            eprintln!("{error:#}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_is_not_the_disks_own_mount_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk { image: folder.path().join("n1.img"), mount: folder.path().into() };
        assert!(disk.open_own_mount().unwrap_err().to_string().contains("is not a mount of"));
    }
}
