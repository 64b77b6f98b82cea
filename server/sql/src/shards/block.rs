//! Rows on their way to or from a shard: Arrow's IPC stream, since aggregate states have no ClickHouse type, in
//! compressed frames.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::ipc::MetadataVersion;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use bytes::Bytes;
use rafthouse_functions::batch_of;
use rafthouse_types::frame::{Method, read_frames, write_frame};
use rafthouse_types::{Result, error, nested};

use crate::node::blocking;
use crate::query::logical_size;

const FRAME_BYTES: usize = 1 << 20;

/// So few take less time than it would to hand them to another thread.
const INLINE_BYTES_MAX: usize = 16 << 10;

/// Encoded only where it has to be: a shard on this node takes the batch as it is.
#[derive(Clone)]
pub enum Block {
    Batch(RecordBatch),
    Encoded(Bytes),
}

impl Block {
    /// Blocks.
    pub fn into_batch(self) -> Result<RecordBatch> {
        match self {
            Self::Batch(batch) => Ok(batch),
            Self::Encoded(frames) => {
                let stream = read_frames(&frames)?;
                let batch = StreamReader::try_new(&stream[..], None)?.next();
                Ok(batch.ok_or_else(|| error!(CORRUPTED_DATA, "A block from another node has no rows"))??)
            }
        }
    }

    pub async fn decoded(self) -> Result<RecordBatch> {
        match &self {
            Self::Encoded(frames) if frames.len() > INLINE_BYTES_MAX => blocking(|| self.into_batch()).await,
            _ => self.into_batch(),
        }
    }

    pub async fn encoded(self, method: Method) -> Result<Bytes> {
        match self {
            Self::Encoded(frames) => Ok(frames),
            Self::Batch(batch) if is_small(&batch) => encode(&batch, method),
            Self::Batch(batch) => blocking(move || encode(&batch, method)).await,
        }
    }
}

/// Arrow's count leaves out that strings may share their bytes, and ours leaves out aggregate states.
fn is_small(batch: &RecordBatch) -> bool {
    batch.get_array_memory_size() + logical_size(batch) as usize <= INLINE_BYTES_MAX
}

/// Blocks.
pub fn encode(batch: &RecordBatch, method: Method) -> Result<Bytes> {
    // Filtered strings still hold the bytes of the rows that were dropped.
    let own_text = |leaf: &ArrayRef| leaf.as_binary_view_opt().map_or_else(|| leaf.clone(), |it| Arc::new(it.gc()));
    let columns = batch.columns().iter().map(|array| nested::map_leaves(array, &own_text)).collect();
    let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options)?;
    writer.write(&batch_of(batch.schema(), columns, batch.num_rows())?)?;
    let mut frames = Vec::new();
    writer.into_inner()?.chunks(FRAME_BYTES).for_each(|piece| write_frame(&mut frames, method, piece));
    Ok(frames.into())
}

#[cfg(test)]
mod tests {
    use arrow::array::BinaryViewArray;
    use arrow::datatypes::Schema;

    use super::*;

    #[test]
    fn a_few_rows_of_a_large_batch_travel_alone() {
        let strings = BinaryViewArray::from_iter_values((0..10_000).map(|number| format!("{number:0100}")));
        let few = RecordBatch::try_from_iter([("s", Arc::new(strings) as ArrayRef)]).unwrap().slice(5_000, 2);
        let encoded = encode(&few, Method::None).unwrap();
        assert!(encoded.len() < 1_000, "{}", encoded.len());
        assert_eq!(Block::Encoded(encoded).into_batch().unwrap(), few);
    }

    #[test]
    fn rows_without_columns_keep_their_count() {
        let rows = batch_of(Arc::new(Schema::empty()), Vec::new(), 7).unwrap();
        assert_eq!(Block::Encoded(encode(&rows, Method::Lz4).unwrap()).into_batch().unwrap().num_rows(), 7);
    }
}
