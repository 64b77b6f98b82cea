//! The node's running statements, and the log of its latest ones. Both are in memory only.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rafthouse_types::text::shown;
use rafthouse_types::{Error, Result, bail};

use super::{Process, cancelled};
use crate::progress::Counts;

const LOG_STATEMENTS_MAX: usize = 10_000;
const LOG_BYTES_MAX: usize = 32 << 20;

#[derive(Default)]
pub struct Processes {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: HashMap<String, Arc<Process>>,
    log: VecDeque<Arc<Logged>>,
    log_bytes: usize,
    tally: Tally,
}

/// The statements that have ended since the node started.
#[derive(Debug, Default, Clone, Copy)]
pub struct Tally {
    pub queries: u64,
    pub failed_queries: u64,
    pub inserted_rows: u64,
    pub deduplicated_inserts: u64,
}

/// A statement that has ended.
pub struct Logged {
    pub process: Arc<Process>,
    pub duration: Duration,
    pub counts: Counts,
    pub error: Option<Error>,
}

impl Logged {
    /// The bytes whose number a client decides.
    fn bytes(&self) -> usize {
        let (process, description) = (&self.process, self.process.description());
        let texts = [
            &process.query_id,
            &process.client.name,
            &description.query,
            &description.database,
            &description.log_comment,
        ];
        let texts = texts.into_iter().chain(self.error.as_ref().map(|error| &error.message));
        let totals = process.progress.totals().map_or(0, |row| row.get_array_memory_size());
        texts.map(String::len).sum::<usize>() + totals
    }
}

impl Processes {
    pub fn start(self: &Arc<Self>, process: Process) -> Result<Running> {
        let process = Arc::new(process);
        match self.state.lock().running.entry(process.query_id.clone()) {
            Entry::Vacant(place) => place.insert(process.clone()),
            Entry::Occupied(_) => {
                let id = shown(process.query_id.as_bytes());
                bail!(QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING, "Query with id = {id} is already running")
            }
        };
        Ok(Running { process, list: self.clone() })
    }

    /// Moves a statement to the log. Only the first call counts.
    pub fn end(&self, process: &Arc<Process>, error: Option<&Error>) {
        let mut state = self.state.lock();
        if process.has_ended() {
            return;
        }
        process.ended.cancel();
        process.progress.account.close();
        state.running.remove(&process.query_id);
        let counts = process.progress.counts();
        state.tally.queries += 1;
        state.tally.failed_queries += u64::from(error.is_some());
        state.tally.inserted_rows += counts.written_rows;
        state.tally.deduplicated_inserts += u64::from(process.progress.deduplicated());
        if !process.description().is_left_out_of_log {
            state.append(Logged {
                process: process.clone(),
                duration: process.elapsed(),
                counts,
                error: error.cloned(),
            });
        }
    }

    /// The oldest first.
    pub fn running(&self) -> Vec<Arc<Process>> {
        let mut running: Vec<_> = self.state.lock().running.values().cloned().collect();
        running.sort_unstable_by_key(|process| process.started);
        running
    }

    /// In the order in which they ended.
    pub fn log(&self) -> Vec<Arc<Logged>> {
        self.state.lock().log.iter().cloned().collect()
    }

    pub fn tally(&self) -> Tally {
        self.state.lock().tally
    }
}

impl State {
    fn append(&mut self, logged: Logged) {
        self.log_bytes += logged.bytes();
        self.log.push_back(Arc::new(logged));
        while (self.log.len() > LOG_STATEMENTS_MAX || self.log_bytes > LOG_BYTES_MAX)
            && let Some(oldest) = self.log.pop_front()
        {
            // A statement that was interrupted may still have got its totals since.
            self.log_bytes = self.log_bytes.saturating_sub(oldest.bytes());
        }
    }
}

/// Keeps a statement listed. One that is dropped before its end was cancelled by its client.
pub struct Running {
    pub process: Arc<Process>,
    list: Arc<Processes>,
}

impl Running {
    pub fn end<T>(self, outcome: &Result<T>) {
        self.list.end(&self.process, outcome.as_ref().err());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.process.has_ended() {
            self.list.end(&self.process, Some(&cancelled()));
        }
    }
}

#[cfg(test)]
mod tests {
    use rafthouse_types::Code;

    use super::*;
    use crate::process::Description;

    fn start(list: &Arc<Processes>, id: impl ToString) -> Result<Running> {
        list.start(Process::new(id.to_string(), Default::default(), Arc::default()))
    }

    #[test]
    fn an_id_is_taken_until_its_statement_ends_and_a_late_end_frees_no_successor() {
        let list = Arc::default();
        let first = start(&list, "a").unwrap();
        assert_eq!(start(&list, "a").err().unwrap().code, Code::QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING);
        list.end(&first.process, None);
        let second = start(&list, "a").unwrap();
        drop(first);
        assert_eq!(list.running().len(), 1);
        drop(second);
        let codes: Vec<_> = list.log().iter().map(|logged| logged.error.as_ref().map(|error| error.code)).collect();
        assert_eq!(codes, [None, Some(Code::QUERY_WAS_CANCELLED)]);
    }

    #[test]
    fn the_log_keeps_the_latest_statements_within_both_limits() {
        let list = Arc::default();
        (0..=LOG_STATEMENTS_MAX).for_each(|id| start(&list, id).unwrap().end(&Ok(())));
        assert_eq!((list.log().len(), list.log()[0].process.query_id.as_str()), (LOG_STATEMENTS_MAX, "1"));
        for id in ["x", "y", "z"] {
            let query = " ".repeat(LOG_BYTES_MAX / 2 - 100);
            start(&list, id).unwrap().process.describe(Description { query, ..Description::default() });
        }
        let ids: Vec<_> = list.log().iter().map(|logged| logged.process.query_id.clone()).collect();
        assert_eq!(ids, ["y", "z"]);
    }
}
