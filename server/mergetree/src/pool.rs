//! The threads that merge the parts of unreplicated tables, and the one that moves any table's parts between disks.
//! They sleep until a table has news or a timer is due.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rafthouse_types::Result;

use crate::Table;

/// Keys and mutations are evaluated by recursion, once for each level of an expression.
const STACK_BYTES: usize = 32 << 20;

/// Once it is dropped its threads start no more merges. [`Table::close`] stops those that are running.
pub struct MergePool {
    shared: Arc<Shared>,
    moves: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    /// By the table's address, which the weak reference keeps from being reused.
    due: HashMap<usize, (Instant, Weak<Table>)>,
    stopped: bool,
}

impl MergePool {
    pub fn start(threads: usize) -> Result<Self> {
        let pool = Self { shared: Arc::default(), moves: Arc::default() };
        let spawn = |name: &str, shared: Arc<Shared>, look: fn(&Table)| {
            thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || shared.work(look)).map(drop)
        };
        (0..threads).try_for_each(|_| spawn("merge", pool.shared.clone(), Table::merge_in_background))?;
        spawn("move", pool.moves.clone(), Table::move_in_background)?;
        Ok(pool)
    }

    /// Merges the table's parts from now on, until it is closed or dropped.
    pub fn attach(&self, table: &Arc<Table>) {
        table.schedule_with(Alarm { shared: self.shared.clone(), table: Arc::downgrade(table) });
    }

    /// Moves the table's parts between disks from now on, until it is closed or dropped.
    pub fn attach_moves(&self, table: &Arc<Table>) {
        table.schedule_moves_with(Alarm { shared: self.moves.clone(), table: Arc::downgrade(table) });
    }
}

impl Drop for MergePool {
    fn drop(&mut self) {
        for shared in [&self.shared, &self.moves] {
            shared.queue.lock().stopped = true;
            shared.changed.notify_all();
        }
    }
}

impl Shared {
    fn work(&self, look: fn(&Table)) {
        while let Some(table) = self.next_due() {
            if let Some(table) = table.upgrade()
                && catch_unwind(AssertUnwindSafe(|| look(&table))).is_err()
            {
                tracing::error!("a background merge or move panicked");
            }
        }
    }

    fn next_due(&self) -> Option<Weak<Table>> {
        let mut queue = self.queue.lock();
        while !queue.stopped {
            match queue.due.iter().map(|(&key, (time, _))| (*time, key)).min() {
                Some((time, key)) if time <= Instant::now() => return queue.due.remove(&key).map(|(_, table)| table),
                Some((time, _)) => _ = self.changed.wait_until(&mut queue, time),
                None => self.changed.wait(&mut queue),
            }
        }
        None
    }
}

/// How a table asks the pool to look at it.
pub(crate) struct Alarm {
    shared: Arc<Shared>,
    pub table: Weak<Table>,
}

impl Alarm {
    /// An earlier time that is already set stays.
    pub fn ring_after(&self, delay: Duration) {
        let (time, mut queue) = (Instant::now() + delay, self.shared.queue.lock());
        let due = queue.due.entry(self.table.as_ptr().addr()).or_insert_with(|| (time, self.table.clone()));
        if time <= due.0 {
            due.0 = time;
            self.shared.changed.notify_all();
        }
    }
}
