//! What one run's nodes, clients and faults share: the machines, the time, the random numbers and the trace.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::task::Poll;
use std::time::Duration;

use fastrand::Rng;
use rafthouse_common::simulation;
use rafthouse_mergetree::Settings;
use tokio::runtime::Handle;

use crate::machine::{Death, Machine, Node};
use crate::{cases, entropy, events, table};

pub const BEFORE_WRITE: &str = "about to write a file";
pub const BEFORE_SYNC: &str = "about to sync a file or directory";
pub const AFTER_SYNC: &str = "synced a file or directory";

const START_MS: i64 = 1_800_000_000_000;

thread_local! {
    static WORLD: OnceCell<Weak<World>> = const { OnceCell::new() };
}

pub struct World {
    pub machines: Vec<Machine>,
    pub settings: Settings,
    pub snapshot_after_bytes: u64,
    rng: RefCell<Rng>,
    now: Cell<Duration>,
    traps: RefCell<Vec<Weak<Trap>>>,
    trace: RefCell<DefaultHasher>,
    reached: RefCell<BTreeSet<String>>,
}

type Action = Box<dyn FnOnce(&World, Node)>;

/// Acts at the very moment when a node passes a point.
struct Trap {
    point: &'static str,
    action: Cell<Option<Action>>,
    sprung_by: Cell<Option<Node>>,
}

impl World {
    /// The world of this thread, with its machines' files under `dir`.
    pub fn create(seed: u64, dir: &Path) -> Rc<Self> {
        entropy::seed_this_thread(seed);
        events::listen();
        let mut rng = Rng::with_seed(seed);
        // The fourth node is a learner in the keeper.
        let nodes = if rng.u8(..5) == 0 { 4 } else { 3 };
        let world = Rc::new(Self {
            machines: (0..nodes).map(|node| Machine::new(node, dir)).collect(),
            settings: table::settings(&mut rng),
            snapshot_after_bytes: 16 << rng.u32(10..16),
            rng: rng.into(),
            now: Cell::default(),
            traps: RefCell::default(),
            trace: RefCell::default(),
            reached: RefCell::default(),
        });
        WORLD.with(|own| own.set(Rc::downgrade(&world))).expect("a thread has one world");
        simulation::enter(world.clone());
        world
    }

    pub fn of_this_thread() -> Option<Rc<Self>> {
        WORLD.try_with(|own| own.get()?.upgrade()).ok()?
    }

    pub fn get() -> Rc<Self> {
        Self::of_this_thread().expect("this thread has a world")
    }

    pub fn rng(&self) -> Rng {
        self.rng.borrow_mut().fork()
    }

    pub fn one_in(&self, chances: u32) -> bool {
        self.rng().u32(..chances) == 0
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.rng().usize(..choices.len())]
    }

    pub fn any_node(&self) -> Node {
        self.rng().usize(..self.machines.len())
    }

    pub fn other_node(&self, node: Node) -> Node {
        (node + self.rng().usize(1..self.machines.len())) % self.machines.len()
    }

    pub fn millis(&self, range: std::ops::Range<u64>) -> Duration {
        Duration::from_millis(self.rng().u64(range))
    }

    /// What a healthy disk takes.
    pub fn usual_delay(&self) -> Duration {
        self.millis(0..if self.one_in(20) { 60 } else { 3 })
    }

    pub fn now(&self) -> Duration {
        self.now.get()
    }

    pub fn set_now(&self, now: Duration) {
        self.now.set(now);
    }

    /// For clients and faults, which are polled at every tick and so need no waker. False if the time runs out.
    pub async fn within(&self, patience: Duration, mut holds: impl FnMut() -> bool) -> bool {
        let deadline = self.now() + patience;
        std::future::poll_fn(|_| match holds() {
            false if self.now() < deadline => Poll::Pending,
            outcome => Poll::Ready(outcome),
        })
        .await
    }

    pub async fn sleep(&self, duration: Duration) {
        self.within(duration, || false).await;
    }

    /// The node whose code is running, unless that has just died. Until the tick ends it runs on, to no effect.
    pub fn running_node(&self) -> Option<Node> {
        let runtime = Handle::try_current().ok()?.id();
        self.machines.iter().position(|machine| machine.runs_on(runtime))
    }

    pub fn add_to_trace(&self, what: impl Hash) {
        (self.now(), what).hash(&mut *self.trace.borrow_mut());
    }

    pub fn trace(&self) -> u64 {
        self.trace.borrow().finish()
    }

    /// Notes something that a fault did or a client saw.
    pub fn note(&self, what: &str, details: std::fmt::Arguments) {
        if events::PRINTED.is_some() {
            println!("{:9.3?} ** {what}: {details}", self.now());
        }
        self.add_to_trace(what);
        self.reached.borrow_mut().insert(what.to_owned());
    }

    /// Notes the cases that a node's log event is evidence of.
    pub fn witness(&self, message: &str, fields: &str) {
        self.reached.borrow_mut().extend(cases::shown_by(message, fields).map(String::from));
    }

    pub fn reached(&self) -> BTreeSet<String> {
        self.reached.borrow().clone()
    }

    /// Runs `action` when a node next passes `point`, and gives that node, if one does in time.
    pub async fn at(
        &self,
        point: &'static str,
        patience: Duration,
        action: impl FnOnce(&World, Node) + 'static,
    ) -> Option<Node> {
        let trap = Rc::new(Trap { point, action: Cell::new(Some(Box::new(action))), sprung_by: Cell::new(None) });
        self.traps.borrow_mut().retain(|trap| trap.strong_count() > 0);
        self.traps.borrow_mut().push(Rc::downgrade(&trap));
        self.within(patience, || trap.sprung_by.get().is_some()).await;
        trap.sprung_by.get()
    }

    pub fn pass(&self, node: Node, point: &str) {
        self.add_to_trace((node, point));
        let traps: Vec<_> =
            self.traps.borrow().iter().filter_map(Weak::upgrade).filter(|it| it.point == point).collect();
        for trap in traps {
            if self.machines[node].is_up()
                && let Some(action) = trap.action.take()
            {
                trap.sprung_by.set(Some(node));
                action(self, node);
            }
        }
    }

    /// Ends a node's process, if it has one, and does to its disks what `death` does.
    pub fn strike(&self, node: Node, death: Death, downtime: Duration) {
        self.note(death.name(), format_args!("n{node}, for {downtime:?}"));
        self.machines[node].die(death, self.now() + downtime, &mut self.rng());
    }

    /// The machine of the running node, if that outlives the point.
    fn machine_past(&self, point: &str) -> io::Result<&Machine> {
        if let Some(node) = self.running_node() {
            self.pass(node, point);
        }
        self.running_node().map(|node| &self.machines[node]).ok_or_else(|| io::Error::other("the process is dead"))
    }

    fn sync(&self, sync: impl FnOnce(&Machine) -> io::Result<()>) -> io::Result<()> {
        let machine = self.machine_past(BEFORE_SYNC)?;
        if machine.fails_syncs.get() {
            self.note("a sync fails", format_args!("{}", machine.name));
            return Err(machine.inject(libc::EIO));
        }
        sync(machine)?;
        self.machine_past(AFTER_SYNC).map(drop)
    }
}

impl simulation::World for World {
    fn write(&self, bytes: &[u8], write: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let machine = self.machine_past(BEFORE_WRITE)?;
        let Some(room) = machine.room.get() else { return write(bytes) };
        let taken = room.min(bytes.len());
        machine.room.set(Some(room - taken));
        write(&bytes[..taken])?;
        if taken < bytes.len() {
            self.note("a write finds the disk full", format_args!("{}", machine.name));
            return Err(machine.inject(libc::ENOSPC));
        }
        Ok(())
    }

    fn sync_file(&self, file: &File) -> io::Result<()> {
        self.sync(|machine| machine.disk.borrow_mut().sync_file(file))
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.sync(|machine| machine.disk.borrow_mut().sync_dir(path))
    }

    fn delay(&self) -> Duration {
        let stall = self.running_node().map_or(Duration::ZERO, |node| self.machines[node].stalled_until.get());
        stall.saturating_sub(self.now()) + self.usual_delay()
    }

    fn now_ms(&self) -> i64 {
        let error = self.running_node().map_or(0, |node| self.machines[node].clock_error_ms.get());
        START_MS + self.now().as_millis() as i64 + error
    }

    fn fill(&self, bytes: &mut [u8]) {
        self.rng().fill(bytes);
    }
}
