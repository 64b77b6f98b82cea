//! Chooses the merges that let rows expire, from the parts' recorded times alone.
//!
//! Parts with nothing left in them go at once. Others are rewritten in *rounds*: a round takes every part of a
//! partition that is due when it starts, and the next comes no sooner than `merge_with_ttl_timeout` later.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use super::{Effect, NEVER};
use crate::part::Content;
use crate::{MergeCandidate, Part, Schema};

/// The wall clock may be set meanwhile.
const WAIT_MAX: Duration = Duration::from_secs(3600);
/// [`Deadline::whole`] of a part without rows.
const ROWLESS: i64 = i64::MIN;

/// When a part's rows expire, in Unix seconds. By default they never do.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// From then on it is worth rewriting.
    pub(crate) first: i64,
    /// From then on it has no row left.
    pub(crate) whole: i64,
}

impl Default for Deadline {
    fn default() -> Self {
        Self { first: NEVER, whole: NEVER }
    }
}

impl Content {
    pub fn deadline(&self, schema: &Schema) -> Deadline {
        let mut deadline = Deadline::default();
        if self.layout.rows() == 0 {
            return Deadline { whole: ROWLESS, ..deadline };
        }
        for (rule, bounds) in self.ttl_bounds(schema) {
            let Some(bounds) = bounds else { continue };
            let all_due = bounds.all_due().unwrap_or(NEVER);
            let (first, whole) = match (&rule.effect, schema.settings().ttl_only_drop_parts) {
                (Effect::Move(_), _) => continue,
                (Effect::Delete(_), false) if !rule.reads_folds(schema) => (bounds.min, all_due),
                (Effect::Delete(_), true) if !rule.reads_folds(schema) => (NEVER, all_due),
                (_, false) => (bounds.min, NEVER),
                (_, true) => (all_due, NEVER),
            };
            deadline = Deadline { first: deadline.first.min(first), whole: deadline.whole.min(whole) };
        }
        deadline
    }
}

impl Part {
    /// `schema` is the table's latest.
    pub fn deadline(&self, schema: &Schema) -> Deadline {
        self.content.deadline(schema)
    }

    /// The least and greatest time of the table's rule that deletes without a condition, if any row has one.
    pub(crate) fn delete_times(&self) -> Option<[i64; 2]> {
        let mut all = self.content.ttl_bounds(&self.content.home.schema).into_iter();
        let bounds = all.find(|(rule, _)| matches!(rule.effect, Effect::Delete(None)))?.1?;
        (bounds.min != NEVER).then_some([bounds.min, bounds.max])
    }
}

#[derive(Debug, PartialEq)]
pub enum TtlChoice {
    /// A range of the candidates.
    Merge(Range<usize>),
    /// How long nothing is due while the parts stay as they are. `None` is for ever.
    Wait(Option<Duration>),
}

impl TtlChoice {
    pub(crate) fn delay(time: i64, now: i64) -> Duration {
        Duration::from_secs(time.abs_diff(now)).min(WAIT_MAX)
    }
}

/// When the latest round of each partition started.
#[derive(Default)]
pub struct Rounds(HashMap<String, i64>);

impl Rounds {
    /// `parts` are in name order, and each has its entry in `deadlines`.
    pub fn select(&mut self, schema: &Schema, parts: &[MergeCandidate], deadlines: &[Deadline], now: i64) -> TtlChoice {
        let timeout = i64::try_from(schema.settings().merge_with_ttl_timeout).unwrap_or(NEVER);
        self.0.retain(|_, start| (*start..start.saturating_add(timeout)).contains(&now));
        let (mut offset, mut next) = (0, NEVER);
        for parts in parts.chunk_by(|a, b| a.name.partition_id == b.name.partition_id) {
            let (id, deadlines) = (&parts[0].name.partition_id, &deadlines[offset..][..parts.len()]);
            let round = self.0.get(id).copied();
            let is_due = |at: usize| match round {
                Some(start) => deadlines[at].first <= start && now - parts[at].age.as_secs() as i64 <= start,
                None => deadlines[at].first <= now,
            };
            let chosen = droppable(schema, parts, deadlines, now).or_else(|| {
                let run = rewritable(schema, parts, is_due)?;
                self.0.entry(id.clone()).or_insert(now);
                Some(run)
            });
            if let Some(run) = chosen {
                return TtlChoice::Merge(offset + run.start..offset + run.end);
            }
            let next_round = round.map_or(now, |start| start.saturating_add(timeout));
            let times = deadlines.iter().flat_map(|deadline| [deadline.whole, deadline.first.max(next_round)]);
            next = times.filter(|&time| time > now).fold(next, i64::min);
            offset += parts.len();
        }
        TtlChoice::Wait((next != NEVER).then(|| TtlChoice::delay(next, now)))
    }
}

/// Neighbours with no row left.
fn droppable(schema: &Schema, parts: &[MergeCandidate], deadlines: &[Deadline], now: i64) -> Option<Range<usize>> {
    let is_gone = |at: &usize| !parts[*at].busy && deadlines[*at].whole <= now;
    // Parts without rows are no reason for a merge, or there would be no end of merges.
    let first = (0..parts.len()).find(|at| is_gone(at) && deadlines[*at].whole != ROWLESS)?;
    let start = first - (0..first).rev().take_while(is_gone).count();
    let count = (first..parts.len()).take(schema.settings().max_parts_to_merge_at_once).take_while(is_gone).count();
    (start == 0 || !schema.expires_in_order()).then_some(start..first + count)
}

/// Neighbours that are due, or with the older parts of their partition if the engine needs those.
fn rewritable(schema: &Schema, parts: &[MergeCandidate], is_due: impl Fn(usize) -> bool) -> Option<Range<usize>> {
    let first = (0..parts.len()).find(|&at| !parts[at].busy && is_due(at))?;
    let (settings, is_in_order) = (schema.settings(), schema.expires_in_order());
    let (start, mut bytes) = (if is_in_order { 0 } else { first }, 0_u64);
    let run = (start..parts.len()).take(settings.max_parts_to_merge_at_once).take_while(|&at| {
        bytes = bytes.saturating_add(parts[at].bytes);
        let fits = at == start || bytes <= settings.max_bytes_to_merge_at_max_space_in_pool;
        fits && !parts[at].busy && (is_in_order || is_due(at))
    });
    run.filter(|&at| is_due(at)).last().map(|last| start..last + 1)
}
