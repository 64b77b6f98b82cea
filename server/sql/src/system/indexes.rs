//! `system.data_skipping_indices`.

use std::sync::Arc;

use rafthouse_mergetree::IndexSize;
use rafthouse_types::DataType::{String as Text, UInt64};
use rafthouse_types::Value;

use super::{SystemTable, parsed_type};
use crate::catalog::Table;
use crate::listing::column;
use crate::parser::IndexDefinition;
use crate::scope::Scope;
use crate::storage::key_text;

struct IndexRow {
    table: Arc<Table>,
    index: IndexDefinition,
    /// In each active part.
    sizes: Vec<IndexSize>,
}

impl IndexRow {
    fn total(&self, bytes: fn(&IndexSize) -> u64) -> Value {
        self.sizes.iter().map(bytes).sum::<u64>().into()
    }
}

fn indexes_of(table: &Arc<Table>) -> Option<Vec<IndexRow>> {
    let (tree, indexes) = (&table.storage().ok()?.tree()?.table, &table.definition().ok()?.indexes);
    let row = |index: &IndexDefinition| IndexRow { table: table.clone(), index: index.clone(), sizes: Vec::new() };
    let mut rows: Vec<_> = indexes.iter().map(row).collect();
    for part in tree.snapshot().iter() {
        rows.iter_mut().zip(part.index_sizes(tree.schema())).for_each(|(row, size)| row.sizes.push(size));
    }
    Some(rows)
}

pub fn table() -> Arc<Table> {
    let list = |scope: &Scope| scope.engine.catalog.tables().iter().filter_map(indexes_of).flatten().collect();
    let columns = vec![
        column("database", Text, |row: &IndexRow| row.table.id.database.as_str().into()),
        column("table", Text, |row| row.table.id.table.as_str().into()),
        column("name", Text, |row| row.index.name.as_str().into()),
        column("type", Text, |row| row.index.kind.name.to_ascii_lowercase().into()),
        column("type_full", Text, |row| row.index.kind.to_string().into()),
        column("expr", Text, |row| key_text(row.index.key.key_elements()).into()),
        column("creation", parsed_type("Enum8('Explicit' = 0, 'Implicit' = 1)"), |_| Value::Int(0)),
        column("granularity", UInt64, |row| row.index.granularity.into()),
        column("data_compressed_bytes", UInt64, |row| row.total(|size| size.compressed_bytes)),
        column("data_uncompressed_bytes", UInt64, |row| row.total(|size| size.uncompressed_bytes)),
        column("marks_bytes", UInt64, |row| row.total(|size| size.marks_bytes)),
    ];
    SystemTable::new("SystemDataSkippingIndices", list, columns).named("data_skipping_indices")
}
