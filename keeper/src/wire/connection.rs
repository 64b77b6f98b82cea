//! One client's socket: a four-letter word, or a handshake and then frames both ways.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use rafthouse_common::net::Stream;
use rafthouse_common::random::Random;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::jute::Malformed;
use super::output::Piece;
use super::request::{self, Connect};
use super::{ClientId, reply, words};
use crate::error::Error;
use crate::limits::{CLIENT_FRAME_SIZE_MAX, CLIENT_SESSION_TIMEOUT};
use crate::local::{Local, Shared};
use crate::node::Monitor;
use crate::state::{Password, Request};

/// For the handshake, and for sending what is left to a connection that is closing.
const PATIENCE: Duration = Duration::from_secs(10);

/// A connect request is 45 bytes with the usual password.
const CONNECT_SIZE_MAX: usize = 1024;

const READ_SIZE: usize = 16 << 10;

impl From<Malformed> for io::Error {
    fn from(_: Malformed) -> Self {
        io::Error::new(io::ErrorKind::InvalidData, "a malformed frame")
    }
}

pub(super) async fn serve(monitor: Arc<Monitor>, random: Arc<dyn Random>, mut stream: Stream) -> io::Result<()> {
    match timeout(PATIENCE, greet(&monitor, &*random, &mut stream)).await?? {
        Some(attached) => attached.run(&mut stream).await,
        None => Ok(()),
    }
}

async fn greet<'a>(monitor: &'a Monitor, random: &dyn Random, stream: &mut Stream) -> io::Result<Option<Attached<'a>>> {
    // Read in one piece: closing with the newline after a word unread would reset the connection.
    let mut input = BytesMut::with_capacity(CONNECT_SIZE_MAX);
    let size = loop {
        if let Some(answer) = input.first_chunk().and_then(|word| words::answer(word, monitor)) {
            return stream.writer.write_all(answer.as_bytes()).await.map(|()| None);
        }
        if let Some(size) = frame_size(&input, CONNECT_SIZE_MAX)? {
            break size;
        }
        if stream.reader.read_buf(&mut input).await? == 0 {
            return Ok(None);
        }
    };
    let connect = Connect::decode(&input.split_to(size)[4..])?;
    let (reply, attached) = attach(monitor, random, &connect).await?;
    let attached = attached.map(|(id, wake)| Attached { shared: &monitor.shared, id, wake, input });
    stream.writer.write_all(&reply).await?;
    Ok(attached)
}

/// Opens or resumes the session. An error closes the socket without a reply, so that the client tries another node.
async fn attach(
    monitor: &Monitor,
    random: &dyn Random,
    connect: &Connect,
) -> io::Result<(Vec<u8>, Option<(ClientId, Arc<Notify>)>)> {
    let shared = &monitor.shared;
    if !monitor.is_serving() {
        return Err(io::Error::other("this node has no quorum"));
    }
    let is_behind = || shared.local.lock().machine.tree().zxid() < connect.last_zxid;
    if is_behind() {
        shared.perform(&Request::Sync).await.map_err(io::Error::other)?;
        if is_behind() {
            return Err(io::Error::other("the client has seen a later zxid than this cluster"));
        }
    }
    let asked = Duration::from_millis(connect.timeout_ms.max(0) as u64);
    let timeout_ms = asked.clamp(*CLIENT_SESSION_TIMEOUT.start(), *CLIENT_SESSION_TIMEOUT.end()).as_millis() as u32;
    let expired = || Ok((reply::connected(connect, 0, 0, &Password::default()), None));
    let mut password = Password::default();
    let request = if connect.session == 0 {
        random.fill(&mut password);
        Request::OpenSession { timeout_ms, password: Some(password) }
    } else {
        let Ok(given) = connect.password[..].try_into() else { return expired() };
        password = given;
        Request::ResumeSession { session: connect.session, timeout_ms, password }
    };
    let generation = match shared.submit(&request).await {
        Ok(done) => done.zxid(),
        Err(Error::SessionExpired) => return expired(),
        Err(error) => return Err(io::Error::other(error)),
    };
    let session = if connect.session == 0 { generation } else { connect.session };
    let mut local = shared.local.lock();
    local.machine.check_generation(session, generation).map_err(io::Error::other)?;
    let wake = local.clients.add(generation, session);
    Ok((reply::connected(connect, timeout_ms, session, &password), Some((generation, wake))))
}

/// The size of the first frame with its prefix, once all of it is there.
fn frame_size(input: &[u8], limit: usize) -> io::Result<Option<usize>> {
    let Some(size) = input.first_chunk().map(|prefix| u32::from_be_bytes(*prefix) as usize) else { return Ok(None) };
    if size > limit {
        let message = format!("a frame of {size} bytes is over the limit of {limit}");
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    Ok(Some(4 + size).filter(|size| input.len() >= *size))
}

/// A connection that has a session.
struct Attached<'a> {
    shared: &'a Shared,
    id: ClientId,
    wake: Arc<Notify>,
    input: BytesMut,
}

enum Flow {
    Reading,
    /// The client has enough requests or replies waiting.
    Full,
    Closing,
}

impl Attached<'_> {
    async fn run(mut self, Stream { reader, writer, .. }: &mut Stream) -> io::Result<()> {
        let mut unsent = Bytes::new();
        loop {
            let (flow, piece) = self.exchange(unsent.is_empty())?;
            if let Some(piece) = piece {
                unsent = piece.into_bytes().into();
            }
            if let Flow::Closing = flow {
                if unsent.is_empty() {
                    return Ok(());
                }
                timeout(PATIENCE, writer.write_all_buf(&mut unsent)).await??;
                continue;
            }
            if self.input.capacity() - self.input.len() < READ_SIZE / 4 {
                self.input.reserve(READ_SIZE);
            }
            tokio::select! {
                biased;
                size = writer.write_buf(&mut unsent), if !unsent.is_empty() => drop(size?),
                () = self.wake.notified() => {}
                size = reader.read_buf(&mut self.input), if matches!(flow, Flow::Reading) => {
                    if size? == 0 {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Hands over the requests that have arrived, and takes output if it is wanted, under one lock.
    fn exchange(&mut self, wants_output: bool) -> io::Result<(Flow, Option<Piece>)> {
        let local = &mut *self.shared.local.lock();
        let taken = self.hand_over(local);
        self.shared.signal_if_sendable(local);
        let flow = if local.clients.is_closing(self.id) { Flow::Closing } else { taken? };
        Ok((flow, if wants_output { local.clients.pop_output(self.id) } else { None }))
    }

    fn hand_over(&mut self, Local { machine, outbox, clients, .. }: &mut Local) -> io::Result<Flow> {
        while clients.has_room(self.id, outbox) {
            let Some(size) = frame_size(&self.input, CLIENT_FRAME_SIZE_MAX)? else { return Ok(Flow::Reading) };
            clients.receive(self.id, request::decode(&self.input[4..size])?, size, machine.tree(), outbox);
            self.input.advance(size);
        }
        Ok(Flow::Full)
    }
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        self.shared.local.lock().clients.remove(self.id);
    }
}
