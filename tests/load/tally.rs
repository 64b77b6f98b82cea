//! What a run's requests came to.

use std::time::Duration;

use serde_json::{Value, json};

#[derive(Default)]
pub struct Tally {
    /// One for each request that succeeded.
    latencies: Vec<Duration>,
    refused: u64,
    first_refusal: Option<String>,
}

impl Tally {
    pub fn succeed(&mut self, latency: Duration) {
        self.latencies.push(latency);
    }

    pub fn refuse(&mut self, reason: String) {
        self.refused += 1;
        self.first_refusal.get_or_insert(reason);
    }

    pub fn succeeded(&self) -> u64 {
        self.latencies.len() as u64
    }

    pub fn merge(mut self, other: Tally) -> Tally {
        self.latencies.extend(other.latencies);
        self.refused += other.refused;
        self.first_refusal = self.first_refusal.or(other.first_refusal);
        self
    }

    pub fn report(mut self, elapsed: Duration) -> Value {
        self.latencies.sort_unstable();
        let percentile_ms =
            |percent: usize| self.latencies.get(self.latencies.len() * percent / 100).map(|at| at.as_secs_f64() * 1e3);
        json!({
            "succeeded": self.succeeded(),
            "refused": self.refused,
            "first_refusal": self.first_refusal,
            "seconds": elapsed.as_secs_f64(),
            "p50_ms": percentile_ms(50),
            "p99_ms": percentile_ms(99),
            "max_ms": self.latencies.last().map(|longest| longest.as_secs_f64() * 1e3),
        })
    }
}
