//! The functions that give a group's values themselves.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder};
use rafthouse_types::{
    DataType, Result, TimeZone, Value, bail, nested, row_binary::write_varint, state_layout::Bare, text,
};

use super::{
    Call, Family, Plan,
    distinct::ItemSet,
    each::Algorithm,
    encoding::{Encoded, Items, lists},
    histogram, layers, least,
    states::Form,
};
use crate::{
    input::check_length,
    parameter::{ANY, NUMBER, Parameter},
};

pub fn register(family: &mut Family) {
    family
        .define("groupArray", &[ANY], "An array of the values, or of the first `limit`", |call| {
            Ok(list(call, limit(call, 0)?))
        })
        .takes("[(limit)]")
        .sql_aliases(&["array_agg"]);
    family
        .define("groupUniqArray", &[ANY], "An array of the different values, in no set order", |call| {
            let set = Set { items: Items::new(call.types, Bare::Collection), limit: limit(call, 0)? };
            // ClickHouse drops the zone.
            let item = if let DataType::DateTime(_) = call.types[0] {
                DataType::DateTime(None)
            } else {
                call.types[0].clone()
            };
            Ok(set.plan(DataType::array(item)))
        })
        .takes("[(limit)]");
    let summary = "An array of the `limit` least values, in order. Has no `State`";
    family
        .define("groupArraySorted", &[ANY], summary, |call| match call.parameters {
            [] => bail!(BAD_ARGUMENTS, "Function groupArraySorted needs a limit, as in groupArraySorted(10)(x)"),
            _ => Ok(least::plan(call, limit(call, 0)?)),
        })
        .takes("(limit)");
    let summary = "Up to `bins` tuples of a lower end, an upper end and a height. They depend on the order of the rows. \
                   Has no `State`";
    family.define("histogram", &[NUMBER], summary, histogram::plan).takes("(bins)");
    let text = Parameter::new("x", "a string or a number", |t| {
        matches!(t, DataType::String | DataType::Enum(_) | DataType::Uuid | DataType::Date)
            || t.is_number()
            || t.is_decimal()
    });
    family
        .define("groupConcat", &[text], "The values as text, joined. Has no `State`", concatenation)
        .takes("[(separator, [limit])]")
        .sql_aliases(&["group_concat", "string_agg"]);
}

/// The optional last parameter.
fn limit(call: &Call, index: usize) -> Result<usize> {
    call.check_parameter_count(index + 1)?;
    match call.parameters.get(index) {
        None => Ok(usize::MAX),
        Some(&Value::UInt(limit @ 1..)) => Ok(limit as usize),
        Some(&Value::Int(limit @ 1..)) => Ok(limit as usize),
        _ => bail!(BAD_ARGUMENTS, "The limit of {} must be a positive integer", call.name),
    }
}

fn list(call: &Call, limit: usize) -> Plan {
    List { items: Items::of_list(call.types), limit }.plan(DataType::array(call.types[0].clone()))
}

fn concatenation(call: &Call) -> Result<Plan> {
    let Some(separator) = call.parameters.first().map_or(Some(&[][..]), Value::as_bytes) else {
        bail!(ILLEGAL_TYPE_OF_ARGUMENT, "The separator of groupConcat must be a string");
    };
    let (separator, data_type) = (separator.to_vec(), call.types[0].clone());
    let plan = layers::with_results(list(call, limit(call, 1)?), DataType::String, move |inner, groups| {
        let (offsets, items) = nested::parts(&inner.results(groups)?);
        let (mut strings, mut joined) = (BinaryViewBuilder::new(), Vec::new());
        for ends in offsets.windows(2) {
            joined.clear();
            for item in ends[0]..ends[1] {
                joined.extend_from_slice(if item > ends[0] { &separator } else { &[] });
                text::write_value(&mut joined, &Value::from_array(&items, item as usize), &data_type, TimeZone::UTC);
                check_length(joined.len())?;
            }
            strings.try_append_value(&joined)?;
        }
        Ok(Arc::new(strings.finish()))
    });
    Ok(plan.unstored())
}

/// `groups` gives the number of each group's items, and the items as they were written.
fn arrays<'a>(items: &'a Items, groups: impl Iterator<Item = (usize, &'a [u8])> + Clone) -> Result<ArrayRef> {
    let mut columns = items.decode(&mut groups.clone().flat_map(|(_, written)| items.each_of(written)))?;
    lists(groups.map(|(count, _)| count), columns.swap_remove(0))
}

struct List {
    items: Items,
    limit: usize,
}

#[derive(Default)]
struct Listed {
    count: usize,
    written: Vec<u8>,
}

impl List {
    #[inline]
    fn push(&self, list: &mut Listed, item: &[u8]) {
        if list.count < self.limit {
            list.count += 1;
            self.items.write(item, &mut list.written);
        }
    }
}

impl Algorithm for List {
    type State = Listed;
    type Batch = Encoded;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Encoded> {
        Ok(self.items.encode(args))
    }

    #[inline]
    fn add(&self, list: &mut Listed, batch: &Encoded, row: usize) {
        self.push(list, batch.at(row));
    }

    fn write(&self, list: &mut Listed, _: Form, out: &mut Vec<u8>) -> Result<()> {
        write_varint(out, list.count as u64);
        out.extend_from_slice(&list.written);
        Ok(())
    }

    fn read(&self, list: &mut Listed, _: Form, input: &mut &[u8]) -> Result<()> {
        self.items.read_list(input, |item| self.push(list, item))
    }

    fn results(&self, states: &mut [Listed]) -> Result<ArrayRef> {
        arrays(&self.items, states.iter().map(|list| (list.count, &list.written[..])))
    }

    fn heap_bytes(list: &Listed) -> usize {
        list.written.capacity()
    }
}

struct Set {
    items: Items,
    limit: usize,
}

impl Set {
    #[inline]
    fn insert(&self, set: &mut ItemSet, item: &[u8]) {
        if set.len() < self.limit {
            set.insert(&self.items, item);
        }
    }
}

impl Algorithm for Set {
    type State = ItemSet;
    type Batch = Encoded;

    fn prepare(&self, args: &[ArrayRef]) -> Result<Encoded> {
        Ok(self.items.encode(args))
    }

    #[inline]
    fn add(&self, set: &mut ItemSet, batch: &Encoded, row: usize) {
        self.insert(set, batch.at(row));
    }

    fn write(&self, set: &mut ItemSet, _: Form, out: &mut Vec<u8>) -> Result<()> {
        set.write(out);
        Ok(())
    }

    fn read(&self, set: &mut ItemSet, _: Form, input: &mut &[u8]) -> Result<()> {
        self.items.read_list(input, |item| self.insert(set, item))
    }

    fn results(&self, states: &mut [ItemSet]) -> Result<ArrayRef> {
        arrays(&self.items, states.iter().map(|set| (set.len(), &set.written[..])))
    }

    fn heap_bytes(set: &ItemSet) -> usize {
        set.heap_bytes()
    }
}
