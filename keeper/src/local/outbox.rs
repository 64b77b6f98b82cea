//! This node's requests, from their call until the local state machine has applied them.
//!
//! Requests gather in a draft while earlier batches are in flight, so batches grow with load and a lone request waits
//! for nothing. A sealed batch never changes, and can be resent any number of times.

use std::collections::VecDeque;

use tokio::sync::oneshot;

use crate::state::{Batch, Origin, Outcome, Progress};
use crate::wire::ClientId;

/// Two let a batch travel while another is being synced. More would only make each one smaller.
const BATCHES_IN_FLIGHT_MAX: usize = 2;

/// A draft takes no more requests once it has this size, which bounds the time to apply one entry.
const BATCH_SIZE: usize = 256 << 10;

/// What a waiting request is taken to need beyond its bytes.
const WAITER_SIZE: usize = 128;

pub(crate) enum Waiter {
    /// Its outcome is remembered by the state machine.
    Caller(oneshot::Sender<Outcome>),
    Client(ClientId),
}

#[derive(Default)]
struct Draft {
    requests: Vec<u8>,
    waiters: VecDeque<Waiter>,
}

impl Draft {
    fn is_full(&self) -> bool {
        self.requests.len() >= BATCH_SIZE
    }
}

struct Sealed {
    batch: Batch,
    /// Those not yet answered.
    waiters: VecDeque<Waiter>,
}

pub(crate) struct Outbox {
    origin: Origin,
    drafts: VecDeque<Draft>,
    sealed: VecDeque<Sealed>,
    /// The number of the last batch sealed.
    last_number: u64,
    /// The number of the last batch sent to the present leader.
    last_sent: u64,
    request_bytes: usize,
    waiter_count: usize,
}

impl Outbox {
    pub fn new(origin: Origin) -> Outbox {
        let (drafts, sealed) = Default::default();
        Outbox { origin, drafts, sealed, last_number: 0, last_sent: 0, request_bytes: 0, waiter_count: 0 }
    }

    pub fn origin(&self) -> Origin {
        self.origin
    }

    pub fn len(&self) -> usize {
        self.waiter_count
    }

    pub fn size(&self) -> usize {
        self.request_bytes + self.waiter_count * WAITER_SIZE
    }

    /// Queues the one request that `encode` appends.
    pub fn push(&mut self, waiter: Waiter, encode: impl FnOnce(&mut Vec<u8>)) {
        if self.drafts.back().is_none_or(Draft::is_full) {
            self.drafts.push_back(Draft::default());
        }
        let draft = self.drafts.back_mut().expect("a draft was just ensured");
        let start = draft.requests.len();
        encode(&mut draft.requests);
        draft.waiters.push_back(waiter);
        self.request_bytes += draft.requests.len() - start;
        self.waiter_count += 1;
    }

    /// Whether a draft could leave now. A batch costs much more than a request, so one that is smaller than the batch
    /// in flight waits for more requests, or for that batch's end.
    pub fn can_seal(&self) -> bool {
        let Some(draft) = self.drafts.front() else { return false };
        let in_flight = self.sealed.front().map_or(0, |sealed| sealed.waiters.len());
        self.sealed.len() < BATCHES_IN_FLIGHT_MAX && (draft.waiters.len() >= in_flight || draft.is_full())
    }

    pub fn next_to_send(&mut self) -> Option<Batch> {
        if self.last_sent == self.last_number && self.can_seal() {
            let Draft { requests, waiters } = self.drafts.pop_front()?;
            let number = self.last_number + 1;
            let unanswered_from = self.oldest().unwrap_or(number);
            let batch = Batch { origin: self.origin, number, unanswered_from, requests: requests.into() };
            self.sealed.push_back(Sealed { batch, waiters });
            self.last_number = number;
        }
        let Some(next) = self.sealed.iter().find(|sealed| sealed.batch.number > self.last_sent) else {
            // Batches that were waiting to be resent have been applied meanwhile.
            let was_behind = std::mem::replace(&mut self.last_sent, self.last_number) != self.last_number;
            return if was_behind { self.next_to_send() } else { None };
        };
        self.last_sent = next.batch.number;
        Some(next.batch.clone())
    }

    /// Has all unanswered batches sent again.
    pub fn rewind(&mut self) {
        self.last_sent = 0;
    }

    /// The number of the first unanswered batch.
    pub fn oldest(&self) -> Option<u64> {
        self.sealed.front().map(|sealed| sealed.batch.number)
    }

    /// Takes the waiter of the first unanswered request, which is the next of ours that the state machine applies.
    pub fn answer(&mut self) -> Option<Waiter> {
        let sealed = self.sealed.front_mut()?;
        let waiter = sealed.waiters.pop_front()?;
        self.waiter_count -= 1;
        if sealed.waiters.is_empty() {
            self.request_bytes -= sealed.batch.requests.len();
            self.sealed.pop_front();
        }
        Some(waiter)
    }

    /// Answers the callers whose requests an installed snapshot already includes.
    pub fn catch_up(&mut self, progress: &Progress) {
        let Some(oldest) = self.oldest() else { return };
        let mut remembered = progress.remembered.iter().skip_while(|(number, _)| *number < oldest);
        while self.oldest().is_some_and(|number| number <= progress.applied) {
            if let Some(Waiter::Caller(caller)) = self.answer()
                && let Some((_, outcome)) = remembered.next()
            {
                // A caller may have stopped waiting.
                let _ = caller.send(outcome.clone());
            }
        }
    }
}
