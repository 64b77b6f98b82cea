//! Seeds what libraries draw from the system: openraft's election timeouts and the keys of std's hash maps.
//!
//! Both ask libc's `getrandom`, once for each thread. A binary that defines the symbol takes its place.

use std::cell::Cell;
use std::ffi::{c_uint, c_void};

thread_local! {
    static SEED: Cell<Option<u64>> = const { Cell::new(None) };
}

pub fn seed_this_thread(seed: u64) {
    SEED.set(Some(seed));
}

/// Every call gives the same bytes, so what only a process's first run asks for shifts nothing.
///
/// # Safety
/// `buffer` must have room for `size` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut c_void, size: usize, flags: c_uint) -> isize {
    let Some(seed) = SEED.get() else {
        // SAFETY: the caller's arguments, for the system call that libc would make.
        return unsafe { libc::syscall(libc::SYS_getrandom, buffer, size, flags) } as isize;
    };
    let mut rng = fastrand::Rng::with_seed(seed);
    for offset in 0..size {
        // SAFETY: inside the caller's buffer.
        unsafe { buffer.cast::<u8>().add(offset).write(rng.u8(..)) };
    }
    size as isize
}
