//! Single values in ClickHouse's RowBinary encoding, as in `primary.idx`, `partition.dat` and `minmax_*.idx`.
//!
//! Readers advance the slice that they are given, and fail cleanly on bytes that end early.

use arrow::datatypes::{ArrowPrimitiveType, ToByteSlice};

use crate::{DataType, Result, Value, bail, error, with_primitive};

/// Unsigned LEB128.
#[inline]
pub fn write_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// A varint length, then the bytes.
#[inline]
pub fn write_string(out: &mut Vec<u8>, bytes: &[u8]) {
    write_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub fn write_value(out: &mut Vec<u8>, data_type: &DataType, value: &Value) -> Result<()> {
    if let DataType::Nullable(inner) = data_type {
        out.push(value.is_null().into());
        return if value.is_null() { Ok(()) } else { write_value(out, inner, value) };
    }
    with_primitive!(data_type,
        T => out.extend_from_slice(value.to_native::<<T as ArrowPrimitiveType>::Native>(data_type)?.to_byte_slice()),
        _ => match (data_type, value) {
            (DataType::String, Value::String(bytes)) => write_string(out, bytes),
            _ => return Err(value.mismatch(data_type)),
        }
    );
    Ok(())
}

pub fn read_bytes<'a>(input: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    let left = input.len();
    input.split_off(..count).ok_or_else(|| error!(CANNOT_READ_ALL_DATA, "Expected {count} more bytes, found {left}"))
}

pub fn read_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N]> {
    Ok(read_bytes(input, N)?.try_into().expect("N bytes"))
}

pub fn read_varint(input: &mut &[u8]) -> Result<u64> {
    read_varint_with(|| Ok(read_bytes(input, 1)?[0]))
}

pub(crate) fn read_varint_with(mut next_byte: impl FnMut() -> Result<u8>) -> Result<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = next_byte()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    bail!(INCORRECT_DATA, "A varint is longer than ten bytes")
}

pub fn read_string<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = read_varint(input)?;
    read_bytes(input, length as usize)
}

pub fn read_value(input: &mut &[u8], data_type: &DataType) -> Result<Value> {
    match data_type {
        DataType::Nullable(inner) if read_bytes(input, 1)? == [0] => read_value(input, inner),
        DataType::Nullable(_) | DataType::Nothing => Ok(Value::Null),
        _ => Ok(with_primitive!(data_type,
            T => <T as ArrowPrimitiveType>::Native::from_le_bytes(read_array(input)?).into(),
            _ => read_string(input)?.into()
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{hex, random_batch};

    #[test]
    fn values_have_clickhouses_bytes() {
        let mut out = Vec::new();
        write_value(&mut out, &DataType::UInt64, &Value::UInt(3)).unwrap();
        write_value(&mut out, &DataType::String, &"Lisa".into()).unwrap();
        write_value(&mut out, &DataType::Int8.nullable(), &Value::Int(-1)).unwrap();
        write_value(&mut out, &DataType::Int8.nullable(), &Value::Null).unwrap();
        write_varint(&mut out, 200);
        assert_eq!(out, hex("0300000000000000 044c697361 00ff 01 c801"));
    }

    #[test]
    fn every_type_reads_back_and_a_cut_value_is_an_error() {
        let (columns, batch) = random_batch(1, 20);
        for (column, array) in columns.iter().zip(batch.columns()) {
            for value in (0..20).map(|row| Value::from_array(array, row)) {
                let mut out = Vec::new();
                write_value(&mut out, &column.data_type, &value).unwrap();
                assert_eq!(read_value(&mut &out[..], &column.data_type).unwrap(), value);
                assert!(read_value(&mut &out[..out.len() - 1], &column.data_type).is_err());
            }
        }
    }
}
