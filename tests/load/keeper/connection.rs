//! A client that costs much less per request than a server does: requests are encoded straight into one buffer and
//! written together, and replies are checked where they were read. It sends no pings, so it must not sit idle for long.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytes::BufMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::messages::{Mode, Reply, Request, Stat, put_buffer};
use super::value;

/// The longest that ZooKeeper grants by default, so that a saturated server does not lose its sessions.
const SESSION_TIMEOUT_MS: i32 = 40_000;
const READ_BYTES: usize = 32 << 10;
const EVENT_XID: i32 = -1;
const DATA_CHANGED: i32 = 3;

/// A series of requests, numbered from 0, and what their replies must be.
pub trait Script {
    /// Queues one request, or returns false if there are no more.
    fn send(&mut self, number: u64, outbox: &mut Outbox) -> bool;

    fn check(&mut self, number: u64, reply: Reply, sent: Instant, received: Instant) -> Result<()>;
}

#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    last_xid: i32,
}

impl Outbox {
    pub fn push(&mut self, request: Request) {
        self.last_xid += 1;
        let xid = self.last_xid;
        self.frame(|out| {
            out.put_i32(xid);
            out.put_i32(request.opcode());
            request.put_body(out);
        });
    }

    fn frame(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        self.bytes.put_i32(0);
        fill(&mut self.bytes);
        let size = (self.bytes.len() - start - 4) as i32;
        self.bytes[start..start + 4].copy_from_slice(&size.to_be_bytes());
    }
}

/// What it takes to resume a session. The default asks for a new one.
#[derive(Clone, Default)]
pub struct Session {
    id: i64,
    password: [u8; 16],
    last_zxid: i64,
}

pub struct Connection {
    pub session: Session,
    stream: TcpStream,
    outbox: Outbox,
    input: Vec<u8>,
    /// How much of `input` has been handed out.
    consumed: usize,
    answered_xid: i32,
}

impl Connection {
    pub async fn open(server: SocketAddr) -> Result<Connection> {
        Connection::resume(server, Session::default()).await
    }

    pub async fn resume(server: SocketAddr, session: Session) -> Result<Connection> {
        let stream = TcpStream::connect(server).await.with_context(|| format!("cannot connect to {server}"))?;
        stream.set_nodelay(true)?;
        let mut outbox = Outbox::default();
        outbox.frame(|out| {
            out.put_i32(0);
            out.put_i64(session.last_zxid);
            out.put_i32(SESSION_TIMEOUT_MS);
            out.put_i64(session.id);
            put_buffer(out, session.password);
            out.put_u8(0);
        });
        let mut connection = Connection { session, stream, outbox, input: Vec::new(), consumed: 0, answered_xid: 0 };
        let frame = connection.next_frame().await?;
        let mut reply = Reply(&connection.input[frame]);
        let (_protocol, timeout_ms) = (reply.i32()?, reply.i32()?);
        ensure!(timeout_ms > 0, "{server} says that the session has expired");
        connection.session.id = reply.i64()?;
        connection.session.password = reply.buffer()?.try_into()?;
        Ok(connection)
    }

    pub async fn call(&mut self, request: Request<'_>) -> Result<Reply<'_>> {
        self.outbox.push(request);
        let frame = self.next_frame().await?;
        self.reply_in(frame)
    }

    /// Runs the script to its end, with up to `in_flight` requests unanswered.
    pub async fn pipeline(&mut self, script: &mut impl Script, in_flight: usize) -> Result<()> {
        let mut sent_at = VecDeque::with_capacity(in_flight);
        let mut answered = 0;
        loop {
            let now = Instant::now();
            while sent_at.len() < in_flight && script.send(answered + sent_at.len() as u64, &mut self.outbox) {
                sent_at.push_back(now);
            }
            if sent_at.is_empty() {
                return Ok(());
            }
            self.exchange().await?;
            let now = Instant::now();
            while let Some(frame) = self.buffered_frame() {
                let sent = sent_at.pop_front().context("a reply came that no request asked for")?;
                script.check(answered, self.reply_in(frame)?, sent, now)?;
                answered += 1;
            }
        }
    }

    /// Waits for the event that says that the znode's data has changed.
    pub async fn data_changed(&mut self, path: &str) -> Result<()> {
        let frame = self.next_frame().await?;
        let mut event = Reply(&self.input[frame]);
        let (xid, _zxid, _error, kind, _state) = (event.i32()?, event.i64()?, event.i32()?, event.i32()?, event.i32()?);
        let is_expected = (xid, kind) == (EVENT_XID, DATA_CHANGED) && event.buffer()? == path.as_bytes();
        ensure!(is_expected, "expected an event for the change of {path}");
        Ok(())
    }

    /// Creates a znode that no other session uses, and returns its path.
    pub async fn create_own_znode(&mut self) -> Result<String> {
        let path = format!("/load-{:016x}", self.session.id);
        self.call(Request::Create(&path, &value(0), Mode::Persistent)).await?;
        Ok(path)
    }

    /// Reads the latest state of a znode whose data goes by its version, and checks the data.
    pub async fn read_back(&mut self, path: &str) -> Result<Stat> {
        self.call(Request::Sync(path)).await?;
        let mut reply = self.call(Request::Get(path)).await?;
        let (data, stat) = (reply.buffer()?, reply.stat()?);
        ensure!(data == value(stat.version), "{path} does not hold the value of its version");
        Ok(stat)
    }

    pub async fn close(mut self) -> Result<()> {
        self.call(Request::CloseSession).await.map(drop)
    }

    fn reply_in(&mut self, frame: Range<usize>) -> Result<Reply<'_>> {
        let mut reply = Reply(&self.input[frame]);
        let (xid, zxid, error) = (reply.i32()?, reply.i64()?, reply.i32()?);
        self.answered_xid += 1;
        ensure!(xid == self.answered_xid, "expected the reply to request {}, and got {xid}", self.answered_xid);
        ensure!(error == 0, "request {xid} failed with the code {error}");
        self.session.last_zxid = self.session.last_zxid.max(zxid);
        Ok(reply)
    }

    async fn next_frame(&mut self) -> io::Result<Range<usize>> {
        loop {
            if let Some(frame) = self.buffered_frame() {
                return Ok(frame);
            }
            self.exchange().await?;
        }
    }

    fn buffered_frame(&mut self) -> Option<Range<usize>> {
        let (size, rest) = self.input[self.consumed..].split_first_chunk()?;
        let size = rest.get(..u32::from_be_bytes(*size) as usize)?.len();
        self.consumed += 4 + size;
        Some(self.consumed - size..self.consumed)
    }

    /// Sends all that is queued, and waits for some input.
    async fn exchange(&mut self) -> io::Result<()> {
        self.stream.write_all(&self.outbox.bytes).await?;
        self.outbox.bytes.clear();
        self.input.drain(..std::mem::take(&mut self.consumed));
        self.input.reserve(READ_BYTES);
        match self.stream.read_buf(&mut self.input).await? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed the connection")),
            _ => Ok(()),
        }
    }
}
