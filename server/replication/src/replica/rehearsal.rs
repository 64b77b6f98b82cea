//! How the leader assigns mutations: it takes a part through one itself, and logs the entry only if that succeeds.
//!
//! So every entry in the log can be carried out. A mutation that fails holds up no queue, and a kill needs to take
//! nothing back: the parts that were logged are changed on every replica, and the others on none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rafthouse_keeper::{Op, Tree};
use rafthouse_mergetree::{Failure, NewPart, Part, PartName};
use rafthouse_types::{Code, Error, Result};
use tokio::time::{Instant, sleep, sleep_until};

use super::leader::SELECTION_INTERVAL;
use super::outlook::Outlook;
use super::{Activation, Replica};
use crate::log::{Task, Work};
use crate::mutations::{self, Entry};
use crate::waiting::RETRY_DELAY;

const REHEARSALS_MAX: usize = 4;
/// How long a part is left alone after a mutation has failed on it.
const REST: Duration = Duration::from_secs(30);

/// What reading a damaged part fails with. So may a mutation's own expression, at the price of one needless fetch.
const DAMAGE: [Code; 6] = [
    Code::CHECKSUM_DOESNT_MATCH,
    Code::CORRUPTED_DATA,
    Code::CANNOT_DECOMPRESS,
    Code::CANNOT_READ_ALL_DATA,
    Code::TOO_LARGE_SIZE_COMPRESSED,
    Code::STD_EXCEPTION,
];

/// A result that waits for its entry's turn in the queue, until this is dropped.
struct Offer<'a>(&'a Replica, &'a PartName);

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        let unused = self.0.rehearsed.lock().remove(self.1);
        drop(unused);
    }
}

impl Replica {
    pub(super) async fn assign_mutations(&self, activation: &Activation) {
        let (watch, mut state) = (self.keeper().watch(&self.layout.table("mutations"), true), self.state.subscribe());
        // By the name of the result.
        let (mut claimed, mut resting) = (HashSet::new(), HashMap::<PartName, Instant>::new());
        let mut running = FuturesUnordered::new();
        loop {
            state.mark_unchanged();
            resting.retain(|_, until| *until > Instant::now());
            let is_free = |into: &PartName| !claimed.contains(into) && !resting.contains_key(into);
            let due = self.persist("assign mutations", || async { self.due(is_free, REHEARSALS_MAX - claimed.len()) });
            for (part, number, into) in due.await {
                claimed.insert(into.clone());
                running.push(async move { (self.rehearse(activation, part, number, &into).await, into) });
            }
            let rested = resting.values().min().copied();
            let news = async {
                sleep(SELECTION_INTERVAL / 5).await;
                tokio::select! {
                    () = watch.changed() => {}
                    _ = state.changed() => {}
                    () = sleep_until(rested.unwrap_or_else(Instant::now)), if rested.is_some() => {}
                }
            };
            tokio::select! {
                Some((rest, into)) = running.next() => {
                    claimed.remove(&into);
                    resting.extend(rest.map(|rest| (into, Instant::now() + rest)));
                }
                () = news => {}
            }
        }
    }

    /// Parts that await a mutation, each with its number and the name of the result.
    fn due(&self, is_wanted: impl Fn(&PartName) -> bool, most: usize) -> Result<Vec<(Arc<Part>, u64, PartName)>> {
        let tree = self.tree();
        if Entry::unfinished(&tree, &self.layout)?.is_empty() {
            return Ok(Vec::new());
        }
        let outlook = self.outlook(&tree)?;
        let due = outlook.parts.iter().filter_map(|part| {
            let (number, into) = outlook.next_mutation(&part.name).filter(|(_, into)| is_wanted(into))?;
            Some((part.present.clone()?, number, into))
        });
        Ok(due.take(most).collect())
    }

    /// Gives how long to leave the part alone, if it was not mutated.
    async fn rehearse(
        &self,
        activation: &Activation,
        part: Arc<Part>,
        number: u64,
        into: &PartName,
    ) -> Option<Duration> {
        let source = part.name().clone();
        let made = tokio::select! {
            made = self.mutate_or_mend(part, number, into) => made,
            () = self.killed(number) => return Some(RETRY_DELAY),
        };
        let (outcome, rest) = match made {
            Ok(result) => (self.log_mutation(activation, source, number, (into, result)).await, None),
            Err(cause) => (self.report_failure(activation, source, number, cause).await, Some(REST)),
        };
        outcome
            .inspect_err(|error| tracing::debug!(%error, "a mutation is assigned later"))
            .map_or(Some(RETRY_DELAY), |()| rest)
    }

    async fn mutate_or_mend(&self, part: Arc<Part>, number: u64, into: &PartName) -> Result<NewPart> {
        let name = part.name().clone();
        self.until_merges_run().await;
        match self.mutate_part(part, number, into.clone()).await {
            Err(cause) if DAMAGE.contains(&cause.code) && self.mend(&name, |_| true).await.is_ok() => {
                let copy = self.storage().covering(&name).filter(|copy| *copy.name() == name);
                self.mutate_part(copy.ok_or(cause)?, number, into.clone()).await
            }
            outcome => outcome,
        }
    }

    async fn killed(&self, number: u64) {
        let watch = self.keeper().watch(&mutations::path(&self.layout, number), false);
        while matches!(Entry::read(&self.tree(), &self.layout, number), Ok(Some(Entry { killed_at: None, .. }))) {
            watch.changed().await;
        }
    }

    /// Returns once the result is published, or has turned out not to be wanted.
    async fn log_mutation(
        &self,
        activation: &Activation,
        source: PartName,
        number: u64,
        (into, result): (&PartName, NewPart),
    ) -> Result<()> {
        self.rehearsed.lock().insert(into.clone(), result);
        let _offer = Offer(self, into);
        let choose = |outlook: &mut Outlook, _: &Tree| {
            if outlook.find(&source).is_none() || outlook.next_mutation(&source) != Some((number, into.clone())) {
                return Ok(Vec::new());
            }
            let entry = outlook.mutations.iter().find(|entry| entry.number == number);
            let had_failed = entry.and_then(|entry| entry.failure.as_ref()).is_some_and(|it| it.part == source);
            let forgiven = had_failed.then(|| Op::delete_if_present(mutations::failure_path(&self.layout, number)));
            let task = Task {
                sources: vec![source.clone()],
                into: into.clone(),
                time: outlook.now,
                work: Work::Mutate(number),
            };
            Ok(forgiven.into_iter().chain([self.logging(&task)]).collect())
        };
        let end = self.assign(activation, choose).await?.1;
        self.until(|state| state.has_applied(end) && state.tasks().all(|task| task.into != *into)).await;
        Ok(())
    }

    async fn report_failure(&self, activation: &Activation, part: PartName, number: u64, cause: Error) -> Result<()> {
        tracing::error!(%cause, replica = self.layout.own_path(), %part, "a mutation failed");
        let Some(entry) = Entry::read(&self.tree(), &self.layout, number)? else { return Ok(()) };
        // One failure is enough to show for as long as it lasts, and an idle table writes nothing.
        let lasts = |known: &Failure| self.storage().covering(&known.part).is_some_and(|it| *it.name() == known.part);
        if entry.failure.as_ref().is_some_and(lasts) {
            return Ok(());
        }
        let (path, time) = (mutations::failure_path(&self.layout, number), (self.cluster.now_ms() / 1000) as u32);
        let text = mutations::failure_text(&Failure { part, time, cause });
        activation.commit([Op::delete_if_present(&path), Op::create(path, text)]).await.map(drop)
    }
}
