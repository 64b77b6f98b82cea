//! Makes tables of the rows that come with a request.

use std::collections::HashSet;
use std::sync::Arc;

use futures::TryStreamExt;
use rafthouse_types::format::{Decoder, FormatSettings};
use rafthouse_types::{Result, bail};

use crate::catalog::{Table, TableId};
use crate::decoding::decode_input;
use crate::engine::Engine;
use crate::parser::quote_identifier;
use crate::request::{ExternalRows, ExternalTable, check_external_bytes, whole_input};
use crate::storage::Memory;

pub async fn load(tables: Vec<ExternalTable>, engine: &Engine, settings: &FormatSettings) -> Result<Vec<Arc<Table>>> {
    let (mut loaded, mut names, mut bytes) = (Vec::new(), HashSet::new(), 0);
    for ExternalTable { name, columns, rows } in tables {
        let what = format!("External table {}", quote_identifier(&name));
        if !names.insert(name.clone()) {
            bail!(TABLE_ALREADY_EXISTS, "{what} is sent twice");
        }
        let batches = match rows {
            ExternalRows::Batches(batches) => batches,
            ExternalRows::Encoded(format, data) => {
                let decoder =
                    Decoder::new(format, &columns, settings, None)?.spooling_in(engine.temporary_directory.clone());
                let (mut decoded, mut batches) = (decode_input(decoder, whole_input(data), 1, None), Vec::new());
                while let Some(rows) = decoded.try_next().await.map_err(|cause| cause.context(&what))? {
                    // Columns can be far larger than their text.
                    bytes += rows.batch.get_array_memory_size();
                    check_external_bytes(bytes)?;
                    batches.push(rows.batch);
                }
                batches
            }
        };
        loaded.push(Table::over(TableId::new("", name), Arc::new(Memory::new(columns, batches))));
    }
    Ok(loaded)
}
