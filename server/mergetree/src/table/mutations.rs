//! How an unreplicated table takes its parts through its mutations: one part and one mutation at a time, in order.
//!
//! The work claims its part as a merge does. The pool's threads do it, and so does a statement that waits for it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rafthouse_types::{Code, Error, Result, bail};

use super::history::{Failure, Work, now_seconds};
use super::local::{Claim, State};
use super::{Source, Table};
use crate::log::{Alteration, Edit, Numbered};
use crate::mutation::Step;
use crate::part::Home;
use crate::{Cancelled, Command, Mutation, NewPart, Part, PartName};

/// How often a wait asks whether it is still wanted.
pub(super) const PATIENCE: Duration = Duration::from_millis(50);

pub struct MutationStatus {
    pub number: u64,
    pub commands: Vec<Command>,
    /// Unix seconds.
    pub created: u32,
    /// Empty once it is done.
    pub parts_to_do: Vec<PartName>,
    pub failure: Option<Failure>,
}

/// A part, claimed for its next mutation.
pub(super) struct Task<'a> {
    pub claim: Claim<'a>,
    number: u64,
    commands: Vec<Command>,
    work: Arc<Work>,
}

impl Table {
    /// Durably starts a mutation of the rows that the table has now, and returns its number.
    pub fn mutate(&self, mutation: Mutation) -> Result<u64> {
        self.ensure_intact()?;
        let work = Work::new(&self.home, &mutation);
        work.actions.as_ref().map_err(Clone::clone)?.iter().try_for_each(|action| action.check(self.schema()))?;
        let mut journal = self.journal.lock();
        self.check_latest()?;
        let record = Numbered { number: journal.next_block, revision: self.schema().revision().number, mutation };
        let edit = Edit::Alter(Alteration { mutations: vec![record.clone()], ..Alteration::default() });
        journal.append(|appender| appender.edit(&edit))?;
        let (number, ticket) = (record.number, journal.written);
        journal.next_block += 1;
        self.note_mutation(number, work.actions.as_deref().unwrap_or_default());
        self.parts.lock().history.add(record, work);
        self.wait_until_durable(&mut journal, ticket)?;
        drop(journal);
        self.merges.look_after(Duration::ZERO);
        Ok(number)
    }

    /// Returns once a mutation is done, durably. It fails if that one is killed, or if it or an earlier one fails.
    pub fn await_mutation(&self, number: u64, cancelled: Cancelled) -> Result<()> {
        self.finish_mutations(number, cancelled)?;
        if self.parts.lock().history.killed.contains(&number) {
            bail!(UNFINISHED, "Mutation {number} was killed");
        }
        self.expire_after(number, cancelled);
        self.sync()
    }

    /// Lends a hand until no part awaits a mutation up to `last`.
    pub fn finish_mutations(&self, last: u64, cancelled: Cancelled) -> Result<()> {
        loop {
            let mut state = self.merges.state.lock();
            let Some(first) = self.parts.lock().first_unfinished().filter(|&first| first <= last) else {
                return Ok(());
            };
            if self.merges.is_stopped() || cancelled() {
                bail!(ABORTED, "The wait for mutation {first} was given up");
            }
            self.ensure_intact()?;
            let Some(task) = self.claim_mutation(&mut state, |_, number, _| number <= last) else {
                self.merges.released.wait_for(&mut state, PATIENCE);
                continue;
            };
            drop(state);
            self.carry_out(&task, cancelled).map_err(|cause| {
                let (number, part, Error { code, message }) = (task.number, task.claim.sources[0].name(), cause);
                let failed = format!("Mutation {number} failed on part {part}: {message} ({})", code.name);
                Error::new(Code::UNFINISHED, format!("{failed}. It is tried again until KILL MUTATION ends it"))
            })?;
            // Frees the space of a wide part before the next needs as much again.
            if task.claim.sources[0].is_wide() {
                drop(task);
                self.sync()?;
            }
        }
    }

    /// Forgets a mutation, durably. The parts that it has been through stay as they are.
    pub fn kill_mutation(&self, number: u64) -> Result<()> {
        let mut journal = self.journal.lock();
        journal.append(|appender| appender.edit(&Edit::Kill(number)))?;
        let mut parts = self.parts.lock();
        parts.history.finished.retain(|record| record.number != number);
        if let Some(pending) = parts.history.pending.remove(&number) {
            pending.work.killed.store(true, Ordering::Relaxed);
            parts.history.killed.insert(number);
        }
        drop(parts);
        let ticket = journal.written;
        self.wait_until_durable(&mut journal, ticket)?;
        drop(journal);
        self.merges.state.lock().resting.clear();
        self.merges.look_after(Duration::ZERO);
        Ok(())
    }

    /// The unfinished mutations and the latest finished ones, by number.
    pub fn mutations(&self) -> Vec<MutationStatus> {
        let mut parts = self.parts.lock();
        parts.first_unfinished();
        let status = |record: &Numbered, parts_to_do, failure| {
            let Numbered { number, mutation: Mutation { commands, created, .. }, .. } = record;
            MutationStatus { number: *number, commands: commands.clone(), created: *created, parts_to_do, failure }
        };
        let pending = parts.history.pending.values().map(|pending| {
            let due = parts.names().filter(|name| pending.record.is_due_for(name));
            status(&pending.record, due.cloned().collect(), pending.failure.clone())
        });
        let finished = parts.history.finished.iter().map(|record| status(record, Vec::new(), None));
        let mut all: Vec<_> = finished.chain(pending).collect();
        all.sort_by_key(|status| status.number);
        all
    }

    /// Whether a part must be mutated before it is merged.
    pub(super) fn awaits_mutation(&self, name: &PartName) -> bool {
        self.parts.lock().history.next_for(name).is_some()
    }

    /// The latest revision, unless a mutation has started since the parts were claimed. That one will read the merged
    /// part, which it could not under a later revision than its own.
    pub(super) fn home_for_merge(&self, sources: &[Arc<Part>]) -> Arc<Home> {
        let (latest, parts) = (self.latest_home(), self.parts.lock());
        let next = sources.iter().find_map(|part| parts.history.next_for(part.name()));
        next.map_or(latest, |pending| pending.work.home.clone())
    }

    /// Takes the first free part whose next mutation is `wanted`.
    pub(super) fn claim_mutation(
        &self,
        state: &mut State,
        wanted: impl Fn(&State, u64, &PartName) -> bool,
    ) -> Option<Task<'_>> {
        let mut parts = self.parts.lock();
        parts.first_unfinished().filter(|_| state.waiting == 0)?;
        let free = parts.active().values().filter(|part| !state.claimed.contains(part.name()));
        let mut due = free.filter_map(|part| Some((part, parts.history.next_for(part.name())?)));
        let (part, pending) = due.find(|(part, pending)| wanted(state, pending.record.number, part.name()))?;
        let (claim, work) = (self.merges.claim(state, std::slice::from_ref(part)), pending.work.clone());
        Some(Task { claim, number: pending.record.number, commands: pending.record.mutation.commands.clone(), work })
    }

    /// Durable after the next [`Self::sync`]. That the mutation has been killed or the work given up is no error.
    pub(super) fn carry_out(&self, task: &Task, cancelled: Cancelled) -> Result<()> {
        let result = PartName { mutation: task.number, ..task.claim.sources[0].name().clone() };
        let activity = self.merges.activities.begin(&task.claim.sources, result, true);
        let given_up = || activity.is_interrupted() || cancelled();
        let Some(cause) = self.replace_by_mutated(task, &given_up).err().filter(|_| !given_up()) else { return Ok(()) };
        let mut parts = self.parts.lock();
        let Some(pending) = parts.history.pending.get_mut(&task.number) else { return Ok(()) };
        let part = task.claim.sources[0].name().clone();
        pending.failure = Some(Failure { part, time: now_seconds(), cause: cause.clone() });
        Err(cause)
    }

    fn replace_by_mutated(&self, Task { claim, number, commands, work }: &Task, given_up: Cancelled) -> Result<()> {
        let (part, name) = (&claim.sources[0], claim.sources[0].name());
        let actions = work.actions.as_ref().map_err(Clone::clone)?.iter().zip(commands);
        let actions = actions.filter(|(_, command)| command.concerns(&name.partition_id)).map(|(action, _)| action);
        let cancelled = || work.killed.load(Ordering::Relaxed) || self.merges.is_stopped() || given_up();
        let step = Step { home: &work.home, content: &part.content, name: Some(name), cancelled: &cancelled };
        let mutated = step.mutate(&actions.collect::<Vec<_>>())?;

        let mut journal = self.journal.lock();
        match Some(mutated).filter(|content| content.layout.rows() > 0) {
            _ if cancelled() => bail!(ABORTED, "The mutation was cancelled"),
            Some(content) => {
                let name = PartName { mutation: *number, ..name.clone() };
                self.publish_in(&mut journal, &[(name, Source::New(NewPart(content)))])
            }
            None => {
                journal.append(|appender| appender.edit(&Edit::Forget(vec![name.clone()])))?;
                self.parts.lock().remove(name);
                journal.retire(&part.content);
                Ok(())
            }
        }
    }
}
