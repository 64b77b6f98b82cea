//! Copies of a table's parts: for another table, and for a backup. Either kind of table makes them.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rafthouse_common::durable;
use rafthouse_types::{Result, bail};

use super::shelf::names_in;
use super::{Selection, Table};
use crate::part::TEMPORARY_PREFIX;
use crate::part::exchange::{Made, link, rewrite};
use crate::{Cancelled, KeyExpr, NewPart, Part, PartName, Schema};

impl Table {
    /// The rows of another table's parts, as new parts of this one.
    ///
    /// The tables `are_twins` if their definitions differ in nothing that shows in a part's files, which are then
    /// hard links.
    pub fn copy_from(
        &self,
        source: &Table,
        parts: &Selection,
        are_twins: bool,
        cancelled: Cancelled,
    ) -> Result<Vec<NewPart>> {
        self.copy_parts(source, &source.mutated(parts, cancelled)?, are_twins, cancelled)
    }

    /// As [`Self::copy_from`], for parts of `source` that await no mutation.
    pub fn copy_parts(
        &self,
        source: &Table,
        parts: &[Arc<Part>],
        are_twins: bool,
        cancelled: Cancelled,
    ) -> Result<Vec<NewPart>> {
        let columns = matching_columns(self.schema(), source.schema())?;
        // Values that the source's engine has not checked are checked as they are rewritten.
        let checked = self.schema().rule().checked_column();
        let are_twins = are_twins && (checked.is_none() || checked == source.schema().rule().checked_column());
        let mut made = Made::default();
        for part in parts.iter().filter(|part| part.rows() > 0) {
            let copied = match are_twins && part.is_wide() {
                true => link(&self.home, &*part.refreshed(&source.home, cancelled)?),
                false => rewrite(&self.home, made.next_shape(), part, &source.home, &columns, cancelled),
            };
            let copied = copied.map_err(|cause| cause.context(format_args!("Cannot copy part {}", part.name())))?;
            made.push(NewPart(copied));
        }
        Ok(made.parts)
    }

    /// Puts a directory for each part into `dir`, durably. After an error none of them is there.
    pub fn freeze(&self, parts: &Selection, dir: &Path, cancelled: Cancelled) -> Result<()> {
        let mut written = Vec::new();
        let outcome = self.mutated(parts, cancelled)?.iter().try_for_each(|part| {
            let target = dir.join(part.name().to_string());
            durable::create_dir_all(dir)?;
            part.write_directory(&self.home, &target, cancelled).map(|()| written.push(target))
        });
        outcome.inspect_err(|_| written.iter().for_each(|target| _ = fs::remove_dir_all(target)))
    }

    /// The parts that have rows, once they have been through the mutations so far.
    fn mutated(&self, parts: &Selection, cancelled: Cancelled) -> Result<Vec<Arc<Part>>> {
        self.ensure_intact()?;
        if self.snapshot().iter().any(|part| parts.contains(part.name()) && self.awaits_mutation(part.name())) {
            self.finish_mutations(u64::MAX, cancelled)?;
        }
        Ok(self.readable()?.iter().filter(|part| parts.contains(part.name()) && part.rows() > 0).cloned().collect())
    }
}

/// Deletes what [`Table::freeze`] has put into `dir`, and for all parts also what a crash kept it from finishing.
pub fn unfreeze(parts: &Selection, dir: &Path) -> Result<()> {
    let is_selected = |name: &String| match name.parse::<PartName>() {
        Ok(name) => parts.contains(&name),
        Err(_) => *parts == Selection::All && name.starts_with(TEMPORARY_PREFIX),
    };
    Ok(names_in(dir)?.into_iter().filter(is_selected).try_for_each(|name| fs::remove_dir_all(dir.join(name)))?)
}

/// For each column of `target`, its position in `source`. Fails unless a part of the one is a part of the other.
fn matching_columns(target: &Schema, source: &Schema) -> Result<Vec<usize>> {
    let position = |column| source.columns().iter().position(|other| other == column);
    let mut columns = target.columns().iter().chain(source.columns());
    if let Some(odd) = columns.find(|column| position(*column).is_none() || !target.columns().contains(column)) {
        bail!(INCOMPATIBLE_COLUMNS, "The tables differ: only one has the column {} {}", odd.name, odd.data_type);
    }
    type Key = fn(&Schema) -> &[KeyExpr];
    let keys: [(_, Key); 3] =
        [("partition", Schema::partition_key), ("sorting", Schema::sorting_key), ("primary", Schema::primary_key)];
    for (name, key) in keys {
        if !key(target).iter().map(|it| &it.text).eq(key(source).iter().map(|it| &it.text)) {
            bail!(BAD_ARGUMENTS, "The tables have different {name} keys");
        }
    }
    Ok(target.columns().iter().filter_map(position).collect())
}
