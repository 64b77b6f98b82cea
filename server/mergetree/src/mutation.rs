//! Mutations, and the step that takes one part through one of them.
//!
//! A mutation has a block number, and applies to the parts whose blocks are below it. It is bound to the revision that
//! it was written against, so a later ALTER does not change what it means. The step's result depends only on the part
//! and the mutation, provided that its formulas are deterministic.

mod expiry;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter;
use rafthouse_types::{DataType, Result, Value, bail};
use serde::{Deserialize, Serialize};

use crate::adapter::replace_rows;
use crate::block::{Block, gather};
use crate::part::{Content, Home, PartReader, PartWriter, Patch, Shape};
use crate::{Descent, Formula, PartName, Schema};

pub(crate) const READ_BUFFER_BYTES: usize = 64 << 10;

/// Whether to give up.
pub type Cancelled<'a> = &'a dyn Fn() -> bool;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mutation {
    /// Carried out in order.
    pub commands: Vec<Command>,
    /// Unix seconds.
    pub created: u32,
    /// What else the [`Compiler`](crate::Compiler) needs, such as the results of subqueries.
    pub inputs: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Command {
    pub text: String,
    /// `None` stands for all partitions.
    pub partition_id: Option<String>,
}

/// What a [`Command`] does. A condition gives Booleans, none of them NULL.
pub enum Action {
    Delete(Formula),
    Update {
        condition: Formula,
        /// Each sees the row as it was.
        assignments: Vec<(usize, Formula)>,
        /// Each sees the row as those before it have left it.
        consequences: Vec<(usize, Formula)>,
        /// Unix seconds. If it writes what TTL reads, what is due by then expires.
        now: i64,
    },
    /// Brings a part of an earlier revision up to the mutation's.
    Refresh,
    /// The same, if the part has a column or an index that has since been dropped, renamed or given another type.
    Tidy,
    /// Builds the index at this position for a part that lacks it.
    MaterializeIndex(usize),
    ClearIndex(usize),
    /// Applies TTL as of these Unix seconds, after the other actions, and records the part's times for every rule.
    Expire(i64),
}

impl Command {
    pub fn concerns(&self, partition_id: &str) -> bool {
        self.partition_id.as_ref().is_none_or(|id| id == partition_id)
    }
}

impl Action {
    fn condition(&self) -> Option<&Formula> {
        match self {
            Self::Delete(condition) | Self::Update { condition, .. } => Some(condition),
            _ => None,
        }
    }

    fn writes(&self) -> impl Iterator<Item = &(usize, Formula)> {
        let lists = match self {
            Self::Update { assignments, consequences, .. } => [&assignments[..], consequences],
            _ => Default::default(),
        };
        lists.into_iter().flatten()
    }

    /// Refuses to write a column that decides where a row is, or a sign.
    pub(crate) fn check(&self, schema: &Schema) -> Result<()> {
        let keys = schema.sorting_key().iter().chain(schema.partition_key());
        let fixed: Vec<_> =
            keys.flat_map(|element| element.columns.clone()).chain(schema.rule().sign_column()).collect();
        match self.writes().find(|(column, _)| fixed.contains(column)) {
            Some((column, _)) => {
                bail!(
                    CANNOT_UPDATE_COLUMN,
                    "Cannot change column {}, which a key or the engine reads",
                    schema.columns()[*column].name
                )
            }
            None => Ok(()),
        }
    }

    /// Applies the action to rows that have all of a schema's columns, and that are in no part.
    pub fn apply_to(&self, schema: &Schema, batch: &RecordBatch) -> Result<RecordBatch> {
        let nameless = Value::from("").to_array(&DataType::String, batch.num_rows())?;
        let arrays = batch.columns().iter().chain([&nameless; 2]).cloned().map(Some).collect();
        let mut rows = Rows { arrays, count: batch.num_rows() };
        rows.apply(self, schema)?;
        rows.into_batch(schema)
    }
}

/// Some columns of some rows, by their positions in the table.
struct Rows {
    arrays: Vec<Option<ArrayRef>>,
    count: usize,
}

impl Rows {
    fn column(&self, index: usize) -> ArrayRef {
        self.arrays[index].clone().expect("every column that a formula reads has been read")
    }

    fn evaluate(&self, formula: &Formula) -> Result<ArrayRef> {
        formula.run(|index| self.column(index), self.count)
    }

    fn matching(&self, condition: &Formula) -> Result<BooleanArray> {
        Ok(self.evaluate(condition)?.as_boolean().clone())
    }

    fn filtered(&self, kept: &BooleanArray) -> Result<Self> {
        let arrays = self.arrays.iter().map(|array| array.as_ref().map(|array| filter(array, kept)).transpose());
        Ok(Self { arrays: arrays.collect::<Result<_, _>>()?, count: kept.true_count() })
    }

    fn apply(&mut self, action: &Action, schema: &Schema) -> Result<()> {
        match action {
            _ if self.count == 0 => {}
            Action::Delete(condition) => {
                *self = self.filtered(&BooleanArray::from(!self.matching(condition)?.values()))?
            }
            Action::Update { condition, assignments, consequences, .. } => {
                let is_match = self.matching(condition)?;
                // Only the rows that match are computed, so that no other can make a function fail.
                let mut changed = self.filtered(&is_match)?;
                if changed.count > 0 {
                    changed.assign(assignments)?;
                    consequences.chunks(1).try_for_each(|consequence| changed.assign(consequence))?;
                    for &(column, _) in action.writes() {
                        self.arrays[column] =
                            Some(replace_rows(&self.column(column), &is_match, &changed.column(column))?);
                    }
                    schema.check_sizes(|column| self.arrays[column].as_ref())?;
                    schema.check_rule(|column| changed.arrays[column].as_ref())?;
                }
            }
            Action::Refresh
            | Action::Tidy
            | Action::MaterializeIndex(_)
            | Action::ClearIndex(_)
            | Action::Expire(_) => {}
        }
        Ok(())
    }

    fn assign(&mut self, assignments: &[(usize, Formula)]) -> Result<()> {
        let values = assignments.iter().map(|(_, formula)| self.evaluate(formula)).collect::<Result<Vec<_>>>()?;
        assignments.iter().zip(values).for_each(|((column, _), array)| self.arrays[*column] = Some(array));
        Ok(())
    }

    fn into_batch(self, schema: &Schema) -> Result<RecordBatch> {
        let arrays = (0..schema.columns().len()).map(|column| self.column(column));
        Ok(RecordBatch::try_new(schema.arrow.clone(), arrays.collect())?)
    }
}

/// One part on its way to the revision of `home`.
pub(crate) struct Step<'a> {
    pub home: &'a Arc<Home>,
    pub content: &'a Arc<Content>,
    /// An insert's part has none yet.
    pub name: Option<&'a PartName>,
    pub cancelled: Cancelled<'a>,
}

impl Step<'_> {
    /// The part after the actions, which may have no rows. One that they do not affect is not written again.
    pub fn mutate(&self, actions: &[&Action]) -> Result<Arc<Content>> {
        if let Some(changed) = self.changed_by(actions)? {
            return Ok(changed);
        }
        match self.content.directory() {
            Some(_) => Patch::new(&self.content.home, self.content, &BTreeSet::new())?.finish(),
            None => Ok(self.content.clone()),
        }
    }

    /// The same rows under the new revision.
    pub fn refresh(&self) -> Result<Arc<Content>> {
        self.rewrite(&[])
    }

    /// If no condition holds of the rows as they are, no action changes what the next one sees.
    fn is_affected(&self, actions: &[&Action]) -> Result<bool> {
        let (own, schema) = (&self.content.home.schema, &self.home.schema);
        let is_stale = |action: &&Action| match action {
            Action::Refresh => own.revision().number != schema.revision().number,
            Action::Tidy => !schema.keeps_names_of(own) || schema.converts(own),
            Action::MaterializeIndex(index) => self.content.indexes_for(schema)[*index].is_none(),
            Action::ClearIndex(index) => self.content.has_index(&schema.indexes()[*index].name),
            _ => false,
        };
        if actions.iter().any(is_stale) {
            return Ok(true);
        }
        for condition in actions.iter().filter_map(|action| action.condition()) {
            for rows in self.read(condition.reads.iter().copied().collect()) {
                if rows?.matching(condition)?.true_count() > 0 {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn rewrite(&self, actions: &[&Action]) -> Result<Arc<Content>> {
        let (schema, is_wide) = (&self.home.schema, self.content.directory().is_some());
        if is_wide && !actions.iter().any(|action| matches!(action, Action::Delete(_))) {
            return self.patch(actions);
        }
        let shape = if is_wide { Shape::Wide } else { Shape::BySize };
        let room = self.home.room_for(self.content.layout.bytes, [&**self.content])?;
        let mut writer = PartWriter::new(self.home, &self.content.layout.partition, shape)?.within(room);
        writer.keep_indexes(&self.kept_indexes(actions));
        writer.ttl.expired_until = actions.iter().find_map(|action| action.expiry());
        for rows in self.changed((0..schema.columns().len()).collect(), actions) {
            let block = Arc::new(Block::new(schema, &rows?.into_batch(schema)?)?);
            let picks: Vec<_> = (0..block.rows).map(|row| (0, row)).collect();
            writer.write(&gather(&[block], &picks)?)?;
        }
        writer.finish()
    }

    /// For each index, whether the part is to have it.
    fn kept_indexes(&self, actions: &[&Action]) -> Vec<bool> {
        let mut kept: Vec<_> = self.home.schema.indexes().iter().map(|it| self.content.has_index(&it.name)).collect();
        for action in actions {
            match action {
                Action::MaterializeIndex(index) => kept[*index] = true,
                Action::ClearIndex(index) => kept[*index] = false,
                _ => {}
            }
        }
        kept
    }

    /// Writes only the columns that change or that the part lacks.
    fn patch(&self, actions: &[&Action]) -> Result<Arc<Content>> {
        let schema = &self.home.schema;
        let descents = schema.descents_from(&self.content.home.schema).into_iter().enumerate();
        let new = descents.filter(|(_, descent)| !matches!(descent, Descent::Kept(_))).map(|(column, _)| column);
        let assigned = actions.iter().flat_map(|action| action.writes()).map(|(column, _)| *column);
        let written: BTreeSet<_> = new.chain(assigned).flat_map(|column| schema.sharing_sizes(column)).collect();
        let mut patch = Patch::new(self.home, self.content, &written)?;
        let indexed = patch.keep_indexes(&self.kept_indexes(actions));
        patch.ttl.expired_until = actions.iter().find_map(|action| action.expiry());
        let read = written.into_iter().chain(indexed).chain(patch.ttl.reads(schema));
        for rows in self.changed(read.collect(), actions) {
            let rows = rows?;
            patch.write(|column| rows.column(column), rows.count)?;
        }
        patch.finish()
    }

    /// The part's rows after the actions, with at least `columns`. No batch is empty.
    fn changed(&self, mut columns: BTreeSet<usize>, actions: &[&Action]) -> impl Iterator<Item = Result<Rows>> {
        for action in actions {
            let formulas = action.writes().map(|(_, formula)| formula).chain(action.condition());
            columns.extend(formulas.flat_map(|formula| &formula.reads));
        }
        let changed = self.read(columns).map(|rows| {
            let mut rows = rows?;
            actions.iter().try_for_each(|action| rows.apply(action, &self.home.schema)).map(|()| rows)
        });
        changed.filter(|rows| !rows.as_ref().is_ok_and(|rows| rows.count == 0))
    }

    fn read(&self, mut columns: BTreeSet<usize>) -> impl Iterator<Item = Result<Rows>> {
        let width = self.home.schema.columns().len();
        let virtuals = columns.split_off(&width);
        let (stored, granules) = (columns.iter().copied().collect(), 0..self.content.layout.granules());
        let mut reader = PartReader::new(self.home, self.content.clone(), stored, granules, READ_BUFFER_BYTES);
        let texts = [self.name.map(PartName::to_string).unwrap_or_default(), self.content.layout.partition_id.clone()];
        let mut next = move || {
            if (self.cancelled)() {
                bail!(ABORTED, "The work on a part was cancelled");
            }
            let Some((stored, count)) = reader.next_batch()? else { return Ok(None) };
            let mut arrays = vec![None; width + texts.len()];
            columns.iter().zip(stored).for_each(|(&column, array)| arrays[column] = Some(array));
            for &column in &virtuals {
                arrays[column] = Some(Value::from(&*texts[column - width]).to_array(&DataType::String, count)?);
            }
            Ok(Some(Rows { arrays, count }))
        };
        std::iter::from_fn(move || next().transpose())
    }
}
