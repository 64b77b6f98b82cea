//! Arrays as sets of their items.

use std::ops::Range;

use arrow::{array::ArrayRef, row::Rows};
use foldhash::{HashMap, HashSet};
use rafthouse_types::{DataType, Result, Value};

use super::{ARRAY, Family, Order, keys, unify_arrays};
use crate::{
    Typed,
    call::Call,
    cast,
    input::{Arg, Input},
    lists::{Lists, item_type, select},
    number,
};

pub fn register(family: &mut Family) {
    let (pair, several) = (&[ARRAY, ARRAY.named("other")], &[ARRAY, ARRAY.repeated()]);
    family.add("hasAll", pair, "Whether every item of `other` is in the array", |call| contains(call, true));
    family.add("hasAny", pair, "Whether some item of `other` is in the array", |call| contains(call, false));
    let summary = "Whether the items of `other` follow one another in the array";
    family.add("hasSubstr", pair, summary, |call| contains_run(call, |starts| starts));
    family.add("arrayStartsWith", pair, "`startsWith`: whether its first items are those of `other`", |call| {
        contains_run(call, |starts| starts.start..starts.end.min(starts.start + 1))
    });
    family.add("arrayEndsWith", pair, "`endsWith`: whether its last items are those of `other`", |call| {
        contains_run(call, |starts| starts.start.max(starts.end.saturating_sub(1))..starts.end)
    });
    family.add("arrayDistinct", &[ARRAY], "The first of each set of equal items, without NULL", distinct);
    family.add("arrayIntersect", several, "The distinct items that all the arrays have", intersect);
    family.add("arrayUniq", several, "The number of distinct items, or tuples of items", |call| {
        call.may_fail(true).returns(DataType::UInt32, |input| {
            let (lists, classes) = enumerate(input, |class| class.number)?;
            Ok(input.map_rows(|row| classes[lists.at(row)].iter().copied().max().unwrap_or(0)))
        })
    });
    let mut numbering = |name, summary, label: fn(&Class) -> u32| {
        family.add(name, several, summary, move |call| {
            call.may_fail(true).returns(DataType::array(DataType::UInt32), move |input| {
                enumerate(input, label).map(|(lists, labels)| lists.with_items(number::array(labels)))
            })
        });
    };
    numbering("arrayEnumerateUniq", "For each item, how often it has occurred so far", |class| class.count);
    numbering("arrayEnumerateDense", "Numbers the distinct items in order of appearance", |class| class.number);
}

/// An argument's arrays, with a key for each item.
struct Keyed {
    lists: Lists,
    keys: Rows,
}

impl Keyed {
    fn of(arg: &Arg, order: Order) -> Result<Self> {
        let lists = Lists::of(arg);
        Ok(Self { keys: keys(&[&lists.items], order)?, lists })
    }

    fn key(&self, item: usize) -> &[u8] {
        self.keys.row(item).data()
    }

    fn row(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        self.lists.at(row).map(|item| self.key(item))
    }

    /// Makes `set` hold the row's items. Rows are visited in order, so a constant is read once.
    fn fill<'a>(&'a self, set: &mut HashSet<&'a [u8]>, row: usize) {
        if row == 0 || !self.lists.is_shared() {
            reset(set, self.lists.at(row));
            set.extend(self.row(row));
        }
    }
}

/// Clearing costs a table's capacity, so one long array must not leave it large for all later rows.
fn reset(set: &mut HashSet<&[u8]>, next: Range<usize>) {
    set.clear();
    set.shrink_to(4 * next.len() + 32);
}

/// The keys by which one array is searched for another's items: the two zeros are equal.
const BY_VALUE: Order = Order::Ascending;

/// Tells the keys that can match in arrays of this type. A NaN matches nothing, unless it is inside an array or tuple.
fn can_match(array: &DataType) -> Result<impl Fn(&[u8]) -> bool + use<>> {
    let (item, mut nan) = (item_type(array), None);
    if item.non_nullable().is_float() {
        nan = Some(keys(&[&Value::Float(f64::NAN).to_array(&item, 1)?], BY_VALUE)?.row(0).data().to_vec());
    }
    Ok(move |key: &[u8]| nan.as_deref() != Some(key))
}

fn contains(mut call: Call, all: bool) -> Result<Typed> {
    let can_match = can_match(&unify_arrays(&mut call)?)?;
    call.returns_truth(move |input| {
        let (mut held, mut wanted) = (Keyed::of(input.arg(0), BY_VALUE)?, Keyed::of(input.arg(1), BY_VALUE)?);
        if !all && wanted.lists.is_shared() {
            (held, wanted) = (wanted, held);
        }
        let mut set = HashSet::default();
        Ok(input.test_rows(|row| {
            held.fill(&mut set, row);
            let mut found = wanted.row(row).map(|key| can_match(key) && set.contains(key));
            if all { found.all(|found| found) } else { found.any(|found| found) }
        }))
    })
}

/// `among` narrows the places at which the run may start.
fn contains_run(mut call: Call, among: fn(Range<usize>) -> Range<usize>) -> Result<Typed> {
    let can_match = can_match(&unify_arrays(&mut call)?)?;
    call.returns_truth(move |input| {
        let (held, wanted) = (Keyed::of(input.arg(0), BY_VALUE)?, Keyed::of(input.arg(1), BY_VALUE)?);
        Ok(input.test_rows(|row| {
            let (items, length) = (held.lists.at(row), wanted.lists.at(row).len());
            let mut starts = among(items.start..(items.end + 1).saturating_sub(length));
            starts.any(|start| (start..start + length).map(|item| held.key(item)).eq(wanted.row(row)))
                && wanted.row(row).all(&can_match)
        }))
    })
}

fn distinct(call: Call) -> Result<Typed> {
    let result = DataType::array(item_type(call.type_of(0)).non_nullable().clone());
    call.returns(result, |input| shared_items(input, false))
}

fn intersect(mut call: Call) -> Result<Typed> {
    let items: Vec<_> = call.args.iter().map(|arg| item_type(&arg.data_type)).collect();
    let (keeps_null, context) = (items.iter().all(DataType::is_nullable), call.context);
    if items.iter().all(|item| item.non_nullable().is_integer()) && crate::common_supertype(&items).is_err() {
        // UInt64 beside a signed integer.
        super::cast_all(&mut call, &DataType::array(crate::decimal::of_width(16, 0).nullable()))?;
    }
    let common = item_type(&unify_arrays(&mut call)?).non_nullable().clone();
    let narrowest = narrowest_number(&items).unwrap_or(common.clone());
    let array_of = |item: DataType| DataType::array(item.nullable_if(keeps_null));
    let shared = call.returns(array_of(common), move |input| shared_items(input, keeps_null))?;
    cast(shared, &array_of(narrowest), context)
}

/// The narrowest of these types, which holds every number that they all hold.
fn narrowest_number(types: &[DataType]) -> Option<DataType> {
    let numbers = types.iter().map(DataType::non_nullable).map(|t| t.is_number().then_some(t));
    let numbers = numbers.collect::<Option<Vec<_>>>()?;
    let least = numbers.iter().min_by_key(|t| (t.is_float(), number::width(t), t.is_signed_integer()))?;
    Some(if least.is_float() {
        (*least).clone()
    } else {
        number::integer(least.is_signed_integer(), number::width(least))
    })
}

/// The first argument's distinct items that all the others have.
fn shared_items(input: &Input, keeps_null: bool) -> Result<ArrayRef> {
    let all = input.args.iter().map(|arg| Keyed::of(arg, Order::Identity)).collect::<Result<Vec<_>>>()?;
    let (first, others) = (&all[0], &all[1..]);
    let nulls = first.lists.items.logical_nulls().filter(|_| !keeps_null);
    let (mut seen, mut sets) = (HashSet::default(), vec![HashSet::default(); others.len()]);
    select(&first.lists, input.rows, |row, items| {
        reset(&mut seen, items.clone());
        others.iter().zip(&mut sets).for_each(|(other, set)| other.fill(set, row));
        let valid = items.filter(|&item| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(item)));
        let shared = valid.filter(|&item| sets.iter().all(|set| set.contains(first.key(item))));
        shared.filter(|&item| seen.insert(first.key(item))).collect::<Vec<_>>()
    })
}

/// The items of one array that equal one another.
struct Class {
    /// From 1, in order of appearance.
    number: u32,
    count: u32,
}

/// A label for each item, from its class as it stands on reaching that item.
fn enumerate(input: &Input, label: fn(&Class) -> u32) -> Result<(Lists, Vec<u32>)> {
    let mut all = Lists::aligned(&input.args, input.rows)?;
    let keys = keys(&all.iter().map(|lists| &lists.items).collect::<Vec<_>>(), Order::Identity)?;
    let (mut classes, mut labels) = (HashMap::default(), Vec::with_capacity(keys.num_rows()));
    for items in all[0].ranges() {
        classes.clear();
        classes.shrink_to(4 * items.len() + 32);
        for item in items {
            let number = classes.len() as u32 + 1;
            let class = classes.entry(keys.row(item)).or_insert(Class { number, count: 0 });
            class.count += 1;
            labels.push(label(class));
        }
    }
    Ok((all.swap_remove(0), labels))
}
