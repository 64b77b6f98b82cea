//! Drives turmoil: the ticks, the links between the machines, and the ends and starts of their processes.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::machine::{self, Node};
use crate::world::World;

/// A message takes at least one. Inside a tick, timers still fire to the millisecond.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// Both ways, and all arrives once it heals, as when TCP retransmits.
    Hold(Node, Node),
    /// One way. A connection that loses anything stays silent for good.
    Drop { from: Node, to: Node },
}

pub struct Cluster {
    pub world: Rc<World>,
    sim: RefCell<turmoil::Sim<'static>>,
    cuts: RefCell<Vec<Cut>>,
}

impl Cluster {
    pub fn start(world: Rc<World>) -> Self {
        let (seed, latency_max) = (world.rng().u64(..), world.millis(1..80));
        let mut sim = turmoil::Builder::new()
            .rng_seed(seed)
            .tick_duration(TICK)
            .max_message_latency(latency_max)
            .tcp_capacity(4096)
            .enable_random_order()
            .build();
        for (node, machine) in world.machines.iter().enumerate() {
            sim.host(machine.name.as_str(), move || {
                let machine = &World::get().machines[node];
                machine.bury();
                let is_up = machine.is_up();
                async move {
                    if is_up {
                        machine::run(node).await;
                    }
                    // A machine without a process still refuses connections.
                    std::future::pending().await
                }
            });
        }
        Self { world, sim: sim.into(), cuts: RefCell::default() }
    }

    /// Lets time pass until `story` ends, polling it after every tick.
    pub fn play(&self, story: impl Future<Output = ()>) {
        let mut story = pin!(story);
        while story.as_mut().poll(&mut Context::from_waker(Waker::noop())) == Poll::Pending {
            self.end_and_start_processes();
            self.sim.borrow_mut().step().unwrap();
            self.world.set_now(self.sim.borrow().elapsed());
            self.end_and_start_processes();
        }
    }

    pub async fn cut(&self, cuts: &[Cut], duration: Duration) {
        self.world.note("a partition", format_args!("{cuts:?}, for {duration:?}"));
        self.cuts.borrow_mut().extend(cuts);
        self.set_links();
        self.world.sleep(duration).await;
        self.cuts.borrow_mut().retain(|cut| !cuts.contains(cut));
        self.set_links();
    }

    pub fn is_cut(&self) -> bool {
        !self.cuts.borrow().is_empty()
    }

    fn name(&self, node: Node) -> &str {
        &self.world.machines[node].name
    }

    fn set_links(&self) {
        let sim = self.sim.borrow();
        for a in 0..self.world.machines.len() {
            (0..a).for_each(|b| sim.release(self.name(a), self.name(b)));
        }
        for cut in self.cuts.borrow().iter() {
            match *cut {
                Cut::Hold(a, b) => sim.hold(self.name(a), self.name(b)),
                Cut::Drop { from, to } => sim.partition_oneway(self.name(from), self.name(to)),
            }
        }
    }

    pub fn end_and_start_processes(&self) {
        for (node, machine) in self.world.machines.iter().enumerate() {
            let name = machine.name.as_str();
            match machine.fresh_death.take() {
                Some(death) if death.is_silent() => {
                    let mut sim = self.sim.borrow_mut();
                    let others = (0..self.world.machines.len()).filter(|other| *other != node);
                    others.for_each(|other| sim.partition_oneway(name, self.name(other)));
                    sim.bounce(name);
                    sim.crash(name);
                    drop(sim);
                    self.set_links();
                }
                Some(_) => self.sim.borrow_mut().bounce(name),
                None if machine.restart_at.get().is_some_and(|time| time <= self.world.now()) => {
                    self.world.note("a start", format_args!("{name}"));
                    machine.restart_at.set(None);
                    self.sim.borrow_mut().bounce(name);
                }
                None => {}
            }
        }
    }
}
