//! The real keeper, replication and storage code, several nodes in one thread, under faults that a seed chooses.
//!
//! Run it with `./x simulate`. In any other build this crate is empty. See `docs/simulation.md`.

#![cfg(all(test, simulation))]

mod cases;
mod changes;
mod clients;
mod cluster;
mod disk;
mod entropy;
mod events;
mod faults;
mod history;
mod keeper_disk;
mod machine;
mod network;
mod runner;
mod scripts;
mod story;
mod table;
mod world;

use std::ops::Range;

use self::runner::{run_all, seeds_asked_for};

/// Enough to reach the rarest case several times.
const USUAL_SEEDS: Range<u64> = 0..200;

#[test]
fn the_cluster_keeps_its_promises() {
    let seeds = seeds_asked_for().unwrap_or(USUAL_SEEDS);
    let runs = run_all(seeds.clone());
    let reached = runner::tally(&runs);
    println!("{}", cases::report(&reached));
    if seeds.count() >= USUAL_SEEDS.count() {
        assert_eq!(cases::missed(&reached), [""; 0], "no seed reached these cases");
    }
}

#[test]
fn one_seed_gives_one_trace() {
    let seeds = seeds_asked_for().unwrap_or(USUAL_SEEDS);
    let seeds = seeds.start..seeds.end.min(seeds.start + 6);
    let [first, second] = [(); 2].map(|()| Vec::from_iter(run_all(seeds.clone()).iter().map(|run| run.trace)));
    assert_eq!(first, second, "the traces of the seeds {seeds:?}");
    assert!(first.windows(2).all(|pair| pair[0] != pair[1]), "the trace does not depend on the seed");
}
