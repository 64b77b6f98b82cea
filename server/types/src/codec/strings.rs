//! A String column's stream: each value's varint length, then its bytes. Decoded views point into the stream itself.

use arrow::{
    array::{Array, BinaryViewArray},
    buffer::{Buffer, NullBuffer},
};

use super::Source;
use crate::{
    Result, bail,
    row_binary::{read_varint_with, write_string},
    views::{MAX_INLINE_BYTES, MAX_STRING_BYTES, view_of},
};

pub(super) fn encode(array: &BinaryViewArray, out: &mut Vec<u8>) {
    out.reserve(array.len() * (1 + MAX_INLINE_BYTES));
    for (row, &view) in array.views().iter().enumerate() {
        let length = view as u32 as usize;
        if array.is_null(row) {
            out.push(0);
        } else if length <= MAX_INLINE_BYTES {
            // One store of a fixed size, cut back, is faster than a copy of a varying size.
            let end = out.len() + 1 + length;
            out.extend_from_slice(&(view >> 32 << 8 | length as u128).to_le_bytes());
            out.truncate(end);
        } else {
            write_string(out, array.value(row));
        }
    }
}

pub(super) fn decode(source: &mut impl Source, rows: usize, nulls: Option<NullBuffer>) -> Result<BinaryViewArray> {
    let mut views = Vec::with_capacity(rows);
    let mut buffers: Vec<Buffer> = Vec::new();
    while views.len() < rows {
        let chunk = source.chunk()?;
        let (used_bytes, any_long) = view_whole_strings(chunk, buffers.len() as u32, rows, &mut views);
        if any_long {
            buffers.push(chunk.slice_with_length(0, used_bytes));
        }
        chunk.advance(used_bytes);
        if views.len() < rows && (used_bytes == 0 || !chunk.is_empty()) {
            let string = read_split_string(source)?;
            views.push(view_of(&string, 0, string.len(), buffers.len() as u32));
            if string.len() > MAX_INLINE_BYTES {
                buffers.push(string.into());
            }
        }
    }
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == rows));
    // SAFETY: `view_of` made each view from the bytes of the buffer that was then pushed at the view's index.
    Ok(unsafe { BinaryViewArray::new_unchecked(views.into(), buffers.into(), nulls) })
}

/// Adds views until there are `rows`, or the next string is not wholly in the chunk. Returns how many bytes they
/// took, and whether any view points into the chunk.
fn view_whole_strings(chunk: &[u8], buffer_index: u32, rows: usize, views: &mut Vec<u128>) -> (usize, bool) {
    let chunk = &chunk[..chunk.len().min(MAX_STRING_BYTES)];
    let (mut at, mut any_long) = (0, false);
    for _ in views.len()..rows {
        let (start, length) = match chunk[at..] {
            [low @ ..0x80, ..] => (at + 1, usize::from(low)),
            [low, high @ ..0x80, ..] => (at + 2, usize::from(low & 0x7f) | usize::from(high) << 7),
            _ => break,
        };
        if start + length > chunk.len() {
            break;
        }
        views.push(view_of(chunk, start, length, buffer_index));
        any_long |= length > MAX_INLINE_BYTES;
        at = start + length;
    }
    (at, any_long)
}

/// Copies out a string that crosses chunks or is very long. Memory grows with the bytes found, not those promised.
#[cold]
fn read_split_string(source: &mut impl Source) -> Result<Vec<u8>> {
    let length = read_varint_with(|| {
        let mut byte = [0];
        source.read_pieces(1, |piece| byte.copy_from_slice(piece)).map(|()| byte[0])
    })?;
    if length > MAX_STRING_BYTES as u64 {
        bail!(TOO_LARGE_STRING_SIZE, "A string of {length} bytes is over the limit of {MAX_STRING_BYTES}");
    }
    let mut string = Vec::new();
    source.read_pieces(length as usize, |piece| string.extend_from_slice(piece))?;
    Ok(string)
}
