//! Damaged frames, from the decoder through the state machine to the replies.

use tokio::time::Instant;

use super::clients::Arrival;
use super::codes::{error, opcode};
use super::request::{ClientRequest, Connect, Query, decode};
use crate::local::{Local, Shared};
use crate::state::{Command, Origin, Proposal, Request};

const MULTI_END: &[u8] = b"\xff\xff\xff\xff\x01\xff\xff\xff\xff";

fn sized(text: &str) -> Vec<u8> {
    [&(text.len() as i32).to_be_bytes(), text.as_bytes()].concat()
}

/// A valid frame of each layout.
pub(super) fn samples() -> Vec<Vec<u8>> {
    use opcode::*;
    let int = |value: i32| value.to_be_bytes().to_vec();
    let (path, any, list) = (sized("/a"), int(-1), [int(1), sized("/a")].concat());
    let acl = [int(2), int(31), sized("ip"), sized("127.0.0.0/8"), int(1), sized("digest"), sized("u:x")].concat();
    let create = |path, flags| [sized(path), sized("data"), acl.clone(), int(flags)].concat();
    let item = |opcode, body: &[u8]| [&int(opcode), &[0][..], &any, body].concat();
    let (read, versioned) = ([&path[..], &[1]].concat(), [&path[..], &any].concat());
    let bodies = [
        (CREATE_CONTAINER, create("/a", 4)),
        (CREATE_TTL, [create("/a/t", 6), int(0), int(9)].concat()),
        (CREATE_IF_NOT_EXISTS, create("/a/e", 1)),
        (ADD_WATCH, [path.clone(), int(1)].concat()),
        (SET_WATCHES2, [vec![0; 8], list.repeat(5)].concat()),
        (SET_DATA, [path.clone(), sized("x"), any.clone()].concat()),
        (SET_ACL, [&path[..], &acl, &any].concat()),
        (MULTI, [item(CREATE2, &create("/a/b", 0)), item(CHECK, &versioned), MULTI_END.into()].concat()),
        (MULTI_READ, [item(GET_DATA, &read), item(EXISTS, &read), MULTI_END.into()].concat()),
        (FILTERED_LIST, [&read[..], &[2]].concat()),
        (GET_ACL, path.clone()),
        (GET_EPHEMERALS, path.clone()),
        (GET_ALL_CHILDREN_NUMBER, path.clone()),
        (REMOVE_WATCHES, [path.clone(), int(3)].concat()),
        (AUTH, [int(0), sized("digest"), sized("u:p")].concat()),
        (RECONFIG, [sized("server.1=h:1:2;3"), sized("2"), any.clone(), vec![0; 8]].concat()),
        (DELETE, [sized("/a/b"), any.clone()].concat()),
        (REMOVE_RECURSIVE, versioned),
    ];
    bodies.map(|(opcode, body)| [int(1), int(opcode), body].concat()).into()
}

fn apply_queued(shared: &Shared) {
    while let Some(batch) = { shared.local.lock().outbox.next_to_send() } {
        shared.apply(&Proposal { time_ms: 0, command: Command::Batch(batch) }).unwrap();
    }
}

/// Plays the frames to a fresh tree. Whatever they hold, the client gets whole frames and nothing is left waiting.
pub(super) fn play(frames: &[Vec<u8>]) {
    let shared = Shared::new(Origin { node: 1, run: 1, token: 0 });
    drop(shared.submit(&Request::OpenSession {
        timeout_ms: 4000,
        password: Some([0; 16]),
        address: Some([127, 0, 0, 1].into()),
    }));
    apply_queued(&shared);
    let arrival = Arrival { session: 1, generation: Some(1), timeout_ms: 4000, remote_address: "127.0.0.1:1".into() };
    let (id, _) = shared.local.lock().clients.add(arrival);
    for pipelined in frames.chunks(2) {
        for frame in pipelined {
            drop(Connect::decode(frame));
            let Local { machine, outbox, clients, .. } = &mut *shared.local.lock();
            if clients.has_room(id, outbox) {
                drop(clients.receive(id, frame, Instant::now(), machine.state(), outbox));
            }
        }
        apply_queued(&shared);
    }
    let clients = &mut shared.local.lock().clients;
    assert!(clients.iter().all(|client| client.pending_count() == 0));
    while let Some(piece) = clients.pop_output(id) {
        let bytes = piece.into_bytes();
        let mut replies = super::jute::Reader(&bytes);
        while !replies.0.is_empty() {
            assert!(replies.buffer().unwrap().unwrap().len() >= 16);
        }
    }
}

#[test]
fn a_frame_cut_anywhere_is_a_marshalling_error() {
    let refused = Ok((1, ClientRequest::Local(Query::Refuse(error::MARSHALLING))));
    for frame in samples() {
        assert!(!matches!(decode(&frame), Ok((_, ClientRequest::Local(Query::Refuse(_) | Query::Unimplemented)))));
        (8..frame.len()).for_each(|end| assert_eq!(decode(&frame[..end]), refused));
    }
}

#[test]
fn damaged_frames_harm_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut frames = samples();
        for frame in &mut frames {
            for _ in 0..random.usize(..3) {
                let at = random.usize(8..frame.len());
                frame[at] = [0, 1, 5, b'/', 0xff, random.u8(..)][random.usize(..6)];
            }
        }
        play(&frames);
    }
}

#[test]
fn a_read_only_connection_ends_after_its_timeout_of_silence() {
    let (mut clients, machine) = (super::Clients::default(), crate::state::Machine::default());
    let (id, _) = clients.add(Arrival { session: -1, generation: None, timeout_ms: 4000, remote_address: "".into() });
    let (start, shared) = (Instant::now(), Shared::new(Origin { node: 1, run: 1, token: 0 }));
    let at = |seconds| start + std::time::Duration::from_secs(seconds);
    let ping = [-2, opcode::PING].map(i32::to_be_bytes).concat();
    assert!(clients.receive(id, &ping, at(3), machine.state(), &mut shared.local.lock().outbox).is_ok());
    for (seconds, is_closing) in [(7, false), (8, true)] {
        clients.sweep(at(seconds));
        assert_eq!(clients.is_closing(id), Some(is_closing));
    }
}
