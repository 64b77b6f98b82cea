use futures::future::join_all;

use super::*;
use crate::{Error, Op};

pub async fn write(session: &Session, op: Op) {
    patiently(session.multi(vec![op])).await.unwrap();
}

/// Writes until the node has trimmed its log beyond where it now ends.
pub async fn outrun_the_log(node: &Keeper, session: &Session) {
    let end = node.status().last_log_index;
    patiently(async {
        while node.status().trimmed_index <= end + 2 {
            write(session, Op::set("/", vec![0; 40 << 10])).await;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_lone_node_keeps_its_tree_and_takes_new_ports() {
    let dir = tempfile::tempdir().unwrap();
    let config = Config { snapshot_after_bytes: 64 << 10, ..Config::new(dir.path(), "lone") };
    for run in 0..3 {
        let keeper = Keeper::start(config.clone(), Environment::default()).await.unwrap();
        let session = patiently(keeper.open_session(PATIENCE)).await.unwrap();
        outrun_the_log(&keeper, &session).await;
        write(&session, Op::create_sequential("/run-", "")).await;
        assert_eq!(keeper.read(|tree| tree.children("/").filter(|name| name.starts_with("run-")).count()), run + 1);
        until("the new address", || keeper.members()[0].client_address == keeper.client_address()).await;
        keeper.shutdown().await;
        assert_eq!(session.multi(vec![]).await, Err(Error::OutcomeUnknown));
    }

    let snapshot = std::fs::read(dir.path().join("snapshot")).unwrap();
    std::fs::write(dir.path().join("snapshot"), &snapshot[..snapshot.len() - 1]).unwrap();
    let error = Keeper::start(config, Environment::default()).await.err().unwrap();
    assert!(error.to_string().starts_with("cannot read the keeper's snapshot: it is cut short. No other node"));
    assert!(dir.path().join("snapshot").exists());
}

#[tokio::test]
async fn writes_share_entries_and_take_effect_once_and_in_order_across_leaders() {
    let mut cluster = Cluster::of(3).await;
    let [leader, follower, other] = cluster.roles().await;
    let session = cluster.session(follower).await;
    write(&session, Op::create_ephemeral("/counter", "")).await;
    let watch = cluster.node(other).watch("/counter", false);
    let set = |version: i32| session.multi(vec![Op::set_if_version("/counter", version.to_string(), version)]);

    let mut writes: Vec<_> = (0..1000).map(set).collect();
    cluster.stop(leader).await;
    writes.extend((1000..2000).map(set));
    assert!(patiently(join_all(writes)).await.iter().all(Result::is_ok));
    patiently(watch.changed()).await;
    assert!(cluster.node(follower).status().raft_entries < 1100);

    cluster.start(leader).await;
    assert_eq!(cluster.get(leader, "/counter").await.unwrap(), b"1999");
}

#[tokio::test]
async fn a_leader_that_is_cut_off_commits_nothing_and_its_sessions_expire() {
    let cluster = Cluster::of(3).await;
    let [leader, follower, _] = cluster.roles().await;
    let open = |n| patiently(cluster.node(n).open_session(Duration::from_secs(4)));
    let (lost, kept) = (open(leader).await.unwrap(), open(follower).await.unwrap());
    write(&lost, Op::create_ephemeral("/lost", "")).await;
    write(&kept, Op::create_ephemeral("/kept", "")).await;

    cluster.switch.cut(&cluster.configs[leader].peer_address);
    let late = lost.multi(vec![Op::create("/late", "")]);
    until("the expiry", || !cluster.node(follower).tree().exists("/lost")).await;
    assert!(!cluster.node(leader).status().has_quorum);
    cluster.switch.heal();
    assert_eq!(patiently(late).await, Err(Error::SessionExpired));
    patiently(lost.expired()).await;
    assert_eq!(cluster.get(leader, "/late").await, None);
    assert!(cluster.get(leader, "/kept").await.is_some());
}

#[tokio::test]
async fn a_lagging_node_installs_a_snapshot_and_all_restart_from_theirs() {
    let mut cluster = Cluster::of(3).await;
    let [leader, lagging, _] = cluster.roles().await;
    let session = cluster.session(leader).await;
    cluster.stop(lagging).await;
    write(&session, Op::create("/early", vec![7; 300 << 10])).await;
    outrun_the_log(cluster.node(leader), &session).await;
    write(&session, Op::create("/late", "late")).await;

    for _ in 0..2 {
        cluster.start_all().await;
        for n in 0..3 {
            assert!(cluster.get(n, "/early").await.unwrap() == vec![7; 300 << 10]);
            assert_eq!(cluster.get(n, "/late").await.unwrap(), b"late");
        }
        let status = cluster.node(lagging).status();
        assert!(status.raft_entries < status.applied_index, "{status:?}");
        for n in 0..3 {
            cluster.stop(n).await;
        }
    }
}

#[tokio::test]
async fn a_wiped_node_comes_back_as_a_new_voter() {
    let mut cluster = Cluster::of(3).await;
    let [wiped, second, third] = cluster.roles().await;
    write(&cluster.session(second).await, Op::create("/kept", "kept")).await;
    let old = cluster.node(wiped).status();
    cluster.wipe(wiped).await;
    cluster.start(wiped).await;

    let id = cluster.node(wiped).status().id;
    until("its vote", || cluster.node(third).members().iter().any(|member| member.id == id && member.is_voter)).await;
    assert_eq!(cluster.get(wiped, "/kept").await.unwrap(), b"kept");
    assert!(id != old.id && cluster.node(wiped).status().cluster == old.cluster);
    assert_eq!(cluster.node(wiped).members().len(), 3);
    cluster.stop(second).await;
    write(&cluster.session(wiped).await, Op::delete("/kept")).await;
}

#[tokio::test]
async fn two_wiped_nodes_neither_found_a_cluster_nor_make_a_quorum() {
    let mut cluster = Cluster::of(3).await;
    for n in 0..3 {
        if n < 2 { cluster.wipe(n).await } else { cluster.stop(n).await }
    }
    let waits_for = |node: &Keeper, what| node.status().waiting_for.is_some_and(|reason| reason.contains(what));
    cluster.start(0).await;
    cluster.start(1).await;
    until("the survey", || waits_for(cluster.node(0), "peer:2 to answer")).await;
    cluster.start(2).await;
    until("the application", || (0..2).all(|n| waits_for(cluster.node(n), "rafthouse recover"))).await;
    assert!(tokio::time::timeout(Duration::from_secs(3), cluster.node(2).sync()).await.is_err());
    assert!((0..2).all(|n| cluster.node(n).status().cluster.is_none()));
}

#[tokio::test]
async fn a_disk_of_another_cluster_stops_its_node() {
    let mut cluster = Cluster::of(3).await;
    cluster.wipe(0).await;
    let stranger =
        Keeper::start(Config::new(&cluster.configs[0].data_dir, "n0"), Environment::default()).await.unwrap();
    patiently(stranger.sync()).await.unwrap();
    stranger.shutdown().await;
    cluster.start(0).await;
    assert!(patiently(cluster.node(0).failed()).await.contains("belongs to another cluster"));
}

#[tokio::test]
async fn founders_beyond_three_are_learners_that_take_writes() {
    let cluster = Cluster::of(4).await;
    write(&cluster.session(3).await, Op::create("/from", "learner")).await;
    assert_eq!(cluster.get(0, "/from").await.unwrap(), b"learner");
    assert_eq!(cluster.node(3).status().role, Role::Learner);
}

#[tokio::test]
async fn dropping_the_last_handle_closes_the_files_at_once() {
    let mut cluster = Cluster::of(1).await;
    cluster.nodes[0] = None;
    crate::store::RocksStore::open(&cluster.configs[0].data_dir).unwrap();
}

#[tokio::test]
async fn a_disk_of_another_cluster_stops_its_node_even_if_that_starts_first() {
    let mut cluster = Cluster::of(3).await;
    cluster.wipe(0).await;
    cluster.stop(1).await;
    cluster.stop(2).await;
    let peers = std::mem::take(&mut cluster.configs[0].peers);
    for peers in [Vec::new(), peers] {
        cluster.nodes[0] = None;
        cluster.configs[0].peers = peers;
        cluster.start(0).await;
        cluster.votes(0).await;
    }
    cluster.start(1).await;
    cluster.start(2).await;
    assert!(patiently(cluster.node(0).failed()).await.contains("belongs to another cluster"));
    write(&cluster.session(1).await, Op::create("/alive", "")).await;
}

#[tokio::test]
async fn founders_that_are_all_wiped_found_nothing_while_their_cluster_calls() {
    let mut cluster = Cluster::plan_chain(3);
    cluster.configs[0].peers = vec!["peer:0".into()];
    assert!(cluster.refusal(0).await.contains("--peers names one node"));
    for config in &mut cluster.configs[..2] {
        (config.peers, config.join) = (vec!["peer:0".into(), "peer:1".into()], None);
    }
    cluster.start_all().await;
    cluster.wipe(0).await;
    cluster.wipe(1).await;
    cluster.start(0).await;
    cluster.start(1).await;
    let is_missed = |n| cluster.node(n).status().waiting_for.is_some_and(|it| it.contains("still lists this address"));
    until("a call", || (0..2).any(is_missed)).await;
    assert!(tokio::time::timeout(Duration::from_secs(2), cluster.node(0).sync()).await.is_err());
    assert!((0..2).all(|n| cluster.node(n).status().cluster.is_none()));
}
