//! The two ends of an exchange, which are a connection apart or else in one process.
//!
//! On a connection a packet is one or more frames. Each starts with a byte that says what it ends, if anything.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::{Bytes, BytesMut};
use rafthouse_common::codec::{self, DecodeError};
use rafthouse_common::frame::{FrameReader, FrameWriter};
use rafthouse_common::peer::Connection;
use rafthouse_replication::shards::message::{Message, REQUEST_FORMAT, Request};
use rafthouse_types::frame::Method;
use rafthouse_types::{Error, Result, bail, error};
use tokio::sync::mpsc;

use super::block::Block;
use crate::node::Node;

const CONTINUED: u8 = 0;
const REQUEST: u8 = 1;
const MESSAGE: u8 = 2;
const ROWS: u8 = 3;

const PIECE_BYTES: usize = 4 << 20;
const PACKET_BYTES_MAX: usize = 2 << 30;

/// How many packets one task may be ahead of the next.
pub const PACKETS_AHEAD: usize = 2;

pub enum Packet {
    Request(Box<Request>),
    Message(Message),
    Rows(Block),
}

pub struct Channel {
    pub inlet: Inlet,
    pub outlet: Outlet,
}

pub enum Inlet {
    Near(mpsc::Receiver<Packet>),
    Far { reader: FrameReader, begun: BytesMut, node: Arc<Node> },
}

pub enum Outlet {
    Near(mpsc::Sender<Packet>),
    Far(FrameWriter),
}

impl Channel {
    pub fn pair() -> (Self, Self) {
        let ((there, from_here), (here, from_there)) = (mpsc::channel(PACKETS_AHEAD), mpsc::channel(PACKETS_AHEAD));
        let end = |receiver, sender| Self { inlet: Inlet::Near(receiver), outlet: Outlet::Near(sender) };
        (end(from_there, there), end(from_here, here))
    }

    pub fn over(Connection { reader, writer }: Connection, node: Arc<Node>) -> Self {
        Self { inlet: Inlet::Far { reader, begun: BytesMut::new(), node }, outlet: Outlet::Far(writer) }
    }

    pub fn into_connection(self) -> Option<Connection> {
        match (self.inlet, self.outlet) {
            (Inlet::Far { reader, .. }, Outlet::Far(writer)) => Some(Connection { reader, writer }),
            _ => None,
        }
    }
}

impl Inlet {
    /// Cancel-safe.
    pub async fn receive(&mut self) -> Result<Packet> {
        let (reader, begun, node) = match self {
            Self::Near(receiver) => return receiver.recv().await.ok_or_else(hung_up),
            Self::Far { reader, begun, node } => (reader, begun, node),
        };
        loop {
            let mut piece = reader.receive_bytes().await.map_err(broken)?;
            node.shard_bytes_received.fetch_add(piece.len() as u64, Ordering::Relaxed);
            let Some(&kind) = piece.first() else { return Err(out_of_turn()) };
            piece = piece.slice(1..);
            if kind == CONTINUED || !begun.is_empty() {
                check_size(begun.len() + piece.len())?;
                begun.extend_from_slice(&piece);
                if kind == CONTINUED {
                    continue;
                }
                piece = std::mem::take(begun).freeze();
            }
            return match kind {
                REQUEST => REQUEST_FORMAT.decode(&piece).map(Packet::Request).map_err(undecodable),
                MESSAGE => codec::decode(&piece).map(Packet::Message).map_err(undecodable),
                ROWS => Ok(Packet::Rows(Block::Encoded(piece))),
                _ => Err(out_of_turn()),
            };
        }
    }
}

impl Outlet {
    /// Rows are compressed by `method`, unless they are encoded already.
    pub async fn send(&mut self, packet: Packet, method: Method) -> Result<()> {
        let writer = match self {
            Self::Near(sender) => return sender.send(packet).await.map_err(|_| hung_up()),
            Self::Far(writer) => writer,
        };
        let (kind, payload): (_, Bytes) = match packet {
            Packet::Request(request) => (REQUEST, REQUEST_FORMAT.encode(&request).into()),
            Packet::Message(message) => (MESSAGE, codec::encode(&message).into()),
            Packet::Rows(block) => (ROWS, block.encoded(method).await?),
        };
        check_size(payload.len())?;
        let mut pieces = payload.chunks(PIECE_BYTES).peekable();
        while let Some(piece) = pieces.next() {
            let kind = if pieces.peek().is_some() { CONTINUED } else { kind };
            writer.queue_with(|frame| {
                frame.push(kind);
                frame.extend_from_slice(piece);
            })?;
            writer.flush().await.map_err(broken)?;
        }
        Ok(())
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > PACKET_BYTES_MAX {
        bail!(TOO_MANY_BYTES, "A set, a joined table or a block for another node may take {PACKET_BYTES_MAX} bytes");
    }
    Ok(())
}

fn broken(cause: std::io::Error) -> Error {
    error!(NETWORK_ERROR, "{cause}")
}

fn undecodable(cause: DecodeError) -> Error {
    match cause {
        DecodeError::Version { .. } => error!(UNKNOWN_FORMAT_VERSION, "{cause}"),
        DecodeError::Malformed(_) => error!(INCORRECT_DATA, "Another node sent a {cause}"),
    }
}

pub fn hung_up() -> Error {
    error!(NETWORK_ERROR, "the other side has hung up")
}

pub fn out_of_turn() -> Error {
    error!(UNEXPECTED_PACKET_FROM_SERVER, "Another node sent a packet out of turn")
}
