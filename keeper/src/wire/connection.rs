//! One client's socket: a four-letter word, or a handshake and then frames both ways.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use rafthouse_common::net::Stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};

use super::clients::Reception;
use super::codes::error;
use super::jute::Malformed;
use super::output::{LARGE_SIZE, Piece};
use super::reconfig::Reconfig;
use super::request::Connect;
use super::{ClientId, Service, handshake, words};
use crate::limits::{CLIENT_BACKLOG_SIZE_FREE, CLIENT_FRAME_SIZE_MAX};
use crate::local::{Local, Shared};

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

pub(super) async fn serve(service: Arc<Service>, mut stream: Stream) -> io::Result<()> {
    match timeout(PATIENCE, greet(&service, &mut stream)).await?? {
        Some(attached) => attached.run(&service, &mut stream).await,
        None => Ok(()),
    }
}

async fn greet<'a>(service: &'a Service, stream: &mut Stream) -> io::Result<Option<Attached<'a>>> {
    // Read in one piece: closing with the newline after a word unread would reset the connection.
    let mut input = BytesMut::with_capacity(CONNECT_SIZE_MAX);
    let size = loop {
        if let Some(word) = input.first_chunk()
            && let Some(answer) = words::answer(word, service, &stream.remote_address).await
        {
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
    let (reply, attached) = handshake::attach(service, &connect, &stream.remote_address).await?;
    let attached = attached.map(|(id, wake)| Attached { shared: &service.monitor.shared, id, wake, input });
    stream.writer.write_all(&reply).await?;
    Ok(attached)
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
    /// It ends at once, with its output unsent.
    Dropped,
    Reconfig(i32, Reconfig),
}

impl Attached<'_> {
    async fn run(mut self, service: &Service, Stream { reader, writer, .. }: &mut Stream) -> io::Result<()> {
        let (mut unsent, mut deadline) = (Bytes::new(), None);
        loop {
            let (flow, piece) = self.exchange(unsent.is_empty())?;
            if let Some(piece) = piece {
                if !matches!(piece, Piece::Bytes(_)) && piece.size() >= LARGE_SIZE {
                    // Encoding may take long, and heartbeats share this thread.
                    tokio::task::yield_now().await;
                }
                (unsent, deadline) = (piece.into_bytes().into(), None);
                if unsent.len() > CLIENT_BACKLOG_SIZE_FREE {
                    self.shared.local.lock().clients.note_sending(self.id, unsent.len());
                }
            } else if unsent.is_empty() {
                // Frees what has been sent.
                unsent = Bytes::new();
            }
            if let Flow::Dropped = flow {
                return Ok(());
            }
            if let Flow::Reconfig(xid, reconfig) = flow {
                self.reconfigure(service, xid, reconfig).await;
                continue;
            }
            if let Flow::Closing = flow {
                if unsent.is_empty() {
                    return Ok(());
                }
                let deadline = *deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
                tokio::select! {
                    biased;
                    sent = timeout_at(deadline, writer.write_all_buf(&mut unsent)) => sent??,
                    () = self.wake.notified() => {}
                }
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

    async fn reconfigure(&self, service: &Service, xid: i32, reconfig: Reconfig) {
        let identity = self.shared.local.lock().clients.identity(self.id);
        let is_permitted = identity.is_some_and(|identity| service.may_administer(&identity));
        let outcome = match service.config.allows_reconfig {
            true => reconfig.run(&service.monitor, is_permitted).await,
            false => Err(error::RECONFIG_DISABLED),
        };
        let Local { machine, clients, .. } = &mut *self.shared.local.lock();
        clients.answer_reconfig(self.id, xid, outcome, machine.tree());
    }

    /// Hands over the requests that have arrived, and takes output if it is wanted, under one lock.
    fn exchange(&mut self, wants_output: bool) -> io::Result<(Flow, Option<Piece>)> {
        let local = &mut *self.shared.local.lock();
        let taken = self.hand_over(local);
        self.shared.signal_if_sendable(local);
        let flow = match local.clients.is_closing(self.id) {
            None => Flow::Dropped,
            Some(true) => Flow::Closing,
            Some(false) => taken?,
        };
        Ok((flow, if wants_output { local.clients.pop_output(self.id) } else { None }))
    }

    fn hand_over(&mut self, Local { machine, outbox, clients, .. }: &mut Local) -> io::Result<Flow> {
        let now = Instant::now();
        while clients.has_room(self.id, outbox) {
            let Some(size) = frame_size(&self.input, CLIENT_FRAME_SIZE_MAX)? else { return Ok(Flow::Reading) };
            match clients.receive(self.id, &self.input[4..size], now, machine.state(), outbox)? {
                Reception::Taken => self.input.advance(size),
                Reception::Deferred => break,
                Reception::Reconfig(xid, reconfig) => {
                    self.input.advance(size);
                    return Ok(Flow::Reconfig(xid, reconfig));
                }
            }
        }
        Ok(Flow::Full)
    }
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        self.shared.local.lock().clients.remove(self.id);
    }
}
