//! TTL: rules that give each row a time, at which it is deleted, loses a column's value, or belongs on another disk.
//!
//! Every part records the least and the greatest time of each rule that it was written under, so what is due is known
//! without reading it. Rows expire in merges and mutations, as of a time that is passed in.

mod bounds;
mod rounds;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::Int64Type;
use rafthouse_types::Result;

pub(crate) use self::bounds::{Bounds, TTL_FILE, Tracker, pack, parse_file, print_file, unpack};
pub(crate) use self::rounds::Rounds;
pub use self::rounds::{Deadline, TtlChoice};
use crate::block::{Block, gather};
use crate::part::Content;
use crate::{Action, Descent, Destination, Formula, Rule, Schema};

/// The time of a row that a rule does not apply to.
const NEVER: i64 = i64::MAX;

#[derive(Clone)]
pub struct Ttl {
    /// Gives Unix seconds as Int64, with 0 for never. It is deterministic, as are the effect's formulas.
    pub time: Formula,
    pub effect: Effect,
}

#[derive(Clone)]
pub enum Effect {
    /// Of the rows for which the condition, if there is one, gives true. It gives no NULL.
    Delete(Option<Formula>),
    /// Gives a column a value, and then others, each of which sees the row as those before it have left it.
    Reset { column: usize, value: Formula, consequences: Vec<(usize, Formula)> },
    /// Once it is due for all the rows of a part.
    Move(Destination),
}

impl Ttl {
    fn condition(&self) -> Option<&Formula> {
        if let Effect::Delete(condition) = &self.effect { condition.as_ref() } else { None }
    }

    fn reads(&self) -> impl Iterator<Item = usize> {
        [&self.time].into_iter().chain(self.condition()).flat_map(|formula| &formula.reads).copied()
    }

    /// The columns whose values decide what is left to expire.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = usize> {
        self.reads().chain(if let Effect::Reset { column, .. } = self.effect { Some(column) } else { None })
    }

    /// Whether it reads what the engine computes when it combines rows, which may then have other times than they had.
    fn reads_folds(&self, schema: &Schema) -> bool {
        self.reads().any(|column| match schema.rule() {
            Rule::Folding { folds, .. } => folds.iter().any(|fold| fold.columns.contains(&column)),
            Rule::Graphite(rollup) => column == rollup.value,
            _ => false,
        })
    }

    fn times(&self, column: &dyn Fn(usize) -> ArrayRef, rows: usize) -> Result<Vec<i64>> {
        let times = self.time.run(column, rows)?;
        let times = times.as_primitive::<Int64Type>().values().iter();
        let mut times: Vec<_> = times.map(|&time| if time == 0 { NEVER } else { time }).collect();
        if let Some(condition) = self.condition() {
            (!condition.run(column, rows)?.as_boolean().values()).set_indices().for_each(|row| times[row] = NEVER);
        }
        Ok(times)
    }

    /// What it does to rows at a time.
    fn action(&self, now: i64) -> Option<Action> {
        let (rule, reads) = (self.clone(), Vec::from_iter(self.reads()));
        let slots = reads.clone();
        let evaluate = Arc::new(move |arrays: Vec<ArrayRef>, rows| -> Result<ArrayRef> {
            let column = |read| arrays[slots.iter().position(|&slot| slot == read).expect("it is read")].clone();
            let times = rule.times(&column, rows)?;
            Ok(Arc::new(BooleanArray::from(Vec::from_iter(times.iter().map(|&time| time <= now)))))
        });
        let condition = Formula { text: self.time.text.clone(), reads, evaluate };
        match &self.effect {
            Effect::Delete(_) => Some(Action::Delete(condition)),
            Effect::Reset { column, value, consequences } => {
                let assignments = vec![(*column, value.clone())];
                Some(Action::Update { condition, assignments, consequences: consequences.clone(), now })
            }
            Effect::Move(_) => None,
        }
    }
}

impl Schema {
    /// The rules apply in their order. No key and no engine reads a column that one resets.
    pub fn with_ttl(mut self, rules: Vec<Ttl>) -> Self {
        self.ttl = rules;
        self
    }

    pub fn ttl(&self) -> &[Ttl] {
        &self.ttl
    }

    /// Whether a row may hide an older one of its key that expires later. Deleting it alone would bring that one back,
    /// so only a merge that starts with its partition's oldest part lets rows expire.
    pub(crate) fn expires_in_order(&self) -> bool {
        let is_key = |column| self.sorting_key().iter().any(|it| it.as_column(self.columns()) == Some(column));
        let splits_keys = |rule: &Ttl| matches!(rule.effect, Effect::Delete(_)) && !rule.reads().all(is_key);
        matches!(self.rule(), Rule::Replacing { .. } | Rule::Collapsing { .. } | Rule::VersionedCollapsing { .. })
            && self.ttl.iter().any(splits_keys)
    }
}

impl Content {
    /// Each rule of a revision with the part's times for it, unless the part was written without that very rule.
    pub fn ttl_bounds<'a>(&self, schema: &'a Schema) -> Vec<(&'a Ttl, Option<Bounds>)> {
        let (own, bounds) = (&self.home.schema, self.layout.ttl.iter().copied());
        if own.revision().number == schema.revision().number || schema.ttl.is_empty() {
            return schema.ttl.iter().zip(bounds.map(Some)).collect();
        }
        let descents = schema.descents_from(own);
        let origin = |column: usize| match descents[column] {
            Descent::Kept(from) if own.columns()[from] == schema.columns()[column] => Some(from),
            _ => None,
        };
        let texts = |rule: &Ttl| (rule.time.text.clone(), rule.condition().map(|condition| condition.text.clone()));
        let is_same =
            |old: &Ttl, new: &Ttl| texts(old) == texts(new) && old.inputs().map(Some).eq(new.inputs().map(origin));
        let find = |new| own.ttl.iter().zip(bounds.clone()).find(|(old, _)| is_same(old, new)).map(|(_, it)| it);
        schema.ttl.iter().map(|rule| (rule, find(rule))).collect()
    }

    /// The place of the move that fell due last, and the time at which the next one does.
    pub fn ttl_destination<'a>(&self, schema: &'a Schema, now: i64) -> (Option<&'a Destination>, Option<i64>) {
        let moves = self.ttl_bounds(schema).into_iter().filter_map(|(rule, bounds)| match &rule.effect {
            Effect::Move(destination) => Some((bounds?.all_due()?, destination)),
            _ => None,
        });
        let (due, later): (Vec<_>, Vec<_>) = moves.partition(|(time, _)| *time <= now);
        (due.into_iter().max_by_key(|it| it.0).map(|it| it.1), later.into_iter().map(|it| it.0).min())
    }
}

/// What there may be to do to some parts' rows at a time.
pub(crate) struct Expiry {
    pub actions: Vec<Action>,
}

impl Expiry {
    pub fn new<'a>(schema: &Schema, parts: impl IntoIterator<Item = &'a Content>, now: i64) -> Self {
        // A rollup also makes times earlier.
        let may_change = |rule: &Ttl| rule.reads_folds(schema) || matches!(schema.rule(), Rule::Graphite(_));
        let mut is_due: Vec<_> = schema.ttl.iter().map(may_change).collect();
        for part in parts {
            for (is_due, (_, bounds)) in is_due.iter_mut().zip(part.ttl_bounds(schema)) {
                *is_due |= bounds.is_none_or(|bounds| bounds.min <= now);
            }
        }
        let due = schema.ttl.iter().zip(is_due).filter(|(_, is_due)| *is_due);
        Self { actions: due.filter_map(|(rule, _)| rule.action(now)).collect() }
    }

    /// Takes and gives a block's arrays. `None` if no row is left.
    pub fn apply(&self, schema: &Schema, arrays: Vec<ArrayRef>) -> Result<Option<Vec<ArrayRef>>> {
        if self.actions.is_empty() {
            return Ok(Some(arrays));
        }
        let batch = RecordBatch::try_new(schema.arrow.clone(), arrays[..schema.columns().len()].to_vec())?;
        let batch = self.actions.iter().try_fold(batch, |batch, action| action.apply_to(schema, &batch))?;
        let picks: Vec<_> = (0..batch.num_rows()).map(|row| (0, row)).collect();
        (!picks.is_empty()).then(|| gather(&[Arc::new(Block::new(schema, &batch)?)], &picks)).transpose()
    }
}
