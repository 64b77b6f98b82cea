//! What an engine makes of the rows that share a sorting key. Inserts, merges and FINAL all use the same rules.
//!
//! A rule is fed sorted rows a window at a time. Of the key that a window ends in, it holds only the few rows that it
//! may still need, so neither its memory nor its result depends on how long a key's run is or where windows end.

mod collapsing;
mod distinct;
mod folding;
mod graphite;
mod replacing;
mod sums;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Int8Type, UInt8Type};
use rafthouse_types::{Result, bail};

use self::collapsing::{Collapsing, VersionedCollapsing};
pub(crate) use self::distinct::Distinct;
use self::folding::Folding;
pub use self::folding::{Accumulator, Fold, Function};
use self::graphite::Graphite;
pub use self::graphite::{Pattern, Retention, Rollup};
use self::replacing::Replacing;
use crate::Schema;
use crate::block::{Block, Pick, gather, gather_slot};

/// Columns are given by their position in the table.
#[derive(Clone, Default)]
pub enum Rule {
    /// Every row stays.
    #[default]
    Plain,
    Replacing {
        version: Option<usize>,
        is_deleted: Option<usize>,
    },
    Collapsing {
        sign: usize,
    },
    /// The version is part of the sorting key.
    VersionedCollapsing {
        sign: usize,
    },
    /// A key's first row stays, with the results of the folds in their columns.
    Folding {
        folds: Vec<Fold>,
        /// Whether a row is not stored if all those results are zero, or NULL where they can be.
        drops_zeros: bool,
    },
    Graphite(Arc<Rollup>),
}

impl Rule {
    /// The columns that decide which rows stay.
    pub fn control_columns(&self) -> Vec<usize> {
        match self {
            Self::Plain | Self::Folding { .. } => Vec::new(),
            Self::Replacing { version, is_deleted } => version.iter().chain(is_deleted).copied().collect(),
            Self::Collapsing { sign } | Self::VersionedCollapsing { sign } => vec![*sign],
            Self::Graphite(rollup) => vec![rollup.path, rollup.time, rollup.value, rollup.version],
        }
    }

    /// The columns that a read of `wanted` needs besides them and the key. Some may repeat.
    pub(crate) fn columns_for(&self, wanted: &[usize]) -> Vec<usize> {
        let Self::Folding { folds, .. } = self else { return self.control_columns() };
        let used = folds.iter().filter(|fold| fold.columns.iter().any(|column| wanted.contains(column)));
        used.flat_map(|fold| fold.columns.iter().copied()).collect()
    }

    pub(crate) fn sign_column(&self) -> Option<usize> {
        match *self {
            Self::Collapsing { sign } | Self::VersionedCollapsing { sign } => Some(sign),
            _ => None,
        }
    }

    /// The column of which only some values make sense.
    pub(crate) fn checked_column(&self) -> Option<usize> {
        match *self {
            Self::Replacing { is_deleted, .. } => is_deleted,
            Self::Collapsing { sign } => Some(sign),
            _ => None,
        }
    }
}

impl Schema {
    /// Refuses rows that no merge could make sense of. `array` gives those of their columns that are at hand.
    pub(crate) fn check_rule<'a>(&self, array: impl Fn(usize) -> Option<&'a ArrayRef>) -> Result<()> {
        let Some((column, array)) = self.rule().checked_column().and_then(|it| Some((it, array(it)?))) else {
            return Ok(());
        };
        let name = &self.columns()[column].name;
        if let Rule::Collapsing { .. } = self.rule() {
            if let Some(sign) = array.as_primitive::<Int8Type>().values().iter().find(|it| it.unsigned_abs() != 1) {
                bail!(INCORRECT_DATA, "{name} is {sign}, and must be 1 or -1");
            }
        } else if let Some(flag) = array.as_primitive::<UInt8Type>().values().iter().find(|&&it| it > 1) {
            bail!(INCORRECT_DATA, "{name} is {flag}, and must be 0 or 1");
        }
        Ok(())
    }
}

/// What the rows are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// A part, which later merges with older ones: rows that delete or cancel must stay.
    Store,
    /// The answer to a query with FINAL.
    Read,
}

/// Some sorted rows.
struct Window<'a> {
    blocks: &'a [Arc<Block>],
    picks: &'a [Pick],
    /// For each row, whether its key differs from that of the row before, which may be in another window.
    starts_key: &'a [bool],
    /// The last window has no rows.
    is_last: bool,
}

impl Window<'_> {
    fn rows(&self) -> impl Iterator<Item = (Pick, bool)> {
        self.picks.iter().copied().zip(self.starts_key.iter().copied())
    }

    fn column(&self, column: usize) -> Result<ArrayRef> {
        gather_slot(self.blocks, self.picks, column)
    }

    fn output(&self, picks: &[Pick]) -> Result<Output> {
        (!picks.is_empty()).then(|| gather(self.blocks, picks)).transpose()
    }
}

/// A block's arrays, unless there are no rows.
pub(crate) type Output = Option<Vec<ArrayRef>>;

trait Reducer: Send {
    /// Gives the rows that no later row can change.
    fn feed(&mut self, window: &Window) -> Result<Output>;

    /// The rows that it still needs. They are copied out of the window's blocks, and these picks are set to the copies.
    fn held(&mut self) -> Vec<&mut Pick>;
}

/// A rule at work on one sorted stream.
pub(crate) struct Reduction {
    reducer: Option<Box<dyn Reducer>>,
    held: Option<Arc<Block>>,
    last_key: LastKey,
}

impl Reduction {
    /// `now` is in Unix seconds.
    pub fn new(schema: &Schema, purpose: Purpose, now: i64) -> Self {
        let reducer: Box<dyn Reducer> = match schema.rule() {
            Rule::Plain => return Self::none(),
            &Rule::Replacing { version, is_deleted } => {
                Box::new(Replacing::new(version, is_deleted.filter(|_| purpose == Purpose::Read)))
            }
            &Rule::Collapsing { sign } => Box::new(Collapsing::new(sign, purpose)),
            &Rule::VersionedCollapsing { sign } => Box::new(VersionedCollapsing::new(sign)),
            Rule::Folding { folds, drops_zeros } => {
                Box::new(Folding::new(schema, folds, *drops_zeros && purpose == Purpose::Store))
            }
            Rule::Graphite(rollup) => Box::new(Graphite::new(schema, rollup.clone(), now)),
        };
        Self { reducer: Some(reducer), ..Self::none() }
    }

    /// Lets every row through.
    pub fn none() -> Self {
        Self { reducer: None, held: None, last_key: LastKey::default() }
    }

    /// Takes the next rows, of which there are some.
    pub fn push(&mut self, blocks: &[Arc<Block>], picks: &[Pick]) -> Result<Output> {
        if self.reducer.is_none() { gather(blocks, picks).map(Some) } else { self.feed(blocks, picks) }
    }

    pub fn finish(mut self) -> Result<Output> {
        if self.held.is_none() { Ok(None) } else { self.feed(&[], &[]) }
    }

    fn feed(&mut self, blocks: &[Arc<Block>], picks: &[Pick]) -> Result<Output> {
        let Some(reducer) = &mut self.reducer else { return Ok(None) };
        reducer.held().into_iter().zip(0..).for_each(|(pick, row)| *pick = (blocks.len(), row));
        let blocks: Vec<_> = blocks.iter().cloned().chain(self.held.take()).collect();
        let starts_key = self.last_key.starts(picks.iter().map(|&(block, row)| blocks[block].key(row)));
        let window = Window { blocks: &blocks, picks, starts_key: &starts_key, is_last: picks.is_empty() };
        let output = reducer.feed(&window)?;
        let held: Vec<Pick> = reducer.held().into_iter().map(|pick| *pick).collect();
        self.held = window.output(&held)?.map(|arrays| Arc::new(Block::unsorted(&arrays)));
        Ok(output)
    }
}

/// Finds where keys change in a stream that comes in pieces.
#[derive(Default)]
struct LastKey(Option<Vec<u8>>);

impl LastKey {
    fn starts<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>) -> Vec<bool> {
        let mut last = self.0.as_deref();
        let starts = keys.map(|key| last.replace(key) != Some(key)).collect();
        self.0 = last.map(Vec::from);
        starts
    }
}
