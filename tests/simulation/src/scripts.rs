//! Stories told step by step, for faults that random ones bring about too rarely. Every read is judged here too.

use std::time::Duration;

use rafthouse_replication::{Optimization, Quorum, ReplicaStatus};

use crate::clients::Clients;
use crate::history::Outcome;
use crate::machine::{Death, Node, Process};
use crate::story::{PATIENCE, play, recovery, settle};
use crate::table;
use crate::world::World;

const SECOND: Duration = Duration::from_secs(1);

/// The seed gives three nodes, which save snapshots often.
fn script_from_the_start(steps: impl AsyncFnOnce(&World, &Clients<'_>) + Send) {
    let tell = || play(1, async |cluster, clients| steps(&cluster.world, clients).await);
    crate::runner::on_new_thread("script".into(), tell).expect("the script has failed");
}

/// Runs on a cluster at rest.
fn script(steps: impl AsyncFnOnce(&World, &Clients<'_>) + Send) {
    script_from_the_start(async |world, clients| {
        settle(world).await;
        steps(world, clients).await;
    });
}

async fn insert(clients: &Clients<'_>, node: Node, partitions: &[u8]) {
    let statement = clients.statement_in(partitions, Quorum::Default, PATIENCE);
    assert_eq!(clients.send(&statement, node).await, Outcome::Stored);
}

async fn optimize(world: &World, node: Node) {
    let optimized = world.machines[node].ask(|it| async move {
        it.replica.optimize(Optimization { is_final: true, ..Optimization::default() }, PATIENCE).await
    });
    assert_eq!(optimized.await, Some(Ok(())));
}

async fn until(world: &World, node: Node, holds: impl Fn(&Process, ReplicaStatus) -> bool) {
    let look = || world.machines[node].process().is_some_and(|it| holds(&it, it.replica.status()));
    assert!(world.within(PATIENCE, look).await, "{:?}", world.machines[node].process().map(|it| it.replica.status()));
}

#[test]
fn a_refill_that_fetches_a_later_merge_shows_its_statements_whole() {
    script(async |world, clients| {
        insert(clients, 0, &[0]).await;
        settle(world).await;
        world.strike(2, Death::LoseTable, SECOND);
        world.at("refilling a replica", PATIENCE, |world, node| world.machines[node].room.set(Some(0))).await.unwrap();
        insert(clients, 0, &[0, 1]).await;
        optimize(world, 0).await;
        world.sleep(SECOND).await;
        world.machines[2].room.set(None);
        recovery(world, clients).await;
    });
}

#[test]
fn a_refill_ends_although_only_the_lost_disk_had_done_a_merge() {
    script(async |world, clients| {
        insert(clients, 0, &[0]).await;
        settle(world).await;
        world.machines[1..].iter().for_each(|machine| machine.room.set(Some(0)));
        optimize(world, 0).await;
        world.sleep(SECOND).await;
        world.strike(0, Death::LoseTable, SECOND);
        until(world, 0, |_, status| !status.is_readonly && status.queue_size == 0).await;
        world.machines.iter().for_each(|machine| machine.room.set(None));
        recovery(world, clients).await;
    });
}

#[test]
fn a_drop_outlasts_a_crash_before_its_checkpoint_and_reaches_a_replica_that_was_down() {
    for death in [Death::Kill, Death::PowerCut] {
        script(async |world, clients| {
            clients.insert_scratch(0).await;
            settle(world).await;
            world.strike(2, Death::Kill, 5 * SECOND);
            clients.insert_scratch(0).await;
            let crash = world.at("carried out a drop", PATIENCE, move |world, node| world.strike(node, death, SECOND));
            let (crashed, ()) = futures::join!(crash, clients.remove_scratch(0, false));
            assert!(crashed.is_some());
            recovery(world, clients).await;
            assert!((0..3).all(|node| clients.rows(node).is_some_and(|(_, scratch)| scratch.is_empty())));
        });
    }
}

#[test]
fn a_lost_replica_whose_peers_were_dropped_says_so() {
    script(async |world, clients| {
        world.strike(0, Death::Kill, 30 * SECOND);
        for _ in 0..40 {
            insert(clients, 1, &[0]).await;
        }
        world.sleep(3 * SECOND).await;
        for machine in &world.machines[1..] {
            let name = machine.name.clone();
            let dropped = machine.ask(|it| async move { it.cluster.drop_replica(table::PATH, &name, PATIENCE).await });
            assert_eq!(dropped.await, Some(Ok(())));
        }
        until(world, 0, |_, status| status.last_exception.is_some_and(|it| it.contains("has been dropped"))).await;
        assert_eq!(clients.read(0), None);
    });
}

#[test]
fn merges_go_on_while_the_leaders_disk_is_full() {
    script(async |world, clients| {
        let leader = world.machines.iter().position(|it| it.process().unwrap().replica.status().is_leader).unwrap();
        let other = world.other_node(leader);
        world.machines[leader].room.set(Some(0));
        for _ in 0..12 {
            insert(clients, other, &[0]).await;
        }
        until(world, other, |process, _| process.replica.storage().snapshot().len() < 12).await;
        world.machines[leader].room.set(None);
        recovery(world, clients).await;
    });
}

#[test]
fn a_jump_of_the_clocks_leaves_a_retry_its_five_minutes() {
    script(async |world, clients| {
        let statement = clients.statement_in(&[0], Quorum::Default, PATIENCE);
        assert_eq!(clients.send(&statement, 0).await, Outcome::Stored);
        world.machines.iter().for_each(|machine| machine.clock_error_ms.set(7_200_000));
        insert(clients, 0, &[0]).await;
        world.sleep(290 * SECOND).await;
        assert_eq!(clients.send(&statement, 1).await, Outcome::Duplicate);
        let ids = |it: &Process| it.cluster.keeper().tree().children(&format!("{}/blocks", table::PATH)).count();
        until(world, 0, |process, _| ids(process) == 1).await;
    });
}

#[test]
fn a_retry_waits_for_the_only_holder_of_its_rows() {
    script(async |world, clients| {
        let statement = clients.statement_in(&[0, 1], Quorum::Exactly(1), 3 * SECOND);
        world.machines[1..].iter().for_each(|machine| machine.room.set(Some(0)));
        assert_eq!(clients.send(&statement, 0).await, Outcome::Stored);
        // The stage that is still on its way to the peers must find their disks full.
        world.sleep(SECOND).await;
        world.strike(0, Death::PowerCut, 10 * SECOND);
        world.machines.iter().for_each(|machine| machine.room.set(None));
        assert_eq!(clients.send(&statement, 1).await, Outcome::Unknown);
        settle(world).await;
        assert_eq!(clients.send(&statement, 1).await, Outcome::Duplicate);
        recovery(world, clients).await;
    });
}

#[test]
fn a_keeper_whose_log_fails_as_it_is_admitted_stops() {
    script_from_the_start(async |world, clients| {
        let fail = |world: &World, _| world.machines[1].fails_log_syncs.set(true);
        assert_eq!(world.at("founding the cluster", PATIENCE, fail).await, Some(0));
        assert!(world.within(PATIENCE, || !world.machines[1].is_up()).await, "it runs on without a log");
        world.machines[1].fails_log_syncs.set(false);
        recovery(world, clients).await;
    });
}

#[test]
fn a_keeper_that_loses_power_before_it_confirms_a_snapshot_catches_up() {
    script(async |world, clients| {
        world.strike(2, Death::Kill, 30 * SECOND);
        for _ in 0..100 {
            insert(clients, 0, &[0]).await;
        }
        let cut_power = |world: &World, node| world.strike(node, Death::PowerCut, SECOND);
        assert_eq!(world.at("caught up by the leader's snapshot", PATIENCE, cut_power).await, Some(2));
        recovery(world, clients).await;
    });
}
