//! Wall-clock time, passed in so that a simulation can replace it.
//!
//! Timeouts never use it: they run on `tokio::time`, which is monotonic.

pub trait Clock: Send + Sync + 'static {
    /// Milliseconds since the Unix epoch. May jump either way.
    fn now_ms(&self) -> i64;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now_ms(&self) -> i64 {
        cfg_select! {
            simulation => crate::simulation::world().now_ms(),
            _ => std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64),
        }
    }
}
