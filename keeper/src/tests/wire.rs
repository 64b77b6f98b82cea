//! What ordinary client libraries hide or never send, in raw frames.

use bytes::{Buf, Bytes};
use rafthouse_common::net::{Network, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::Op;

fn int(value: i32) -> Vec<u8> {
    value.to_be_bytes().into()
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&int(bytes.as_ref().len() as i32), bytes.as_ref()].concat()
}

fn create(path: &str, permissions: i32, flags: i32) -> Vec<u8> {
    [sized(path), int(-1), int(1), int(permissions), sized("world"), sized("anyone"), int(flags)].concat()
}

fn read(path: &str, watch: bool) -> Vec<u8> {
    [sized(path), vec![watch.into()]].concat()
}

/// As [`Client::reply`] gives it.
fn event(kind: i32, path: &str) -> (i32, i32, Bytes) {
    (-1, 0, [int(kind), int(3), sized(path)].concat().into())
}

struct Client {
    stream: Stream,
    session: i64,
    password: Bytes,
}

impl Client {
    async fn connect(cluster: &Cluster, n: usize, session: i64, password: &[u8]) -> Client {
        Client::try_connect(cluster, n, session, password).await.unwrap()
    }

    async fn try_connect(cluster: &Cluster, n: usize, session: i64, password: &[u8]) -> Option<Client> {
        let stream = Plug(cluster.switch.clone(), "test".into()).connect(&format!("client:{n}")).await.unwrap();
        let mut client = Client { stream, session, password: Bytes::new() };
        let request = [vec![0; 12], int(100_000), session.to_be_bytes().into(), sized(password)].concat();
        client.stream.writer.write_all(&sized(request)).await.ok()?;
        let mut reply = client.frame().await?;
        assert_eq!(reply.len(), 36);
        let timeout_ms = reply.split_to(8).get_i64();
        (client.session, client.password) = (reply.get_i64(), reply.slice(4..));
        assert_eq!(timeout_ms, if client.session == 0 { 0 } else { 40_000 });
        Some(client)
    }

    /// `None` once the node has closed the connection.
    async fn frame(&mut self) -> Option<Bytes> {
        let mut frame = vec![0; patiently(self.stream.reader.read_u32()).await.ok()? as usize];
        self.stream.reader.read_exact(&mut frame).await.ok()?;
        Some(frame.into())
    }

    /// The opcode doubles as the xid.
    async fn send(&mut self, opcode: i32, body: &[u8]) {
        self.stream.writer.write_all(&sized([&int(opcode), &int(opcode), body].concat())).await.unwrap();
    }

    /// The xid, code and body.
    async fn reply(&mut self) -> (i32, i32, Bytes) {
        let mut frame = self.frame().await.unwrap();
        let (xid, _zxid) = (frame.get_i32(), frame.get_i64());
        (xid, frame.get_i32(), frame)
    }

    async fn code_of(&mut self, opcode: i32, body: &[u8]) -> i32 {
        self.send(opcode, body).await;
        let (xid, code, _) = self.reply().await;
        assert_eq!(xid, opcode);
        code
    }
}

#[tokio::test]
async fn pipelined_reads_and_events_fall_between_the_right_writes() {
    let cluster = Cluster::of(1).await;
    let mut client = Client::connect(&cluster, 0, 0, b"").await;
    client.send(1, &create("/a", 31, 0)).await;
    client.send(4, &read("/a", true)).await;
    client.send(8, &read("/a", true)).await;
    client.send(2, &[sized("/a"), int(-1)].concat()).await;
    client.send(3, &read("/a", false)).await;
    client.send(-11, &[]).await;
    assert_eq!(client.reply().await, (1, 0, sized("/a").into()));
    assert_eq!(client.reply().await.2[..4], int(-1), "null data stays null");
    assert_eq!(client.reply().await, (8, 0, int(0).into()));
    assert_eq!(client.reply().await, event(2, "/a"));
    for (xid, code) in [(2, 0), (3, -101), (-11, 0)] {
        assert_eq!(client.reply().await, (xid, code, Bytes::new()));
    }
    assert_eq!(client.frame().await, None);
}

#[tokio::test]
async fn a_session_moves_to_another_node_with_its_watches() {
    let cluster = Cluster::of(3).await;
    let session = cluster.session(0).await;
    let since = session.multi(["/set", "/same", "/gone"].map(|path| Op::create(path, "")).into()).await.unwrap().zxid;
    session.multi(vec![Op::set("/set", "1"), Op::delete("/gone"), Op::create("/new", "")]).await.unwrap();

    let mut old = Client::connect(&cluster, 0, 0, b"").await;
    assert_eq!(Client::connect(&cluster, 0, old.session, &[0; 16]).await.session, 0);
    assert_eq!(old.code_of(11, &[]).await, 0);
    let mut new = Client::connect(&cluster, 1, old.session, &old.password).await;
    assert_eq!((new.session, old.frame().await), (old.session, None));

    let list = |paths: &[&str]| [int(paths.len() as i32), paths.iter().flat_map(sized).collect()].concat();
    let lists = [list(&["/set", "/same", "/gone"]), list(&["/new", "/never"]), list(&["/"])].concat();
    new.send(101, &[since.to_be_bytes().into(), lists].concat()).await;
    for expected in [event(3, "/set"), event(2, "/gone"), event(1, "/new"), event(4, "/"), (101, 0, Bytes::new())] {
        assert_eq!(new.reply().await, expected);
    }
    for code in [0, -121] {
        assert_eq!(new.code_of(18, &[sized("/never"), int(2)].concat()).await, code);
    }
    session.multi(vec![Op::create("/never", ""), Op::set("/same", "")]).await.unwrap();
    assert_eq!(new.reply().await, event(3, "/same"));
}

#[tokio::test]
async fn refused_requests_never_reach_the_log() {
    let cluster = Cluster::of(1).await;
    let mut client = Client::connect(&cluster, 0, 0, b"").await;
    let requests = cluster.node(0).status().requests;
    for (opcode, body, code) in [
        (1, [sized("/no-acl"), int(-1), int(0), int(0)].concat(), -114),
        (1, create("/a", 31, 9), -8),
        (1, create("relative", 31, 0), -8),
        (21, [create("/ttl", 31, 5), vec![0; 8]].concat(), -8),
        (5, sized("/cut-short"), -5),
        (100, [int(0), sized("sasl"), sized("user:password")].concat(), -115),
    ] {
        assert_eq!(client.code_of(opcode, &body).await, code);
    }
    assert_eq!(client.frame().await, None);
    assert_eq!(cluster.node(0).status().requests, requests);

    let mut client = Client::connect(&cluster, 0, 0, b"").await;
    client.stream.writer.write_all(&int(1 << 20)).await.unwrap();
    assert_eq!(client.frame().await, None);
}

#[tokio::test]
async fn a_client_that_does_not_read_holds_up_no_one_and_loses_nothing() {
    let cluster = Cluster::of(1).await;
    cluster.session(0).await.multi(vec![Op::create("/large", vec![5; 500_000])]).await.unwrap();
    let mut slow = Client::connect(&cluster, 0, 0, b"").await;
    for _ in 0..50 {
        slow.send(4, &read("/large", false)).await;
    }
    slow.send(1, &create("/last", 31, 0)).await;
    assert_eq!(Client::connect(&cluster, 0, 0, b"").await.code_of(1, &create("/other", 31, 0)).await, 0);
    assert_eq!(cluster.get(0, "/last").await, None);
    for _ in 0..50 {
        assert_eq!(slow.reply().await.2.len(), 4 + 500_000 + 68);
    }
    assert_eq!(slow.reply().await, (1, 0, sized("/last").into()));
}

#[tokio::test]
async fn clickhouse_keepers_extensions_do_what_its_flags_promise() {
    let cluster = Cluster::of(1).await;
    let mut client = Client::connect(&cluster, 0, 0, b"").await;
    client.send(4, &read("/keeper/feature_flags", false)).await;
    assert_eq!(client.reply().await.2[..7], sized([0xf8, 0, 0]));
    for (path, flags) in [("/a", 0), ("/a", 0), ("/a/kept", 0), ("/a/own", 1)] {
        client.send(502, &create(path, 31, flags)).await;
        assert_eq!(client.reply().await, (502, 0, sized(path).into()));
    }
    let item = |opcode, code, body: &[u8]| [&int(opcode), &[0][..], &int(code), body].concat();
    let end = [int(-1), vec![1], int(-1)].concat();
    client.send(3, &read("/a", false)).await;
    let stat = client.reply().await.2.to_vec();
    let list = |filter| item(500, -1, &[read("/a", false), vec![filter]].concat());
    client.send(22, &[list(1), item(3, -1, &read("/b", false)), list(2), end.clone()].concat()).await;
    let listed = |name| item(500, 0, &[int(1), sized(name), stat.clone()].concat());
    assert_eq!(client.reply().await.2, [listed("kept"), item(3, -101, &[]), listed("own"), end].concat());
    let on = |path, number| [sized(path), int(number)].concat();
    for (opcode, body, code) in [
        (501, on("/a", -1), -110),
        (501, on("/a", 0), -110),
        (501, on("/a", 1), 0),
        (503, on("/a", 2), -111),
        (503, on("/a", 3), 0),
        (503, on("/a", 3), 0),
        (501, on("/a", -1), 0),
        (503, on("/", 100), -8),
        (2, on("/keeper/api_version", -1), -8),
        (1, create("/keeper/a", 31, 0), -8),
        (1, create("/keepers", 31, 0), 0),
    ] {
        assert_eq!(client.code_of(opcode, &body).await, code, "{opcode} {body:?}");
    }
}

#[tokio::test]
async fn reads_and_events_cannot_pile_up_without_bound() {
    let cluster = Cluster::of(1).await;
    let (session, long_path) = (cluster.session(0).await, format!("/{}", "n".repeat(1_000_000)));
    session.multi(vec![Op::create("/large", vec![5; 1_000_000]), Op::create(&long_path, "")]).await.unwrap();
    let mut client = Client::connect(&cluster, 0, 0, b"").await;
    assert_eq!(client.code_of(22, &multi_read(4, &read("/large", false), 20_000)).await, -8);

    assert_eq!(client.code_of(106, &[sized("/"), int(1)].concat()).await, 0);
    for _ in 0..10 {
        session.multi(vec![Op::set(&long_path, ""); 8]).await.unwrap();
    }
    let mut events = 0;
    while client.frame().await.is_some() {
        events += 1;
    }
    assert!(events < 20, "{events}");
}

fn multi_read(opcode: i32, body: &[u8], count: usize) -> Vec<u8> {
    [[&int(opcode), &[0][..], &int(-1), body].concat().repeat(count), int(-1), vec![1], int(-1)].concat()
}

#[tokio::test]
async fn a_multi_read_is_charged_for_the_children_that_it_filters_out() {
    let cluster = Cluster::of(1).await;
    cluster.session(0).await.multi(vec![Op::create_sequential("/n", ""); 1000]).await.unwrap();
    let mut client = Client::connect(&cluster, 0, 0, b"").await;
    for (count, code) in [(10, 0), (3000, -8)] {
        assert_eq!(client.code_of(22, &multi_read(500, &[read("/", false), vec![2]].concat(), count)).await, code);
    }
}

#[tokio::test]
async fn a_node_with_too_much_unsent_drops_the_client_with_the_most() {
    let cluster = Cluster::of(1).await;
    cluster.session(0).await.multi(vec![Op::create("/large", vec![5; 1_000_000])]).await.unwrap();
    let mut stalled = Vec::new();
    for count in [60, 65, 60, 60, 60] {
        let mut client = Client::connect(&cluster, 0, 0, b"").await;
        client.send(22, &multi_read(4, &read("/large", false), count)).await;
        stalled.push((patiently(client.stream.reader.read_u32()).await.unwrap(), client));
    }
    for (n, (size, mut client)) in stalled.into_iter().enumerate() {
        let is_whole = patiently(client.stream.reader.read_exact(&mut vec![0; size as usize])).await.is_ok();
        assert_eq!(is_whole, n != 1, "{n}");
    }
}

#[tokio::test]
async fn a_node_refuses_connections_and_new_sessions_beyond_its_limits() {
    let mut cluster = Cluster::plan(3);
    (cluster.configs[0].clients_max, cluster.configs[1].sessions_max) = (1, 1);
    cluster.start_all().await;
    let first = Client::connect(&cluster, 0, 0, b"").await;
    patiently(cluster.node(1).sync()).await.unwrap();
    for n in 0..2 {
        assert!(Client::try_connect(&cluster, n, 0, b"").await.is_none(), "{n}");
    }
    assert_eq!(Client::connect(&cluster, 1, first.session, &first.password).await.session, first.session);
}

#[tokio::test]
async fn reconfig_is_disabled_unless_the_node_allows_it() {
    for (allows_reconfig, code) in [(false, -123), (true, 0)] {
        let mut cluster = Cluster::plan(1);
        cluster.configs[0].allows_reconfig = allows_reconfig;
        cluster.start_all().await;
        let mut client = Client::connect(&cluster, 0, 0, b"").await;
        assert_eq!(client.code_of(16, &int(-1).repeat(5)).await, code);
    }
}
