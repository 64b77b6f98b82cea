//! A partition's id and text, by ClickHouse's rules.

use std::net::Ipv4Addr;

use rafthouse_types::calendar::CivilDate;
use rafthouse_types::hash::sip_hash_128;
use rafthouse_types::{DataType, Result, TimeZone, Value, bail, row_binary, text, uuid};

use crate::KeyExpr;

/// With its block numbers, a part's name must fit the 255 bytes of a file name.
const ID_BYTES_MAX: usize = 160;

/// The content of `partition.dat`. Fails unless the key can hold the values.
pub fn encode(key: &[KeyExpr], values: &[Value]) -> Result<Vec<u8>> {
    if key.len() != values.len() {
        bail!(INVALID_PARTITION_VALUE, "The partition has {} values, and its key {}", values.len(), key.len());
    }
    let mut bytes = Vec::new();
    for (element, value) in key.iter().zip(values) {
        row_binary::write_value(&mut bytes, &element.data_type, value)?;
    }
    Ok(bytes)
}

/// Reads one value for each element of a key.
pub fn read_key(key: &[KeyExpr], input: &mut &[u8]) -> Result<Vec<Value>> {
    key.iter().map(|element| row_binary::read_value(input, &element.data_type)).collect()
}

pub fn id(key: &[KeyExpr], values: &[Value]) -> Result<String> {
    // The hash tells signed from unsigned, so each value first takes its element's type.
    let values = read_key(key, &mut &encode(key, values)?[..])?;
    if key.is_empty() {
        return Ok("all".into());
    }
    let readable = key.iter().zip(&values).map(|(element, value)| match (value, &element.data_type) {
        (&Value::UInt(days), DataType::Date) => {
            let date = CivilDate::from_days(days as i32);
            Some(format!("{:04}{:02}{:02}", date.year, date.month, date.day))
        }
        (&Value::UInt(address), wrapped) if *wrapped != DataType::Ipv4 && *wrapped.non_nullable() == DataType::Ipv4 => {
            Some(format!("'{}'", Ipv4Addr::from(address as u32)))
        }
        (_, fractional) if has_scale(fractional.non_nullable()) => None,
        (Value::UInt(number), _) => Some(number.to_string()),
        (Value::Int(number), _) => Some(number.to_string()),
        _ => None,
    });
    let id =
        readable.collect::<Option<Vec<_>>>().map_or_else(|| hashed_id(key, &values), |elements| elements.join("-"));
    if id.len() > ID_BYTES_MAX {
        bail!(INVALID_PARTITION_VALUE, "The partition id {id} is over {ID_BYTES_MAX} bytes: use a shorter key");
    }
    Ok(id)
}

fn has_scale(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Decimal { .. } | DataType::DateTime64 { .. })
}

fn hashed_id(key: &[KeyExpr], values: &[Value]) -> String {
    let mut tagged = Vec::new();
    key.iter().zip(values).for_each(|(element, value)| write_tagged(&mut tagged, &element.data_type, value));
    format!("{:032x}", sip_hash_128(&tagged).swap_bytes())
}

/// Writes ClickHouse's number for the kind of value, and then the value.
fn write_tagged(out: &mut Vec<u8>, data_type: &DataType, value: &Value) {
    let mut write = |tag: u8, payload: &[u8]| out.extend([tag].iter().chain(payload));
    let length = |length: usize| (length as u64).to_le_bytes();
    let integer = value.as_integer().unwrap_or_default().to_le_bytes();
    match (value, data_type.non_nullable()) {
        (Value::Null, _) => write(0x00, &[]),
        (_, DataType::Decimal { precision: ..=9, .. }) => write(0x13, &integer[..4]),
        (_, DataType::Decimal { precision: ..=18, .. } | DataType::DateTime64 { .. }) => write(0x14, &integer[..8]),
        (Value::Wide(_), _) => write(0x15, &integer),
        (_, DataType::Ipv4) => write(0x1e, &integer[..4]),
        (Value::UInt(_), _) => write(0x01, &integer[..8]),
        (Value::Int(_), _) => write(0x02, &integer[..8]),
        (Value::Float(number), _) => write(0x03, &number.to_le_bytes()),
        (Value::String(held), DataType::Uuid) => write(0x04, &uuid::to_wire(held[..].try_into().unwrap_or_default())),
        (Value::String(bytes), _) => write(0x10, &[&length(bytes.len()), &bytes[..]].concat()),
        (Value::List(values), DataType::Tuple(elements)) => {
            write(0x12, &length(values.len()));
            elements.iter().zip(values).for_each(|(element, value)| write_tagged(out, &element.data_type, value));
        }
        (Value::List(items), list) => {
            write(if matches!(list, DataType::Map(..)) { 0x1a } else { 0x11 }, &length(items.len()));
            let item_type = list.item_type().expect("the value was read as this type");
            items.iter().for_each(|item| write_tagged(out, &item_type, item));
        }
    }
}

/// The partition as `system.parts` shows it.
pub fn text(key: &[KeyExpr], values: &[Value]) -> String {
    let mut out = Vec::new();
    match (key, values) {
        ([], _) => out.extend_from_slice(b"tuple()"),
        ([element], [value]) => text::write_value(&mut out, value, &element.data_type, TimeZone::UTC),
        _ => {
            for (element, value) in key.iter().zip(values) {
                out.push(if out.is_empty() { b'(' } else { b',' });
                text::write_literal(&mut out, value, &element.data_type, TimeZone::UTC);
            }
            out.push(b')');
        }
    }
    String::from_utf8_lossy(&out).into_owned()
}

#[cfg(test)]
mod tests {
    use rafthouse_types::{Column, ColumnBuilder};

    use super::*;

    #[test]
    fn ids_and_texts_are_clickhouses() {
        let date = || Value::UInt(19047);
        for (types, values, expected_id, expected_text) in [
            (&[][..], vec![], "all", "tuple()"),
            (&["Date"], vec![date()], "20220224", "2022-02-24"),
            (&["Nullable(Date)"], vec![date()], "19047", "2022-02-24"),
            (&["Date", "UInt8", "Int8"], vec![date(), 2.into(), (-2).into()], "20220224-2--2", "('2022-02-24',2,-2)"),
            (&["String"], vec!["".into()], "f64abffc6c96f8ef72c783f1b9426e19", ""),
            (&["UInt8", "String"], vec![1.into(), "a".into()], "1c1d8f2b40452ed1c256b6f7475fe56b", "(1,'a')"),
            (&["Float32"], vec![1.5.into()], "11876ff8640afac37203e8651c527cea", "1.5"),
            (&["Nullable(Int8)"], vec![Value::Null], "2b16b490a87466b6a6d34fd9027f3c3d", "NULL"),
        ] {
            let columns: Vec<_> = types.iter().map(|name| Column::new("c", name.parse().unwrap())).collect();
            let key: Vec<_> = (0..columns.len()).map(|index| KeyExpr::column(&columns, index)).collect();
            assert_eq!(id(&key, &values).unwrap(), expected_id);
            assert_eq!(text(&key, &read_key(&key, &mut &encode(&key, &values).unwrap()[..]).unwrap()), expected_text);
        }
    }

    #[test]
    fn a_key_of_any_type_has_clickhouses_id() {
        for (type_name, written, expected_id) in [
            ("Decimal(9, 2)", "-1.5", "7a3fa961e3e80a332a422fab2ee76cbf"),
            ("Decimal(18, 2)", "-1.5", "35984de535e6addf8a21da99caac2532"),
            ("Decimal(38, 2)", "-1.5", "c43de2e2687d1c2111303224163d2539"),
            ("DateTime64(3)", "2020-01-01 00:00:00.500", "f3dc9205d084638c374ce2ef570e33ca"),
            ("UUID", "00112233-4455-6677-8899-aabbccddeeff", "2462615b0a052003f1dfc9e6cda040a3"),
            ("IPv4", "1.2.3.4", "16909060"),
            ("Nullable(IPv4)", "1.2.3.4", "'1.2.3.4'"),
            ("LowCardinality(IPv4)", "1.2.3.4", "'1.2.3.4'"),
            ("IPv6", "::1", "1ebc31932a947b7ca9e898a271e7f028"),
            ("FixedString(3)", "a\0\0", "57a8ad404432687970305829f864f396"),
            ("Enum8('a' = -3)", "a", "-3"),
            ("Date32", "1950-01-01", "-7305"),
            ("LowCardinality(String)", "a", "51fbadfb0deeea70ceafbd3c7c8aef25"),
            ("Array(Nullable(UInt8))", "[1,NULL]", "66d29e8380aac0a73398cff506803f2c"),
            ("Tuple(UInt8, Date)", "(1,'2020-01-01')", "eb2f39326c32d6018675f374a16faeef"),
            ("Tuple(Bool, IPv4, String)", "(true,'1.2.3.4','a')", "e68ba9481b08cfa3dce5d7b39c6a371b"),
            ("Map(String, UInt8)", "{'a':1}", "f4fa0cf4ef2d724ab210068ae40f91ad"),
            ("Array(Bool)", "[true]", "c3f8356b5785881af53353eebde09542"),
        ] {
            let columns = [Column::new("c", type_name.parse().unwrap())];
            let mut column = ColumnBuilder::new(&columns[0].data_type);
            column.push_text(written.as_bytes(), Default::default()).unwrap();
            let (key, values) = ([KeyExpr::column(&columns, 0)], [Value::from_array(&column.finish(), 0)]);
            assert_eq!((&*id(&key, &values).unwrap(), &*text(&key, &values)), (expected_id, written));
        }
    }
}
