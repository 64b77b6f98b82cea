//! What waits to be sent to one client.
//!
//! A large reply waits as a reference to its znode, and is encoded only when its turn comes. A client that does not
//! read then costs little memory, and listing many children holds no lock.

use std::collections::VecDeque;
use std::sync::Arc;

use super::reply::{self, Header};
use super::request::View;
use crate::state::Znode;

/// A reply of this size waits as a reference.
const LARGE_SIZE: usize = 8 << 10;

/// What a child's name is taken to need.
const NAME_SIZE: usize = 32;

pub(super) enum Piece {
    Bytes(Vec<u8>),
    Read(Header, View, Arc<Znode>),
}

fn read_size(view: View, node: &Znode) -> usize {
    match view {
        View::Stat | View::Acl { .. } => 0,
        View::Data => node.data.as_ref().map_or(0, |data| data.len()),
        View::Children | View::ChildrenAndStat => node.child_count() * NAME_SIZE,
    }
}

impl Piece {
    fn size(&self) -> usize {
        match self {
            Piece::Bytes(bytes) => bytes.len(),
            Piece::Read(_, view, node) => read_size(*view, node),
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Piece::Bytes(bytes) => bytes,
            Piece::Read(header, view, node) => {
                let mut bytes = Vec::new();
                reply::read(&mut bytes, header, view, &node);
                bytes
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Output {
    pieces: VecDeque<Piece>,
    pieces_size: usize,
    /// Follows the pieces.
    pub tail: Vec<u8>,
}

impl Output {
    pub fn size(&self) -> usize {
        self.pieces_size + self.tail.len()
    }

    pub fn push_read(&mut self, header: Header, view: View, node: &Arc<Znode>) {
        if read_size(view, node) < LARGE_SIZE {
            return reply::read(&mut self.tail, header, view, node);
        }
        for piece in self.take_tail().into_iter().chain([Piece::Read(header, view, node.clone())]) {
            self.pieces_size += piece.size();
            self.pieces.push_back(piece);
        }
    }

    pub fn pop(&mut self) -> Option<Piece> {
        self.pieces.pop_front().inspect(|piece| self.pieces_size -= piece.size()).or_else(|| self.take_tail())
    }

    fn take_tail(&mut self) -> Option<Piece> {
        (!self.tail.is_empty()).then(|| Piece::Bytes(std::mem::take(&mut self.tail)))
    }
}
