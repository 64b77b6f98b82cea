use std::fs;
use std::path::{Path, PathBuf};

use super::cluster::{outrun_the_log, write};
use super::*;
use crate::Op;

/// The newest of RocksDB's files with this ending.
fn log_file(dir: &Path, ending: &str) -> PathBuf {
    let files = fs::read_dir(dir.join("log")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == ending)).max().unwrap()
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn flip(path: &Path) {
    edit(path, |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 4;
    });
}

fn halve(path: &Path) {
    edit(path, |bytes| bytes.truncate(bytes.len() / 2));
}

pub fn copy(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let to = to.join(entry.file_name());
        if entry.path().is_dir() { copy(&entry.path(), &to) } else { _ = fs::copy(entry.path(), to).unwrap() }
    }
}

#[tokio::test]
async fn a_torn_tail_is_dropped_and_the_loss_of_synced_records_is_not_taken_for_one() {
    let mut cluster = Cluster::of(1).await;
    let dir = cluster.configs[0].data_dir.clone();
    // Half a header, a record cut short, a whole record with a wrong checksum, and a block of zeros.
    for tail in [&b"\x01\x02\x03"[..], b"1234\x20\x00\x01ab", b"1234\x02\x00\x01ab", &[0; 4096]] {
        write(&cluster.session(0).await, Op::set("/", tail.to_vec())).await;
        cluster.stop(0).await;
        edit(&log_file(&dir, "log"), |bytes| bytes.extend(tail));
        cluster.start(0).await;
        assert_eq!(cluster.get(0, "/").await.unwrap(), tail);
    }

    write(&cluster.session(0).await, Op::set("/", vec![1; 1000])).await;
    cluster.stop(0).await;
    let log = log_file(&dir, "log");
    flip(&log);
    let before = fs::read(&log).unwrap();
    let error = Keeper::start(cluster.configs[0].clone(), Environment::default()).await.err().unwrap();
    assert!(error.to_string().contains("synced records. No other node has a copy"), "{error}");
    assert!(fs::read(&log).unwrap() == before);
}

#[tokio::test]
async fn a_damaged_node_sets_its_files_aside_and_refills_under_a_new_id() {
    let damages: [fn(&Path); 8] = [
        |dir| flip(&log_file(dir, "log")),
        |dir| halve(&log_file(dir, "log")),
        |dir| fs::remove_file(log_file(dir, "log")).unwrap(),
        |dir| halve(&dir.join("log/CURRENT")),
        |dir| fs::remove_dir_all(dir.join("log")).unwrap(),
        |dir| flip(&dir.join("snapshot")),
        |dir| halve(&dir.join("snapshot")),
        |dir| fs::remove_file(dir.join("snapshot")).unwrap(),
    ];
    // The first node has no flag that names a peer.
    let mut cluster = Cluster::plan_chain(3);
    cluster.start_all().await;
    write(&cluster.session(1).await, Op::create("/kept", "kept")).await;
    let dir = cluster.configs[0].data_dir.clone();
    for (round, damage) in (1..).zip(damages) {
        until("three voters", || cluster.node(0).members().iter().filter(|it| it.is_voter).count() == 3).await;
        outrun_the_log(cluster.node(0), &cluster.session(0).await).await;
        let old = cluster.node(0).status();
        cluster.stop(0).await;
        damage(&dir);
        cluster.start(0).await;
        assert!(dir.join(format!("damaged-{round}/synced")).exists(), "round {round}");
        cluster.votes(0).await;
        let new = cluster.node(0).status();
        assert!(new.id != old.id && new.cluster == old.cluster);
        assert_eq!(cluster.get(0, "/kept").await.unwrap(), b"kept");
    }
}

#[tokio::test]
async fn a_directory_that_was_rolled_back_is_found_out_by_the_leader() {
    let mut cluster = Cluster::of(3).await;
    let [leader, follower, _] = cluster.roles().await;
    let dir = cluster.configs[follower].data_dir.clone();
    let (backup, old) = (dir.with_extension("backup"), cluster.node(follower).status().id);
    cluster.stop(follower).await;
    copy(&dir, &backup);
    cluster.start(follower).await;
    for _ in 0..5 {
        write(&cluster.session(follower).await, Op::set("/", "later")).await;
    }
    cluster.wipe(follower).await;
    fs::rename(backup, &dir).unwrap();

    cluster.start(follower).await;
    assert!(patiently(cluster.node(follower).failed()).await.contains("lacks entries that it had acknowledged"));
    cluster.stop(follower).await;
    cluster.start(follower).await;
    cluster.votes(follower).await;
    assert!(cluster.node(leader).members().iter().all(|member| member.id != old));
    assert_eq!(cluster.get(follower, "/").await.unwrap(), b"later");
}

#[tokio::test]
async fn nodes_that_are_all_damaged_found_no_empty_cluster() {
    let mut cluster = Cluster::of(2).await;
    for n in 0..2 {
        cluster.stop(n).await;
        halve(&log_file(&cluster.configs[n].data_dir, "log"));
    }
    for n in 0..2 {
        cluster.start(n).await;
    }
    let waits = |n| cluster.node(n).status().waiting_for.is_some_and(|it| it.contains("a member of the cluster"));
    until("their wait", || (0..2).all(waits)).await;
}

#[tokio::test]
async fn a_directory_that_was_rolled_back_while_all_were_stopped_acknowledges_nothing() {
    let mut cluster = Cluster::of(3).await;
    let dir = cluster.configs[2].data_dir.clone();
    let backup = dir.with_extension("backup");
    cluster.stop(2).await;
    copy(&dir, &backup);
    cluster.start(2).await;
    cluster.votes(2).await;
    for n in 0..2 {
        cluster.votes(n).await;
    }
    for n in 0..3 {
        cluster.stop(n).await;
    }
    fs::remove_dir_all(&dir).unwrap();
    fs::rename(backup, &dir).unwrap();

    cluster.start(2).await;
    let request = cluster.node(2).sync();
    cluster.start(0).await;
    cluster.start(1).await;
    assert_eq!(patiently(request).await, Err(crate::Error::OutcomeUnknown));
    assert!(patiently(cluster.node(2).failed()).await.contains("is older than"));
    cluster.stop(2).await;
    cluster.start(2).await;
    cluster.votes(2).await;
}

#[tokio::test]
async fn a_copy_of_a_directory_never_displaces_a_running_node() {
    let mut cluster = Cluster::of(3).await;
    let [leader, original, _] = cluster.roles().await;
    cluster.stop(original).await;
    let config = cluster.configs[original].clone();
    let data_dir = config.data_dir.with_extension("copy");
    copy(&config.data_dir, &data_dir);
    cluster.configs.push(Config {
        data_dir,
        peer_address: "peer:3".into(),
        client_address: "client:3".into(),
        ..config
    });
    cluster.nodes.push(None);
    cluster.start(original).await;
    assert!(cluster.refusal(3).await.contains("runs on a copy"));

    // With the original stopped it is a move, and the original is the one to be refused.
    cluster.stop(original).await;
    cluster.start(3).await;
    cluster.votes(3).await;
    cluster.votes(leader).await;
    cluster.start(original).await;
    assert!(patiently(cluster.node(original).failed()).await.contains("peer:3 runs on a copy"));

    cluster.stop(3).await;
    cluster.stop(original).await;
    cluster.start(original).await;
    until("the move back", || cluster.node(leader).members().iter().all(|it| it.peer_address != "peer:3")).await;
}

#[tokio::test]
async fn small_files_of_a_newer_release_are_refused_and_kept() {
    let mut cluster = Cluster::of(1).await;
    let dir = cluster.configs[0].data_dir.clone();
    until("the list of peers", || dir.join("peers").exists()).await;
    cluster.stop(0).await;
    for file in ["synced", "peers"].map(|name| dir.join(name)) {
        edit(&file, |bytes| bytes[0] = 2);
        assert!(cluster.refusal(0).await.contains("has format version 2"));
        edit(&file, |bytes| assert_eq!(std::mem::replace(&mut bytes[0], 1), 2));
    }
}
