//! The faults. Two sequences of them run at once, and only one of the two destroys data.

use std::ops::Range;
use std::time::Duration;

use futures::future::join;
use rafthouse_keeper::Role;

use crate::cluster::{Cluster, Cut};
use crate::keeper_disk::{AFTER_LOG_SYNC, BEFORE_LOG_SYNC};
use crate::machine::{Death, Machine, Node};
use crate::table;
use crate::world::{AFTER_SYNC, BEFORE_SYNC, BEFORE_WRITE, World};

const STAGING: &str = "staging an insert";
const STAGED: &str = "staged an insert";
const HOLDING: &str = "holding a stage";
const ACKNOWLEDGING: &str = "acknowledging an insert";
const ASSIGNING: &str = "assigning merges";
const SENDING: &str = "sending a part";

/// Log messages and disk operations at which a node is killed or loses power.
pub const CRASH_POINTS: [&str; 19] = [
    STAGING,
    STAGED,
    "committed an insert",
    ACKNOWLEDGING,
    HOLDING,
    ASSIGNING,
    "published a merge",
    "published a mutation",
    "adopting a revision",
    "recording a checkpoint",
    "discarding stages",
    "fetched missing commits",
    SENDING,
    "replaced the part log",
    BEFORE_WRITE,
    BEFORE_SYNC,
    AFTER_SYNC,
    BEFORE_LOG_SYNC,
    AFTER_LOG_SYNC,
];

/// How long a fault waits for its point.
const AMBUSH: Duration = Duration::from_secs(2);

pub struct Faults<'a> {
    pub cluster: &'a Cluster,
    pub world: &'a World,
}

fn downtime(world: &World) -> Duration {
    world.millis(if world.one_in(5) { 2_000..9_000 } else { 0..700 })
}

fn crash(world: &World, node: Node) -> Death {
    let death = world.pick(&[Death::Kill, Death::PowerCut]);
    world.strike(node, death, downtime(world));
    death
}

/// Holds up a writer's own stage, so that its peers reply long before it commits.
fn stall(world: &World, node: Node) {
    world.machines[node].stalled_until.set(world.now() + world.millis(500..2_000));
}

impl Faults<'_> {
    pub async fn keep_disturbing(&self, until: Duration, may_destroy: bool) {
        let world = self.world;
        while world.now() < until {
            world.sleep(world.millis(100..1_500)).await;
            match world.rng().u8(..if may_destroy { 40 } else { 19 }) {
                0..=7 => self.crash_at_a_point().await,
                8 => self.cut_all_power().await,
                9 => self.restart_a_holder().await,
                10 | 11 => self.partition().await,
                12 | 13 => self.isolate_at(STAGED, 2_000..9_000).await,
                14 => self.fill_a_disk().await,
                15 => self.fail_syncs().await,
                16 => self.fail_the_keepers_log().await,
                17 => self.skew_a_clock(),
                18 => self.isolate_at(ASSIGNING, 7_000..9_000).await,
                _ => self.destroy_a_copy().await,
            }
        }
    }

    async fn crash_at_a_point(&self) {
        let point = self.world.pick(&CRASH_POINTS);
        let strike = move |world: &World, node| {
            let death = crash(world, node);
            world.note(&format!("{}: {point}", death.name()), format_args!("n{node}"));
        };
        self.world.at(point, AMBUSH, strike).await;
    }

    async fn cut_all_power(&self) {
        let strike = |world: &World, _| {
            world.note("all nodes lose power", format_args!("at once"));
            (0..world.machines.len()).for_each(|node| world.strike(node, Death::PowerCut, world.millis(0..700)));
        };
        self.world.at(self.world.pick(&[ACKNOWLEDGING, AFTER_LOG_SYNC, BEFORE_SYNC]), AMBUSH, strike).await;
    }

    async fn restart_a_holder(&self) {
        self.world.at(STAGING, AMBUSH, stall).await;
        self.world.at(HOLDING, AMBUSH, |world, node| _ = crash(world, node)).await;
    }

    fn isolation(&self, node: Node) -> Vec<Cut> {
        let (others, kind) =
            ((0..self.world.machines.len()).filter(|other| *other != node), self.world.pick(&[0, 1, 2, 3, 4]));
        let cuts = |other| match kind {
            0 => vec![Cut::Drop { from: node, to: other }],
            1 => vec![Cut::Drop { from: other, to: node }],
            2 => vec![Cut::Drop { from: node, to: other }, Cut::Drop { from: other, to: node }],
            _ => vec![Cut::Hold(node, other)],
        };
        others.flat_map(cuts).collect()
    }

    async fn partition(&self) {
        let world = self.world;
        let leads =
            |machine: &Machine| machine.process().is_some_and(|it| it.cluster.keeper().status().role == Role::Leader);
        let node =
            world.machines.iter().position(leads).filter(|_| world.one_in(2)).unwrap_or_else(|| world.any_node());
        // With one link cut, the third node is a bridge.
        let cuts = if world.one_in(3) { vec![Cut::Hold(node, world.other_node(node))] } else { self.isolation(node) };
        self.cluster.cut(&cuts, world.millis(100..8_000)).await;
    }

    /// Catches a commit or an assignment of merges on its way, at times for longer than its session lasts.
    async fn isolate_at(&self, point: &'static str, millis: Range<u64>) {
        let world = self.world;
        if let Some(node) = world.at(point, AMBUSH, |_, _| {}).await {
            self.cluster.cut(&self.isolation(node), world.millis(millis)).await;
        }
    }

    async fn fill_a_disk(&self) {
        let machine = &self.world.machines[self.world.any_node()];
        machine.room.set(Some(self.world.rng().usize(..1_000)));
        self.world.sleep(self.world.millis(500..5_000)).await;
        machine.room.set(None);
    }

    /// A table whose log could not be synced needs a restart, and gets it.
    async fn fail_syncs(&self) {
        let (world, node) = (self.world, self.world.any_node());
        world.machines[node].fails_syncs.set(true);
        world.sleep(world.millis(10..500)).await;
        world.machines[node].fails_syncs.set(false);
        world.sleep(world.millis(0..3_000)).await;
        crash(world, node);
    }

    async fn fail_the_keepers_log(&self) {
        let machine = &self.world.machines[self.world.any_node()];
        machine.fails_log_syncs.set(true);
        self.world.sleep(self.world.millis(10..500)).await;
        machine.fails_log_syncs.set(false);
    }

    fn skew_a_clock(&self) {
        let (node, error_ms) = (self.world.any_node(), self.world.pick(&[-7_200_000, -40_000, 0, 40_000, 7_200_000]));
        self.world.note("a clock jumps", format_args!("n{node}, to {error_ms} ms off"));
        self.world.machines[node].clock_error_ms.set(error_ms);
    }

    /// Whether the node has all its data back, and the keeper its three voters.
    fn is_whole(&self, machine: &Machine) -> bool {
        let Some(process) = machine.process() else { return false };
        let (keeper, replica) = (process.cluster.keeper().status(), process.replica.status());
        let is_present = |id| {
            self.world.machines.iter().any(|it| it.process().is_some_and(|it| it.cluster.keeper().status().id == id))
        };
        let voters = keeper.members.iter().filter(|member| member.is_voter && is_present(member.id)).count();
        voters == 3 && !replica.is_readonly
    }

    async fn destroy_a_copy(&self) {
        let world = self.world;
        // One copy may go at a time: the quorum promises no more.
        if !world.within(AMBUSH, || world.machines.iter().all(|machine| self.is_whole(machine))).await {
            return;
        }
        let wipe = |what| {
            move |world: &World, node| {
                world.strike(node, world.pick(&[Death::Wipe, Death::Wipe, Death::LoseTable]), downtime(world));
                world.note(what, format_args!("n{node}"));
            }
        };
        match world.pick(&[0, 1, 2, 3]) {
            0 => _ = world.at(ACKNOWLEDGING, AMBUSH, wipe("the writer's disk is lost at the acknowledgement")).await,
            1 => {
                world.at(STAGING, AMBUSH, stall).await;
                world.at(HOLDING, AMBUSH, wipe("a holder's disk is lost after its reply")).await;
            }
            2 => self.drop_a_holder().await,
            _ => self.damage_a_part(),
        }
        if world.one_in(2) && world.at("refilling a replica", 2 * AMBUSH, |_, _| {}).await.is_some() {
            world
                .at(SENDING, AMBUSH, |world, donor| {
                    crash(world, donor);
                    world.note("a donor dies during a refill", format_args!("n{donor}"));
                })
                .await;
        }
    }

    /// DROP TABLE on one node, and CREATE TABLE after its restart.
    async fn drop_a_holder(&self) {
        let world = self.world;
        world.at(STAGING, AMBUSH, stall).await;
        let Some(node) = world.at(HOLDING, AMBUSH, |_, _| {}).await else { return };
        let name = world.machines[node].name.clone();
        let dropping =
            world.machines[node].ask(|it| async move { it.cluster.drop_replica(table::PATH, &name, AMBUSH).await });
        if let (Some(Ok(())), ()) = join(dropping, world.sleep(world.millis(0..300))).await {
            world.note("a replica is dropped", format_args!("n{node}"));
        }
        world.strike(node, Death::LoseTable, downtime(world));
    }

    fn damage_a_part(&self) {
        let (world, node) = (self.world, self.world.any_node());
        let Some(process) = world.machines[node].process() else { return };
        let Some(part) = process.replica.storage().snapshot().iter().find(|part| part.is_wide()).cloned() else {
            return;
        };
        std::fs::write(part.path().join("count.txt"), "").unwrap();
        world.note("a part is damaged", format_args!("{} on n{node}", part.name()));
        crash(world, node);
    }
}
