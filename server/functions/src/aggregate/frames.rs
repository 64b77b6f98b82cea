//! An aggregate function over the frames of a window.
//!
//! No state can take a row back, so frames that overlap a lot share their work in other ways.

use std::ops::Range;

use arrow::{
    array::{ArrayRef, UInt32Array},
    compute::concat,
};
use rafthouse_types::{Result, nested};

use super::{
    states::{Form, Plan, Rows, States},
    stored::by_group,
};
use crate::{copying::take, memory::admit};

/// Frames up to this wide, on average, are each computed from their rows, which also sums floats in ClickHouse's order.
const NARROW_ROWS: usize = 32;
/// The rows that are copied at a time for that.
const CHUNK_ROWS: usize = 1 << 16;

/// One result for each frame.
pub fn evaluate(plan: &Plan, args: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef> {
    // Peers share a frame, and so do all rows when it is the whole partition.
    let (mut distinct, mut indexes) = (Vec::new(), Vec::with_capacity(frames.len()));
    for frame in frames.iter().map(|frame| frame.start.min(frame.end)..frame.end) {
        if distinct.last() != Some(&frame) {
            distinct.push(frame);
        }
        indexes.push(distinct.len() as u32 - 1);
    }
    let is_narrow = distinct.iter().map(Range::len).sum::<usize>() <= NARROW_ROWS * frames.len();
    let results = match distinct.len() {
        2.. if is_narrow => separately(plan, args, &distinct)?,
        2.. if plan.compact => by_merging(plan, args, &distinct)?,
        _ => by_growing(plan, args, &distinct)?,
    };
    if distinct.len() == frames.len() {
        return Ok(results);
    }
    take(&results, &UInt32Array::from(indexes))
}

/// Results that arrive in pieces.
#[derive(Default)]
struct Pieces {
    joined: Vec<ArrayRef>,
    /// Each has more overhead than data, so not many are kept.
    small: Vec<ArrayRef>,
    bytes: usize,
}

impl Pieces {
    fn join(pieces: &[ArrayRef]) -> Result<ArrayRef> {
        Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }

    fn push(&mut self, piece: ArrayRef) -> Result<()> {
        // They are copied when they are joined. `groupArray` of a running frame grows as the square.
        self.bytes += nested::value_bytes(&piece);
        admit(self.bytes)?;
        self.small.push(piece);
        if self.small.len() == 1024 {
            self.joined.push(Self::join(&std::mem::take(&mut self.small))?);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<ArrayRef> {
        self.joined.append(&mut self.small);
        Self::join(&self.joined)
    }
}

/// Each frame is a group, and gets a copy of its rows.
pub fn separately(plan: &Plan, args: &[ArrayRef], mut frames: &[Range<usize>]) -> Result<ArrayRef> {
    let mut pieces = Pieces::default();
    while !frames.is_empty() {
        let (mut rows, mut groups, mut count) = (Vec::new(), Vec::new(), 0);
        while let Some(frame) = frames.get(count).filter(|_| rows.len() < CHUNK_ROWS) {
            rows.extend(frame.start as u32..frame.end as u32);
            groups.resize(rows.len(), count);
            count += 1;
        }
        let rows = UInt32Array::from(rows);
        let copies: Vec<_> = args.iter().map(|arg| take(arg, &rows)).collect::<Result<_>>()?;
        pieces.push(by_group(plan, &copies, &groups, count)?)?;
        frames = &frames[count..];
    }
    pieces.finish()
}

/// One state takes the rows that a frame adds to the last, and starts again when the frame's start moves.
pub fn by_growing(plan: &Plan, args: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef> {
    let (mut state, mut taken, mut pieces) = (plan.start(1), 0..0, Pieces::default());
    for frame in frames {
        if frame.start != taken.start || frame.end < taken.end {
            (state, taken) = (plan.start(1), frame.start..frame.start);
        }
        let rows = frame.end - taken.end;
        state.add(&args.iter().map(|arg| arg.slice(taken.end, rows)).collect::<Vec<_>>(), Rows::ungrouped(rows))?;
        taken.end = frame.end;
        pieces.push(state.results(0..1)?)?;
    }
    if frames.is_empty() { state.results(0..0) } else { pieces.finish() }
}

/// A queue made of two stacks, which takes a constant number of merges for each row.
///
/// The frame is cut in two. For the rows before the cut, each has the state of the rows from it to the cut; those after
/// it share one growing state. When the frame's start passes the cut, the cut moves to the frame's end.
pub fn by_merging(plan: &Plan, args: &[ArrayRef], frames: &[Range<usize>]) -> Result<ArrayRef> {
    let row_count = args[0].len();
    let mut rows = plan.start(row_count);
    rows.add(args, Rows::grouped(&Vec::from_iter(0..row_count)))?;
    let (mut front, mut back, mut results) = (plan.start(0), plan.start(1), plan.start(frames.len()));
    let (mut first, mut cut, mut end, mut carried) = (0, 0, 0, Carried::default());
    for (index, frame) in frames.iter().enumerate() {
        if !(first..=cut).contains(&frame.start) || frame.end < end {
            (first, cut, end) = (frame.start, frame.end, frame.end);
            (front, back) = (plan.start(frame.len()), plan.start(1));
            for place in (0..frame.len()).rev() {
                carried.lift(&mut *rows, first + place)?.merge_into(&mut *front, place)?;
                if place + 1 < frame.len() {
                    carried.lift(&mut *front, place + 1)?.merge_into(&mut *front, place)?;
                }
            }
        }
        for row in std::mem::replace(&mut end, frame.end)..frame.end {
            carried.lift(&mut *rows, row)?.merge_into(&mut *back, 0)?;
        }
        if frame.start < cut {
            carried.lift(&mut *front, frame.start - first)?.merge_into(&mut *results, index)?;
        }
        carried.lift(&mut *back, 0)?.merge_into(&mut *results, index)?;
        admit(results.heap_bytes())?;
    }
    results.results(0..frames.len())
}

/// A state on its way from one group to another.
#[derive(Default)]
struct Carried(Vec<u8>);

impl Carried {
    fn lift(&mut self, states: &mut dyn States, group: usize) -> Result<&Self> {
        self.0.clear();
        states.write(group, Form::Partial, &mut self.0)?;
        Ok(self)
    }

    fn merge_into(&self, states: &mut dyn States, group: usize) -> Result<()> {
        states.read(group, Form::Partial, &mut &self.0[..])
    }
}
