//! What waits to be sent to one client.
//!
//! A large reply waits as a reference to its znode, and is encoded only when its turn comes. A client that does not
//! read then costs little memory, and listing many children holds no lock.

use std::collections::VecDeque;
use std::sync::Arc;

use super::reply::{self, Header, ReadItem};
use super::request::{Dialect, View};
use crate::state::Znode;

/// A reply of this size waits as a reference.
pub(super) const LARGE_SIZE: usize = 8 << 10;

/// What a child's name is taken to need.
const NAME_SIZE: usize = 32;

pub(super) enum Piece {
    Bytes(Vec<u8>),
    Read(Header, View, Arc<Znode>),
    MultiRead(Header, Dialect, Vec<ReadItem>),
}

fn read_size(view: View, node: &Znode) -> usize {
    match view {
        View::Stat | View::Acl | View::MaskedAcl => 0,
        View::Data => node.data_size(),
        View::Children | View::ChildrenAndStat | View::FilteredChildren { .. } => node.child_count() * NAME_SIZE,
        // The reply is small, but the subtree may not be.
        View::DescendantCount => LARGE_SIZE,
    }
}

impl Piece {
    pub fn size(&self) -> usize {
        match self {
            Piece::Bytes(bytes) => bytes.len(),
            Piece::Read(_, view, node) => read_size(*view, node),
            Piece::MultiRead(_, _, items) => {
                size_of_val(&items[..])
                    + items
                        .iter()
                        .flat_map(|(_, found)| found)
                        .map(|(view, node)| read_size(*view, node))
                        .sum::<usize>()
            }
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let mut out = Vec::new();
        match self {
            Piece::Bytes(bytes) => return bytes,
            Piece::Read(header, view, node) => reply::read(&mut out, header, view, &node),
            Piece::MultiRead(header, dialect, items) => reply::multi_read(&mut out, header, dialect, &items),
        }
        out
    }
}

#[derive(Default)]
pub(super) struct Output {
    pieces: VecDeque<Piece>,
    pieces_size: usize,
    /// The part of `pieces_size` that is encoded.
    encoded_size: usize,
    /// Follows the pieces.
    pub tail: Vec<u8>,
}

impl Output {
    pub fn size(&self) -> usize {
        self.pieces_size + self.tail.len()
    }

    /// The memory that it takes beyond the tree's.
    pub fn encoded_size(&self) -> usize {
        self.encoded_size + self.tail.len()
    }

    pub fn push_read(&mut self, header: Header, view: View, node: &Arc<Znode>) {
        if read_size(view, node) < LARGE_SIZE {
            return reply::read(&mut self.tail, header, view, node);
        }
        self.push(Piece::Read(header, view, node.clone()));
    }

    /// Takes a piece that is not yet encoded.
    pub fn push(&mut self, piece: Piece) {
        self.encoded_size += self.tail.len();
        for piece in self.take_tail().into_iter().chain([piece]) {
            self.pieces_size += piece.size();
            self.pieces.push_back(piece);
        }
    }

    pub fn pop(&mut self) -> Option<Piece> {
        let Some(piece) = self.pieces.pop_front() else { return self.take_tail() };
        self.pieces_size -= piece.size();
        if let Piece::Bytes(bytes) = &piece {
            self.encoded_size -= bytes.len();
        }
        Some(piece)
    }

    fn take_tail(&mut self) -> Option<Piece> {
        (!self.tail.is_empty()).then(|| Piece::Bytes(std::mem::take(&mut self.tail)))
    }
}
