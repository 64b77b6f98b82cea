//! Plans one read of a table's parts.

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, stream};
use rafthouse_common::clock::{Clock, SystemClock};
use rafthouse_mergetree::{FinalOptions, FinalTask, KeyCondition, Prewhere, ScanFilter, ScanTask, VIRTUAL_COLUMNS};
use rafthouse_types::{Column, DataType, Result, bail};

use super::sample::Sampling;
use super::{by_order, index_names, is_decided_by_value};
use crate::query::ScanExec;
use crate::request::Batches;
use crate::settings::Settings;
use crate::storage::{MergeTree, Read};

/// Those that a scan gives, and then the one that [`Sampling`] adds.
pub fn virtual_columns() -> Vec<Column> {
    let names = VIRTUAL_COLUMNS.map(|name| Column::new(name, DataType::LowCardinality(DataType::String.into())));
    names.into_iter().chain([Column::new("_sample_factor", DataType::Float64)]).collect()
}

impl MergeTree {
    /// Reads the parts that are active now.
    pub fn read(&self, read: Read<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let (schema, settings, threads) = (self.table.schema(), &read.scope.settings, read.scope.threads());
        let is_used = self.used_indexes(settings, read.is_final)?;
        let filter_of = |conditions: &[KeyCondition]| {
            self.keys.filter(conditions.first().unwrap_or(&KeyCondition::Unknown), schema, &is_used)
        };
        let mut filter = filter_of(read.conditions);
        let prewhere =
            read.prewhere.map(|it| Prewhere { condition: it.condition.clone(), filter: filter_of(&it.conditions) });
        let sampling = Sampling::new(self, &read, &mut filter)?;
        if prewhere.iter().any(|prewhere| prewhere.condition.reads.contains(&sampling.factor_column)) {
            bail!(ILLEGAL_PREWHERE, "With FINAL, PREWHERE cannot read _sample_factor");
        }
        let filters: Vec<_> = prewhere.iter().map(|prewhere| &prewhere.filter).chain([&filter]).collect();
        // An engine that only keeps its rows in a tree offers no keys.
        let has_keys = !read.conditions.is_empty();
        if has_keys {
            self.check_forced(&filters, settings)?;
        }
        let options = read.is_final.then(|| FinalOptions {
            threads,
            by_partition: settings.do_not_merge_across_partitions_select_final,
            now: SystemClock.now_ms() / 1000,
            prewhere: prewhere.as_ref(),
        });
        if has_keys && let Some(report) = &mut *read.scope.index_report.lock() {
            report.push_str(&self.explain(&filters, &self.table.sift(&filter, options)?));
        }

        let (rows, tasks): (u64, Vec<Batches>) = match options {
            Some(options) => {
                let tasks = self.table.scan_final(&sampling.scanned, &filter, options)?;
                (
                    tasks.iter().map(FinalTask::rows).sum(),
                    tasks.into_iter().map(|it| stream::iter(it).boxed()).collect(),
                )
            }
            None => {
                let tasks = self.table.scan(&sampling.scanned, &filter, threads)?;
                (tasks.iter().map(ScanTask::rows).sum(), tasks.into_iter().map(|it| stream::iter(it).boxed()).collect())
            }
        };
        let plan = if read.is_final || sampling.drops_rows() { ScanExec::plan_at_most } else { ScanExec::plan };
        Ok(plan(read.scope, read.schema, sampling.applied_to(tasks), rows))
    }

    /// For each skip index, whether the settings let a read use it.
    fn used_indexes(&self, settings: &Settings, is_final: bool) -> Result<Vec<bool>> {
        let ignored = index_names(&settings.ignore_data_skipping_indices)?;
        let uses_any = settings.use_skip_indexes && (settings.use_skip_indexes_if_final || !is_final);
        Ok(self.table.schema().indexes().iter().map(|index| uses_any && !ignored.contains(&index.name)).collect())
    }

    fn check_forced(&self, filters: &[&ScanFilter], settings: &Settings) -> Result<()> {
        let schema = self.table.schema();
        if settings.force_primary_key && !filters.iter().any(|filter| by_order(&filter.primary)) {
            let key = self.keys.names_of(&self.keys.primary).join(", ");
            bail!(INDEX_NOT_USED, "The primary key ({key}) is not used, and the setting force_primary_key is on");
        }
        let skips_parts = |it: &&ScanFilter| by_order(&it.minmax) || it.partition.narrows(&is_decided_by_value);
        if settings.force_index_by_date && !schema.partition_key().is_empty() && !filters.iter().any(skips_parts) {
            bail!(INDEX_NOT_USED, "The partition key is not used, and the setting force_index_by_date is on");
        }
        for name in index_names(&settings.force_data_skipping_indices)?.iter().filter(|_| settings.use_skip_indexes) {
            let mut conditions = filters.iter().flat_map(|filter| schema.indexes().iter().zip(&filter.skip));
            if !conditions.any(|(index, condition)| index.name == *name && index.serves(condition)) {
                bail!(INDEX_NOT_USED, "Index {name} is not used, and the setting force_data_skipping_indices names it");
            }
        }
        Ok(())
    }
}
