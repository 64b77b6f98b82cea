//! What the leader removes from the keeper: old log entries and old block ids.

use std::collections::VecDeque;
use std::time::Duration;

use rafthouse_keeper::{Op, Tree, Zxid};
use rafthouse_mergetree::Settings;
use rafthouse_types::Result;
use tokio::time::Instant;

use crate::layout::Layout;
use crate::log;
use crate::record::sequence_number;
use crate::roster::{Registration, Roster, withdrawal};

/// So that a replica which refills finds the log where its checkpoint left off.
const ENTRIES_KEPT: u64 = if cfg!(simulation) { 5 } else { 1_000 };

/// A replica this far behind is marked lost, and no longer holds back trimming.
const LAG_MAX: u64 = if cfg!(simulation) { 30 } else { 100_000 };

/// A client's retry must find its id, however many inserts came between.
const BLOCK_AGE_MIN: Duration = Duration::from_secs(300);

/// Keeps one transaction from holding up the keeper.
pub const DELETIONS_MAX: usize = 4_000;

/// The index below which the log is not needed, and the replicas to mark lost first.
fn log_cut(roster: &Roster, end: u64) -> (u64, Vec<&Registration>) {
    let healthy = || roster.replicas.iter().filter(|replica| !replica.is_lost);
    let furthest = healthy().map(|replica| replica.log_pointer).max().unwrap_or_default();
    let (lagging, kept): (Vec<_>, Vec<_>) = healthy().partition(|replica| replica.log_pointer + LAG_MAX < furthest);
    let needed = kept.iter().map(|replica| replica.log_pointer).min().unwrap_or_default();
    (needed.min(end.saturating_sub(ENTRIES_KEPT)), lagging)
}

pub fn trim_log(tree: &Tree, layout: &Layout) -> Result<Vec<Op>> {
    let roster = Roster::read(tree, layout)?;
    let (cut, lagging) = log_cut(&roster, log::end(tree, layout)?);
    let mut ops = Vec::new();
    for Registration { name, host, epoch, .. } in lagging {
        tracing::warn!(replica = layout.replica_path(name), "marking a replica as lost, since it is far behind");
        ops.push(Op::set_if_version(layout.of(name, "host"), host.to_text(), *epoch));
        ops.push(Op::set(layout.of(name, "is_lost"), "1"));
        ops.extend(withdrawal(tree, layout, name));
    }
    let first = tree.children(&layout.table("log")).find_map(sequence_number).unwrap_or(cut);
    ops.extend((first..cut).take(DELETIONS_MAX).map(|index| Op::delete_if_present(layout.log_entry(index))));
    Ok(ops)
}

/// The positions in `ages`, which is ordered from young to old, from which on block ids have expired.
fn first_expired(ages: &[Duration], settings: &Settings) -> usize {
    let younger_than = |limit: Duration| ages.partition_point(|age| *age < limit);
    let window = usize::try_from(settings.replicated_deduplication_window).unwrap_or(usize::MAX);
    let by_time = younger_than(Duration::from_secs(settings.replicated_deduplication_window_seconds));
    by_time.min(window)
}

/// When the leader saw which commit as the latest. Its monotonic clock proves an age, as no znode's time can.
#[derive(Default)]
pub struct Sightings {
    young: VecDeque<(Instant, Zxid)>,
    old: Zxid,
}

impl Sightings {
    /// Gives the zxid up to which commits are older than [`BLOCK_AGE_MIN`].
    pub fn advance(&mut self, now: Instant, latest: Zxid) -> Zxid {
        self.young.push_back((now, latest));
        while let Some((_, zxid)) = self.young.pop_front_if(|(seen, _)| now - *seen >= BLOCK_AGE_MIN) {
            self.old = zxid;
        }
        self.old
    }
}

/// Ages are counted back from the latest commit, plus the `idle` time that the caller has seen pass since. Whatever
/// the clocks did, an id stays unless its zxid is at most `old`.
pub fn trim_blocks(tree: &Tree, layout: &Layout, settings: &Settings, idle: Duration, old: Zxid) -> Vec<Op> {
    let (path, latest) = (layout.table("blocks"), tree.stat(&layout.table("quorum/status")).unwrap_or_default().mtime);
    let age = |created: i64| idle + Duration::from_millis(latest.saturating_sub(created).max(0) as u64);
    let mut blocks: Vec<_> = tree
        .children_from(&path, "")
        .map(|(name, _, stat)| (age(stat.mtime), stat.mzxid, name, stat.version))
        .collect();
    blocks.sort_unstable();
    let ages: Vec<_> = blocks.iter().map(|(age, ..)| *age).collect();
    let expired = blocks[first_expired(&ages, settings)..].iter().filter(|(_, zxid, ..)| *zxid <= old);
    // A repeat after a drop renews an id.
    expired.map(|(.., name, version)| Op::delete_if_version(format!("{path}/{name}"), *version)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::roster::tests::roster;

    fn cut(nodes: &str, pointers: [u64; 3], end: u64) -> (u64, Vec<String>) {
        let mut roster = roster(nodes);
        roster.replicas.iter_mut().zip(pointers).for_each(|(replica, pointer)| replica.log_pointer = pointer);
        let (cut, lagging) = log_cut(&roster, end);
        (cut, lagging.iter().map(|replica| replica.name.clone()).collect())
    }

    #[test]
    fn the_log_is_kept_for_every_replica_that_is_not_lost() {
        assert_eq!(cut("abc", [5_000, 5_000, 5_000], 5_000), (4_000, vec![]));
        assert_eq!(cut("abc", [5_000, 70, 5_000], 5_000), (70, vec![]));
        assert_eq!(cut("aBc", [5_000, 70, 3_000], 5_000), (3_000, vec![]));
        assert_eq!(cut("ABC", [5_000, 70, 3_000], 5_000), (0, vec![]));
    }

    #[test]
    fn a_replica_far_behind_is_marked_lost_but_never_the_last() {
        assert_eq!(cut("abc", [200_000, 70, 150_000], 200_000), (150_000, vec!["r1".into()]));
        assert_eq!(cut("abc", [70, 70, 70], 900_000), (70, vec![]));
    }

    #[test]
    fn a_block_id_lasts_five_minutes_at_least() {
        let (start, mut sightings) = (Instant::now(), Sightings::default());
        let seen = [(0, 10), (30, 20), (299, 30), (300, 40), (329, 50), (900, 60)];
        let old = seen.map(|(seconds, zxid)| sightings.advance(start + Duration::from_secs(seconds), zxid));
        assert_eq!(old, [0, 0, 0, 10, 10, 50]);
    }

    #[test]
    fn a_block_id_expires_by_the_narrower_window() {
        let ages = [1, 299, 301, 302, 3_601].map(Duration::from_secs);
        for (window, seconds, first) in
            [(10_000, 3_600, 4), (3, 3_600, 3), (1, 3_600, 1), (10_000, 1, 0), (9, 9_999, 5)]
        {
            let settings = Settings {
                replicated_deduplication_window: window,
                replicated_deduplication_window_seconds: seconds,
                ..Settings::default()
            };
            assert_eq!(first_expired(&ages, &settings), first, "{window} {seconds}");
        }
    }
}
