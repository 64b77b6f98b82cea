use super::image::Loader;
use super::*;
use crate::acl::{AclEntry, digest, permission};
use crate::error::Code;
use crate::limits::{CLIENT_IDENTITIES_MAX, DATA_SIZE_MAX, PATH_DEPTH_MAX};
use crate::op::{CreateMode, Ref, Stat};
use crate::{is_valid_path, text};

const ORIGIN: Origin = Origin { node: 7, run: 1, token: 0 };
const SESSION: SessionId = 1;
const PASSWORD: Password = [9; 16];

#[derive(Default)]
struct Heard {
    effects: Vec<String>,
    outcomes: Vec<Outcome>,
}

impl Observer for Heard {
    fn effect(&mut self, _: Zxid, effect: Effect) {
        self.effects.push(match effect {
            Effect::Changed { event, path, .. } => format!("{event:?} {path}"),
            other => format!("{other:?}"),
        });
    }

    fn outcome(&mut self, _: State, _: Origin, outcome: Outcome) {
        self.outcomes.push(outcome);
    }
}

fn proposal(origin: Origin, number: u64, request: &Request) -> Proposal {
    let mut requests = Vec::new();
    request.encode(true, &mut requests);
    let batch = Batch { origin, number, unanswered_from: number, requests: requests.into() };
    Proposal { time_ms: 1000, command: Command::Batch(batch) }
}

fn write_request(ops: Vec<Op>) -> Request {
    Request::Write { session: SESSION, generation: SESSION, ops }
}

impl Machine {
    fn with_session() -> Machine {
        let mut machine = Machine::default();
        machine.request(&Request::OpenSession { timeout_ms: 4000, password: Some(PASSWORD), address: None }).unwrap();
        machine
    }

    fn hear(&mut self, proposal: &Proposal) -> Heard {
        let mut heard = Heard::default();
        self.apply(proposal, &mut heard).unwrap();
        heard
    }

    fn request(&mut self, request: &Request) -> Outcome {
        let number = self.progress(ORIGIN).map_or(0, |progress| progress.applied) + 1;
        self.hear(&proposal(ORIGIN, number, request)).outcomes.remove(0)
    }

    fn code_of(&mut self, op: Op) -> Option<Code> {
        self.multi([op]).err().map(|error| error.failed_op().unwrap().1)
    }

    fn restored(&self) -> Machine {
        let mut loader = Loader::default();
        self.image().for_each(|chunk| loader.push(&chunk).unwrap());
        loader.finish().unwrap()
    }

    /// Returns what was deleted.
    fn reap_at(&mut self, time_ms: i64, paths: Vec<String>) -> Vec<String> {
        self.hear(&Proposal { time_ms, command: Command::Reap(paths) }).effects
    }

    fn multi(&mut self, ops: impl IntoIterator<Item = Op>) -> Outcome {
        self.request(&write_request(ops.into_iter().collect()))
    }
}

fn listing(tree: &Tree, path: &str) -> Vec<(String, Vec<u8>, Stat, Option<u64>)> {
    let (data, stat) = tree.get(path).unwrap();
    let below = tree.children(path).flat_map(|name| listing(tree, &format!("{}/{name}", path.trim_end_matches('/'))));
    [(path.into(), data.into(), stat, tree.next_sequence(path))].into_iter().chain(below).collect()
}

#[test]
fn later_ops_use_the_numbers_that_earlier_ones_took() {
    let mut machine = Machine::with_session();
    let mut ops = vec![Op::create("/t", ""), Op::next("/t")];
    let number = Op::next("/t").push_to(&mut ops);
    let entry = Op::create_sequential("/t/log-", text!["part_", number]).push_to(&mut ops);
    ops.push(Op::create(text!["/part_", number], entry.padded()));
    machine.multi(ops).unwrap();
    assert_eq!(machine.tree.get("/t/log-0000000002").unwrap().0, b"part_1");
    assert_eq!(machine.tree.get("/part_1").unwrap().0, b"0000000002");
}

#[test]
fn a_failed_multi_changes_nothing_and_a_view_never_changes() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut machine = Machine::with_session();
    let mut failures = 0;
    for _ in 0..1000 {
        let op = |_| {
            let path: String = (0..random.usize(1..4)).map(|_| ["/a", "/b"][random.usize(..2)]).collect();
            match random.u8(..8) {
                0 => Op::create_ephemeral(path, "e"),
                1 => Op::set(path, random.u8(..).to_string()),
                2 => Op::delete(path),
                3 => Op::delete_recursive(path),
                4 => Op::next(path),
                5 => Op::create_sequential(path + "/s", ""),
                _ => Op::create_if_absent(path, "p"),
            }
        };
        let (view, before) = (machine.tree.clone(), listing(&machine.tree, "/"));
        let has_failed = machine.multi((0..3).map(op)).is_err();
        let after = listing(&machine.tree, "/");
        assert!(!has_failed || after == before);
        assert_eq!(listing(&view, "/"), before);
        assert_eq!(machine.tree.node_count(), after.len() as u64);
        let size: usize = after.iter().map(|(path, data, ..)| path.len() + data.len()).sum();
        assert_eq!(machine.tree.data_size(), size as u64 - 1);
        assert_eq!(machine.ephemeral_count(), after.iter().filter(|node| node.2.ephemeral_owner != 0).count());
        failures += usize::from(has_failed);
    }
    assert!((100..950).contains(&failures), "{failures}");
}

#[test]
fn many_children_stay_ordered_as_they_come_and_go() {
    let mut random = fastrand::Rng::with_seed(2);
    let (mut children, mut model) = (children::Children::default(), BTreeSet::new());
    for round in 0..4 {
        for _ in 0..10_000 {
            let name = random.u32(..8000).to_string();
            if round % 2 == 0 {
                let node = Znode { name: name.as_str().into(), ..Znode::default() };
                assert_eq!(children.insert(node.into()), model.insert(name));
            } else {
                assert_eq!(children.remove(&name).is_some(), model.remove(&name));
            }
        }
        assert!(children.iter_from("42").map(|node| &*node.name).eq(model.range("42".to_string()..)));
    }
    assert!(model.iter().all(|name| children.remove(name).is_some()));
    assert_eq!((children.len(), children.iter().count()), (0, 0));
}

#[test]
fn a_batch_takes_effect_once_and_only_in_its_turn() {
    let mut machine = Machine::with_session();
    let mut is_applied = |run, number| {
        let request = write_request(vec![Op::create_sequential("/n", "")]);
        !machine.hear(&proposal(Origin { run, ..ORIGIN }, number, &request)).outcomes.is_empty()
    };
    let turns = [(1, 3), (1, 2), (1, 2), (1, 3), (2, 1), (1, 4)].map(|(run, number)| is_applied(run, number));
    assert_eq!(turns, [false, true, false, true, true, false]);
    assert_eq!(machine.tree.next_sequence("/"), Some(3));
}

#[test]
fn a_run_that_is_counted_twice_gets_no_turn_and_no_outcome_of_the_first() {
    let (mut machine, twin) = (Machine::with_session(), Origin { token: 1, ..ORIGIN });
    assert!(machine.hear(&proposal(twin, 2, &Request::Sync)).outcomes.is_empty());
    assert_eq!(machine.progress(twin), None);
    assert_eq!([ORIGIN, twin, Origin { run: 2, ..twin }].map(|it| machine.has_displaced(it)), [false, true, false]);
}

#[test]
fn resuming_needs_the_password_and_fences_the_old_connection() {
    let mut machine = Machine::with_session();
    let resume = |password| Request::ResumeSession { session: SESSION, timeout_ms: 4000, password, address: None };
    assert_eq!(machine.request(&resume([0; 16])), Err(Error::SessionExpired));
    machine.multi([Op::create("/a", "")]).unwrap();
    machine.request(&resume(PASSWORD)).unwrap();
    assert_eq!(machine.multi([Op::create("/b", "")]), Err(Error::SessionExpired));
}

#[test]
fn an_image_restores_everything_whatever_is_written_meanwhile() {
    let mut machine = Machine::with_session();
    machine.multi(Op::create_path("/a/b").chain([Op::create_ephemeral("/a/e", ""), Op::create("/z", "z")])).unwrap();
    machine.multi((0..300).map(|_| Op::create_sequential("/a/b/n", vec![1; 4000]))).unwrap();
    let (image, before, progress) = (machine.image(), listing(&machine.tree, "/"), machine.progress.clone());
    machine.multi([Op::delete_recursive("/a")]).unwrap();

    let mut loader = Loader::default();
    assert!(image.map(|chunk| loader.push(&chunk).unwrap()).count() > 5);
    let mut restored = loader.finish().unwrap();
    assert!(listing(&restored.tree, "/") == before && restored.progress == progress);
    assert_eq!((restored.tree.zxid(), restored.tree.node_count()), (3, before.len() as u64));
    let effects = restored.hear(&Proposal { time_ms: 0, command: Command::Expire(vec![SESSION]) }).effects;
    assert_eq!(effects, ["Detached(1)", "Deleted /a/e", "Ended(1)"]);
}

#[test]
fn an_image_that_lacks_a_chunk_or_its_end_is_refused() {
    let mut machine = Machine::with_session();
    machine.multi((0..4).map(|_| Op::create_sequential("/n", vec![1; 300_000]))).unwrap();
    let chunks: Vec<_> = machine.image().collect();
    let loads = |chunks: &[Vec<u8>]| {
        let mut loader = Loader::default();
        chunks.iter().try_for_each(|chunk| loader.push(chunk)).and_then(|()| loader.finish()).is_ok()
    };
    assert!(loads(&chunks));
    for at in 0..chunks.len() {
        assert!(!loads(&chunks[..at]) && !loads(&[&chunks[..at], &chunks[at + 1..]].concat()), "{at}");
        assert_eq!(image::is_end(&chunks[at]), at + 1 == chunks.len());
    }
}

fn authenticate_to_the_limit(machine: &mut Machine, session: SessionId) {
    for n in 0..CLIENT_IDENTITIES_MAX {
        let digest = format!("{n:0500}:x");
        machine.request(&Request::Authenticate { session, generation: session, digest }).unwrap();
    }
}

#[test]
fn large_sessions_and_outcomes_are_spread_over_chunks() {
    let mut machine = Machine::with_session();
    for _ in 0..50 {
        let opened = machine.request(&Request::OpenSession { timeout_ms: 1, password: Some(PASSWORD), address: None });
        authenticate_to_the_limit(&mut machine, opened.unwrap().zxid());
    }
    machine.multi((0..100).map(|_| Op::create_sequential(format!("/{}", "n".repeat(8000)), ""))).unwrap();
    assert!(machine.image().all(|chunk| chunk.len() < 300_000));
    let restored = machine.restored();
    assert!(restored.sessions == machine.sessions && restored.progress == machine.progress);
}

#[test]
fn auth_entries_cannot_swell_a_transaction() {
    let mut machine = Machine::with_session();
    authenticate_to_the_limit(&mut machine, SESSION);
    let acl = Acl::new(vec![AclEntry { permissions: permission::ALL, scheme: "auth".into(), id: String::new() }]);
    let protect = Op::SetAcl { path: "/".into(), acl, aversion: -1 };
    let refused = machine.multi(vec![protect.clone(); 300]).unwrap_err();
    assert_eq!(refused.failed_op(), Some((254, Code::InvalidAcl)));
    machine.multi(vec![protect; 254]).unwrap();
}

#[test]
fn containers_and_ttl_nodes_are_reaped_only_while_they_are_due() {
    let mut machine = Machine::with_session();
    let create = |path, mode| Op::create_with_mode(path, "", mode);
    let containers = ["/never-used", "/emptied", "/refilled"].map(|path| create(path, CreateMode::Container));
    machine
        .multi(containers.into_iter().chain(["/old", "/parent"].map(|path| create(path, CreateMode::Ttl(50)))))
        .unwrap();
    machine.multi(["/emptied/a", "/refilled/a", "/parent/a"].map(|path| Op::create(path, ""))).unwrap();
    machine.multi(["/emptied/a", "/refilled/a"].map(Op::delete)).unwrap();
    assert!(machine.reapable(1050).is_empty() && machine.reap_at(1050, vec!["/old".into()]).is_empty());
    assert_eq!(machine.reapable(1051), ["/old"]);

    let mut machine = machine.restored();
    assert_eq!(machine.reapable(6000), ["/old"]);
    let due = machine.reapable(9000);
    assert_eq!(due, ["/old", "/emptied", "/refilled"]);
    machine.multi([Op::create("/refilled/b", ""), Op::delete("/parent/a")]).unwrap();
    assert_eq!(machine.reap_at(9000, due), ["Deleted /old", "Deleted /emptied"]);
    assert_eq!(machine.reapable(i64::MAX), ["/parent"]);
    assert_eq!(machine.tree.stat("/parent").unwrap().ephemeral_owner, 0);
}

#[test]
fn acls_survive_an_image_and_bind_clients_but_not_in_process_sessions() {
    let mut machine = Machine::with_session();
    let acl = Acl::new(vec![AclEntry { permissions: permission::ALL, scheme: "auth".into(), id: String::new() }]);
    let protect = Op::SetAcl { path: "/a/b".into(), acl, aversion: 0 };
    machine.multi(Op::create_path("/a/b/c")).unwrap();
    assert_eq!(machine.code_of(protect.clone()), Some(Code::InvalidAcl));
    let digest = digest("super:test");
    assert_eq!(digest, "super:D/InIHSb7yEEbrWz8b9l71RjZJU=");
    machine.request(&Request::Authenticate { session: SESSION, generation: SESSION, digest }).unwrap();
    assert!(machine.multi([protect.clone(), Op::delete("/missing")]).is_err());
    assert_eq!(machine.code_of(protect), None);

    let size = machine.tree.data_size();
    let mut machine = machine.restored();
    assert_eq!((machine.tree.data_size(), machine.tree.stat("/a/b").unwrap().aversion), (size, 1));
    assert_eq!(machine.code_of(Op::set("/a/b", "by its owner")), None);
    for (password, expected) in [(Some(PASSWORD), Some((0, Code::NoAuth))), (None, None)] {
        let id = machine.request(&Request::OpenSession { timeout_ms: 4000, password, address: None }).unwrap().zxid();
        let outcome =
            machine.request(&Request::Write { session: id, generation: id, ops: vec![Op::delete_recursive("/a")] });
        assert_eq!(outcome.err().and_then(|error| error.failed_op()), expected);
    }
}

#[test]
fn what_can_never_succeed_is_refused_before_the_log() {
    let too_deep = "/a".repeat(PATH_DEPTH_MAX + 1);
    for path in ["", "a", "/a/", "//a", "/a/../b", "/.", "/a\0", "/\u{1f600}", &too_deep] {
        assert!(!is_valid_path(path), "{path}");
        assert_eq!(validate(&[Op::create(path, "")]).unwrap_err().failed_op(), Some((0, Code::BadArguments)));
    }
    assert_eq!(validate(&[Op::create(&too_deep[2..], ""), Op::create_sequential("/é/", "")]), Ok(()));
    assert!(validate(&[Op::create("/a", ""), Op::create("/b", Ref(0))]).is_err());
    assert!(matches!(validate(&[Op::set("/a", vec![0; DATA_SIZE_MAX + 1])]), Err(Error::TooLarge { .. })));
}

#[test]
fn stored_proposals_do_not_change() {
    let bytes = codec::encode(&proposal(ORIGIN, 2, &write_request(vec![Op::create_ephemeral("/a", "x")])));
    let request = [1, 0, 2, 2, 1, 0, 0, 2, b'/', b'a', 1, 0, 1, b'x', 1, 0, 0];
    assert_eq!(bytes, [&[251, 208, 7, 0, 7, 1, 0, 2, 2, 17][..], &request].concat());
}
