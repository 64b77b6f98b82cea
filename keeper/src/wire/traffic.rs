//! Counts of requests and replies, for the four-letter words.

use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    pub received: u64,
    pub events: u64,
    answered: u64,
    total: Duration,
    least: Option<Duration>,
    most: Duration,
}

impl Traffic {
    /// The latency is the time from reading a request to queueing its reply.
    pub fn note_reply(&mut self, latency: Duration) {
        self.answered += 1;
        self.total += latency;
        self.least = Some(self.least.map_or(latency, |least| least.min(latency)));
        self.most = self.most.max(latency);
    }

    pub fn sent(&self) -> u64 {
        self.answered + self.events
    }

    /// The least, the mean and the most, in milliseconds.
    pub fn latency(&self) -> (u128, f64, u128) {
        let mean = self.total.as_secs_f64() * 1000.0 / self.answered.max(1) as f64;
        (self.least.unwrap_or_default().as_millis(), mean, self.most.as_millis())
    }
}
