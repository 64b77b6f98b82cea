//! Where a simulation takes over what is not passed in: disks, blocking work, the wall clock and random bytes.
//!
//! This module and every call of it exist only under `--cfg simulation`. See `docs/simulation.md`.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

pub trait World {
    /// Hands to `write` as much of `bytes` as the disk takes.
    fn write(&self, bytes: &[u8], write: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()>;
    fn sync_file(&self, file: &File) -> io::Result<()>;
    fn sync_dir(&self, path: &Path) -> io::Result<()>;
    /// How long blocking work waits for its thread, or its result for the caller.
    fn delay(&self) -> Duration;
    fn now_ms(&self) -> i64;
    fn fill(&self, bytes: &mut [u8]);
}

thread_local! {
    static WORLD: RefCell<Option<Rc<dyn World>>> = const { RefCell::new(None) };
}

/// The rest of this thread's life takes place in `world`.
pub fn enter(world: Rc<dyn World>) {
    WORLD.set(Some(world));
}

/// Panics on any other thread, whose work the simulation could neither see nor repeat.
pub fn world() -> Rc<dyn World> {
    WORLD.with_borrow(Clone::clone).expect("this thread is outside the simulation")
}

/// Stands in for a thread of the blocking pool.
pub async fn blocking<T>(work: impl FnOnce() -> T) -> T {
    let (before, after) = (world().delay(), world().delay());
    tokio::time::sleep(before).await;
    let value = work();
    tokio::time::sleep(after).await;
    value
}
