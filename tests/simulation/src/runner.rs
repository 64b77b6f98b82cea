//! Runs seeds side by side, each on a new thread, so that none inherits another's thread-local state.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::Range;
use std::thread;

use parking_lot::Mutex;

use crate::story::{self, Run};

/// `SEEDS=7` or `SEEDS=0..2000`.
pub fn seeds_asked_for() -> Option<Range<u64>> {
    let text = std::env::var("SEEDS").ok()?;
    let number =
        |digits: &str| digits.parse().unwrap_or_else(|_| panic!("SEEDS is {text:?}, and not like 7 or 0..2000"));
    let seeds = text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(a, b)| number(a)..number(b));
    assert!(!seeds.is_empty(), "SEEDS={text} has no seed");
    Some(seeds)
}

/// In the order of the seeds. Panics at the end if any has failed.
pub fn run_all(seeds: Range<u64>) -> Vec<Run> {
    let (waiting, outcomes) = (Mutex::new(seeds), Mutex::new(BTreeMap::new()));
    let next = || waiting.lock().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let outcome = on_new_thread(format!("seed {seed}"), || story::run(seed));
                    if outcome.is_none() {
                        eprintln!("Seed {seed} failed. Replay it with: SEEDS={seed} LOG=debug ./x simulate promises");
                    }
                    outcomes.lock().insert(seed, outcome);
                }
            });
        }
    });
    let outcomes = outcomes.into_inner();
    let failed: Vec<_> = outcomes.iter().filter(|(_, outcome)| outcome.is_none()).map(|(seed, _)| seed).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    outcomes.into_values().flatten().collect()
}

/// `None` if the run panics.
pub fn on_new_thread(name: String, run: impl FnOnce() -> Run + Send) -> Option<Run> {
    allow_many_open_files();
    let thread = thread::Builder::new().name(name).stack_size(16 << 20);
    thread::scope(|scope| thread.spawn_scoped(scope, run).unwrap().join().ok())
}

/// In how many runs each thing happened.
pub fn tally(runs: &[Run]) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    runs.iter().flat_map(|run| &run.reached).for_each(|what| *counts.entry(what.as_str()).or_default() += 1);
    counts
}

/// A simulated disk keeps every synced file open.
fn allow_many_open_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a live `rlimit`.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit), 0);
        limit.rlim_cur = limit.rlim_max;
        assert_eq!(libc::setrlimit(libc::RLIMIT_NOFILE, &limit), 0);
    }
}
