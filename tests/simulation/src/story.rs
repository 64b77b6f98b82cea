//! One run: clients work while faults strike, then all is healed, and the cluster must come to rest by itself.

use std::collections::BTreeSet;
use std::fs;
use std::pin::pin;
use std::time::Duration;

use futures::future::{join_all, select};
use rafthouse_replication::Quorum;

use crate::clients::Clients;
use crate::cluster::Cluster;
use crate::faults::Faults;
use crate::history::{Outcome, Verdict};
use crate::machine::{Death, Machine, Process};
use crate::table;
use crate::world::World;

const TROUBLE: Duration = Duration::from_secs(12);
const WRITERS: usize = 4;
/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Run {
    /// A hash of every message between nodes, log event and disk operation, each with its time.
    pub trace: u64,
    pub reached: BTreeSet<String>,
}

/// Panics if a promise is broken.
pub fn run(seed: u64) -> Run {
    play(seed, async |cluster, clients| {
        trouble(cluster, clients).await;
        recovery(&cluster.world, clients).await;
    })
}

/// Starts a cluster on this thread, and reads from every node for as long as `story` lasts.
pub fn play(seed: u64, story: impl AsyncFnOnce(&Cluster, &Clients<'_>)) -> Run {
    let dir = tempfile::tempdir().unwrap();
    let cluster = Cluster::start(World::create(seed, dir.path()));
    let (world, clients) = (&*cluster.world, Clients::new(&cluster));
    cluster.play(async {
        let readers = join_all((0..world.machines.len()).map(|node| clients.keep_reading(node)));
        select(readers, pin!(story(&cluster, &clients))).await;
    });
    let run = Run { trace: world.trace(), reached: world.reached() };
    world.machines.iter().for_each(|machine| machine.die(Death::Kill, Duration::MAX, &mut world.rng()));
    cluster.end_and_start_processes();
    run
}

async fn trouble(cluster: &Cluster, clients: &Clients<'_>) {
    let world = &*cluster.world;
    // With `insert_quorum = 1`, losing a disk may lose rows.
    let may_destroy = !world.one_in(4);
    let quorums = [Quorum::Default, Quorum::Default, if may_destroy { Quorum::Majority } else { Quorum::Exactly(1) }];
    if !world.one_in(5) {
        settle(world).await;
    }
    let (faults, until) = (Faults { cluster, world }, world.now() + TROUBLE);
    // A replica that is the table's only one so far takes inserts alone.
    let has_all_replicas =
        |machine: &Machine| machine.process().is_some_and(|it| it.replica.status().total_replicas > 1);
    let may_destroy = may_destroy && world.machines.iter().all(has_all_replicas);
    futures::join!(
        faults.keep_disturbing(until, may_destroy),
        faults.keep_disturbing(until, false),
        join_all((0..WRITERS).map(|_| clients.keep_inserting(until, &quorums))),
        join_all((0..world.machines.len()).map(|node| clients.keep_reading_sequentially(node, until))),
        clients.keep_optimizing(until),
        clients.keep_changing(until),
    );
}

pub async fn recovery(world: &World, clients: &Clients<'_>) {
    world.note("the faults are over", format_args!("all must come to rest"));
    settle(world).await;
    for node in 0..world.machines.len() {
        let outcome = clients.send(&clients.statement(Quorum::Default, PATIENCE), node).await;
        assert_eq!(outcome, Outcome::Stored, "an insert on n{node} after the faults");
    }
    settle(world).await;
    for node in 0..world.machines.len() {
        clients.forget_rows();
        let view = clients.read(node).expect("a replica at rest answers");
        clients.history.borrow().conclude(&view).unwrap_or_else(|fault| panic!("n{node} at the end: {fault}"));
        let (rows, scratch) = clients.rows(node).expect("it has just answered");
        clients.ledger.borrow().conclude(&rows, &scratch).unwrap_or_else(|fault| panic!("n{node} at the end: {fault}"));
    }
}

pub async fn settle(world: &World) {
    let deadline = world.now() + PATIENCE;
    while let Err(unrest) = at_rest(world) {
        assert!(world.now() < deadline, "the cluster does not come to rest: {unrest}");
        world.sleep(Duration::from_millis(200)).await;
    }
}

fn at_rest(world: &World) -> Verdict {
    let mut listings = BTreeSet::new();
    for machine in &world.machines {
        let process = machine.process().ok_or_else(|| format!("{} has no table", machine.name))?;
        is_idle(&process, world.machines.len()).map_err(|unrest| format!("{} {unrest}", machine.name))?;
        let parts = process.replica.storage().snapshot();
        listings.insert(Vec::from_iter(parts.iter().map(|part| (part.name().to_string(), part.checksum()))));
    }
    if listings.len() > 1 { Err(format!("the replicas' parts differ: {listings:?}")) } else { Ok(()) }
}

fn is_idle(Process { cluster, replica, .. }: &Process, nodes: usize) -> Verdict {
    let (status, keeper, table) = (replica.status(), cluster.keeper().status(), replica.storage());
    if let Some(mutation) = replica.mutations().unwrap().iter().find(|mutation| !mutation.is_done) {
        return Err(format!("has not done mutation {}", mutation.id));
    }
    if status.is_readonly || status.queue_size > 0 || status.active_replicas < nodes || status.last_exception.is_some()
    {
        return Err(format!("has {status:?}"));
    }
    if keeper.members.len() != nodes || keeper.members.iter().filter(|member| member.is_voter).count() != 3 {
        return Err(format!("has the members {:?}", keeper.members));
    }
    if !table.stages().is_empty() {
        return Err(format!("keeps the stages {:?}", table.stages()));
    }
    let (tree, parts) = (cluster.keeper().tree(), table.snapshot());
    let children = |node| {
        BTreeSet::from_iter(
            tree.children(&format!("{}/replicas/{}/{node}", table::PATH, cluster.name())).map(String::from),
        )
    };
    let names =
        |only_wide: bool| parts.iter().filter(move |it| it.is_wide() || !only_wide).map(|it| it.name().to_string());
    if !children("queue").is_empty() || children("parts") != names(false).collect() {
        return Err(format!("has recorded the queue {:?} and the parts {:?}", children("queue"), children("parts")));
    }
    let files = fs::read_dir(table.dir()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let files: BTreeSet<_> = files.filter(|name| !["parts.log", "detached"].contains(&name.as_str())).collect();
    if files != names(true).collect() { Err(format!("has the files {files:?}")) } else { Ok(()) }
}
