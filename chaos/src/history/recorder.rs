//! The clock and the growing list of operations of a run.

use std::cell::RefCell;
use std::time::Instant;

use super::{Micros, Operation};

pub struct Recorder {
    began: Instant,
    operations: RefCell<Vec<Operation>>,
}

impl Recorder {
    pub fn start() -> Recorder {
        Recorder { began: Instant::now(), operations: RefCell::default() }
    }

    pub fn now(&self) -> Micros {
        self.began.elapsed().as_micros() as Micros
    }

    pub fn record(&self, operation: Operation) {
        self.operations.borrow_mut().push(operation);
    }

    pub fn inspect<T>(&self, look: impl FnOnce(&[Operation]) -> T) -> T {
        look(&self.operations.borrow())
    }

    pub fn finish(self) -> Vec<Operation> {
        self.operations.into_inner()
    }
}
