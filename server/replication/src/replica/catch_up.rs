//! Fetches commits that were never staged here.
//!
//! A peer may have merged the missing part with later ones. Showing that result would show those later commits in
//! part, so it is published only together with every commit that precedes its task in the log. Likewise a part
//! that is dropped later is never fetched, and the commits up to that drop are applied at once.

use std::collections::HashMap;

use futures::StreamExt;
use rafthouse_mergetree::PartName;
use rafthouse_types::{Result, error};

use super::Replica;
use super::donors::{cover_in, nobody_has};
use super::follower::Pass;
use crate::log::{self, Commit, Removals, Step};
use crate::transport::Donor;
use crate::waiting::keeper_error;

/// Fetched parts wait, the small ones in memory, until all are published. A plan stops near this many if it can.
const FETCHES_PER_PLAN: usize = 32;

/// How many steps can be applied, and what must be fetched for that.
#[derive(Debug, Default, PartialEq, Eq)]
struct Plan {
    steps: usize,
    fetches: Vec<PartName>,
}

/// `offers` has the active parts of each donor, in order.
fn plan<'a>(steps: &'a [Step], missing: impl Fn(&'a Commit) -> Vec<&'a PartName>, offers: &[&[PartName]]) -> Plan {
    let made_at: HashMap<_, _> = steps.iter().enumerate().filter_map(|(at, it)| Some((&it.task()?.into, at))).collect();
    let removals = Removals::of(steps);
    let (mut chosen, mut last_needed, mut whole) = (Vec::<&PartName>::new(), 0, (0, 0));
    'steps: for (at, step) in steps.iter().enumerate() {
        for name in step.commit().map(&missing).unwrap_or_default() {
            if let Some(removed_at) = removals.step_of(name) {
                last_needed = last_needed.max(removed_at);
                continue;
            }
            if chosen.iter().any(|cover| cover.covers(name)) {
                continue;
            }
            let origin = |cover: &PartName| if cover == name { Some(at) } else { made_at.get(cover).copied() };
            let covers = offers.iter().filter_map(|parts| cover_in(parts, name));
            // The earliest is one that some donor has together with all that it drags in.
            let Some((origin, cover)) = covers.filter_map(|cover| Some((origin(cover)?, cover))).min() else {
                break 'steps;
            };
            chosen.push(cover);
            last_needed = last_needed.max(origin);
        }
        if at >= last_needed {
            whole = (at + 1, chosen.len());
            if chosen.len() >= FETCHES_PER_PLAN {
                break;
            }
        }
    }
    let chosen = &chosen[..whole.1];
    // A choice can be covered only by a later one.
    let is_needed = |&(at, part): &(usize, &&PartName)| !chosen[at + 1..].iter().any(|later| later.covers(part));
    Plan {
        steps: whole.0,
        fetches: chosen.iter().enumerate().filter(is_needed).map(|(_, &part)| part.clone()).collect(),
    }
}

impl Replica {
    pub(super) async fn catch_up(&self) -> Result<Pass> {
        let (mut answers, mut donors) = (self.donors()?, Vec::<Donor>::new());
        // The first plan has no donor, which is enough for parts that have been dropped.
        loop {
            // The donor may be ahead of the local tree.
            self.keeper().sync().await.map_err(keeper_error)?;
            let Some(steps) = log::read(&self.tree(), &self.layout, self.applied()..u64::MAX)? else {
                return Ok(Pass::Trimmed);
            };
            let offers: Vec<_> = donors.iter().map(|donor| &donor.parts[..]).collect();
            let plan = plan(&steps, |commit| self.missing(commit), &offers);
            if plan.steps > 0 {
                let mut fetched = Vec::new();
                for name in plan.fetches {
                    let part = self.fetch(&mut donors, &name).await?;
                    fetched.push((name, part));
                }
                tracing::debug!(parts = fetched.len(), "fetched missing commits");
                self.apply(&steps[..plan.steps], fetched).await?;
                return Ok(Pass::Advanced);
            }
            let Some(donor) = answers.next().await else { break };
            donors.push(donor);
        }
        let Some(steps) = log::read(&self.tree(), &self.layout, self.applied()..self.applied() + 1)? else {
            return Ok(Pass::Trimmed);
        };
        let part = steps.first().and_then(Step::commit).and_then(|commit| commit.parts.first());
        Err(part.map_or_else(|| error!(NO_REPLICA_HAS_PART, "No replica is up"), nobody_has))
    }
}

#[cfg(test)]
mod tests {
    use rafthouse_mergetree::StageId;

    use super::*;
    use crate::log::{Action, Removal, Task, Work};

    fn names(text: &str) -> Vec<PartName> {
        text.split_whitespace().map(|name| name.parse().unwrap()).collect()
    }

    /// Steps are separated by commas. One that names a part above level 0 is its merge, and one that starts with `-` a drop.
    fn planned(log: &str, held: &str, offers: &[&str]) -> (usize, Vec<PartName>) {
        let step = |(text, index): (&str, u64)| {
            let action = match &names(&text.replace('-', ""))[..] {
                [range] if text.contains('-') => Action::Commit(Commit {
                    removals: vec![Removal { range: range.clone(), detaches: false }],
                    ..Commit::default()
                }),
                [into] if into.level > 0 => Action::Task(Task {
                    sources: Vec::new(),
                    into: into.clone(),
                    time: 0,
                    work: Work::Merge(Default::default()),
                }),
                parts => {
                    Action::Commit(Commit { stage: Some(StageId(0)), parts: parts.to_vec(), removals: Vec::new() })
                }
            };
            Step { indexes: index..index + 1, action }
        };
        let (steps, held): (Vec<_>, _) = (log.split(',').zip(0..).map(step).collect(), names(held));
        let offers: Vec<_> = offers.iter().map(|offer| names(offer)).collect();
        let offers: Vec<_> = offers.iter().map(Vec::as_slice).collect();
        let plan = plan(&steps, |commit| commit.parts.iter().filter(|part| !held.contains(part)).collect(), &offers);
        (plan.steps, plan.fetches)
    }

    const LOG: &str = "a_0_0_0, a_1_1_0 b_0_0_0, a_0_1_1, a_2_2_0";

    #[test]
    fn a_merged_part_is_shown_only_with_every_commit_before_its_merge() {
        assert_eq!(planned(LOG, "", &["a_0_1_1 b_0_0_0"]), (3, names("a_0_1_1 b_0_0_0")));
        assert_eq!(planned(LOG, "b_0_0_0 a_2_2_0", &["a_0_1_1"]), (4, names("a_0_1_1")));
        assert_eq!(planned(LOG, "", &["a_0_1_1"]), (0, names("")));
    }

    #[test]
    fn a_part_that_is_dropped_later_is_skipped_together_with_all_up_to_the_drop() {
        let log = "a_0_0_0, b_0_0_0, -a_0_1_9, a_2_2_0";
        assert_eq!(planned(log, "", &["a_0_0_0 b_0_0_0"]), (3, names("b_0_0_0")));
        assert_eq!(planned(log, "b_0_0_0", &[]), (3, names("")));
        assert_eq!(planned(log, "", &["a_0_0_0"]), (0, names("")));
    }

    #[test]
    fn donors_that_each_lack_something_add_up() {
        assert_eq!(planned(LOG, "", &["a_0_0_0"]), (1, names("a_0_0_0")));
        assert_eq!(planned(LOG, "", &["a_0_0_0 b_0_0_0", "a_0_1_1"]), (3, names("a_0_1_1 b_0_0_0")));
    }

    #[test]
    fn a_part_whose_merge_is_not_in_the_log_yet_is_not_taken() {
        assert_eq!(planned(LOG, "", &["a_0_2_2 b_0_0_0"]), (0, names("")));
    }
}
