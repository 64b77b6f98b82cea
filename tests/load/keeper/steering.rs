//! The span of a run that counts, set by a timer or by the program that started this one.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result};

#[derive(Default)]
pub struct Span {
    start: OnceLock<Instant>,
    end: OnceLock<()>,
}

impl Span {
    pub fn timed(duration: Duration) -> Arc<Span> {
        Span::ending_after(Span { start: Instant::now().into(), ..Span::default() }, move |_| thread::sleep(duration))
    }

    /// Prints a line to say that the load is on. Starts at the first line of standard input, and ends at its end.
    pub fn steered() -> Arc<Span> {
        println!("running");
        Span::ending_after(Span::default(), |span| {
            for _ in io::stdin().lines().map_while(Result::ok) {
                span.start.get_or_init(Instant::now);
            }
        })
    }

    fn ending_after(span: Span, wait: impl FnOnce(&Span) + Send + 'static) -> Arc<Span> {
        let span = Arc::new(span);
        let shared = span.clone();
        thread::spawn(move || {
            wait(&shared);
            shared.end.get_or_init(|| ());
        });
        span
    }

    pub fn has_started(&self) -> bool {
        self.start.get().is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.end.get().is_some()
    }

    pub fn elapsed(&self) -> Result<Duration> {
        self.start.get().map(Instant::elapsed).context("standard input ended without a line")
    }
}
