//! The functions that keep one row of each group.

use std::{cmp::Ordering, mem::take, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, BinaryViewArray},
    buffer::NullBuffer,
    datatypes::DataType as ArrowType,
};
use datafusion_expr::EmitTo;
use rafthouse_types::{DataType, Result};

use super::{
    Call, Family, Plan,
    states::{Rows, States},
};
use crate::{
    number::{self, Number},
    parameter::ANY,
};

pub fn register(family: &mut Family) {
    family
        .define("min", &[ANY], "The least; `nan` only if all are", |call| plan(call, Rule::Best(Ordering::Less)))
        .any_case()
        .sql_aliases(&["bool_and"]);
    family
        .define("max", &[ANY], "The greatest; `nan` only if all are", |call| plan(call, Rule::Best(Ordering::Greater)))
        .any_case()
        .sql_aliases(&["bool_or"]);
    family
        .define("any", &[ANY], "The first value met, in no set order", |call| plan(call, Rule::First))
        .sql_aliases(&["any_value", "first_value", "arbitrary"]);
    family
        .define("anyLast", &[ANY], "The last value met, in no set order", |call| plan(call, Rule::Last))
        .sql_aliases(&["last_value"]);
    let pair = &[ANY, ANY.named("key")];
    family
        .define("argMin", pair, "`x` of a row with the least `key`", |call| plan(call, Rule::Best(Ordering::Less)))
        .sql_aliases(&["min_by"]);
    family
        .define("argMax", pair, "`x` of a row with the greatest `key`", |call| {
            plan(call, Rule::Best(Ordering::Greater))
        })
        .sql_aliases(&["max_by"]);
}

/// Which row a group keeps.
#[derive(Clone, Copy)]
enum Rule {
    First,
    Last,
    Best(Ordering),
}

impl Rule {
    #[inline]
    fn prefers<T: PartialOrd>(self, new: T, kept: T) -> bool {
        match self {
            Self::First => false,
            Self::Last => true,
            // Only NaN has no order, and it loses to every number.
            Self::Best(wanted) => {
                new.partial_cmp(&kept).map_or_else(|| new.partial_cmp(&new).is_some(), |o| o == wanted)
            }
        }
    }
}

/// The last argument decides, and the first is the result.
fn plan(call: &Call, rule: Rule) -> Result<Plan> {
    let types = call.types.clone();
    Plan::new(types[0].clone(), move || Kept { rule, columns: types.iter().map(column).collect(), seen: Vec::new() })
}

struct Kept {
    rule: Rule,
    /// One for each argument.
    columns: Vec<Box<dyn Column>>,
    /// Whether each group has a row.
    seen: Vec<bool>,
}

impl States for Kept {
    fn resize(&mut self, groups: usize) {
        self.seen.resize(groups, false);
        self.columns.iter_mut().for_each(|column| column.resize(groups));
    }

    fn add(&mut self, args: &[ArrayRef], rows: Rows) {
        match &mut self.columns[..] {
            [value, key] => {
                let mut taken = Vec::new();
                key.offer(&args[1], rows, self.rule, &mut self.seen, Some(&mut taken));
                value.copy(&args[0], &taken);
            }
            only => only[0].offer(&args[0], rows, self.rule, &mut self.seen, None),
        }
    }

    fn merge(&mut self, partials: &[ArrayRef], rows: Rows) {
        self.add(partials, rows);
    }

    fn partial(&mut self, groups: EmitTo) -> Vec<ArrayRef> {
        let nulls = NullBuffer::from(groups.take_needed(&mut self.seen));
        let nulls = (nulls.null_count() > 0).then_some(nulls);
        self.columns.iter_mut().map(|column| column.emit(groups, nulls.clone())).collect()
    }

    fn finish(&mut self, groups: EmitTo) -> ArrayRef {
        self.partial(groups).swap_remove(0)
    }

    fn heap_bytes(&self) -> usize {
        self.seen.capacity() + self.columns.iter().map(|column| column.heap_bytes()).sum::<usize>()
    }
}

/// A row of a batch, and the group that took it.
type Taken = (usize, usize);

/// One value for each group; the type's default at first.
trait Column: Send + Sync {
    fn resize(&mut self, groups: usize);
    /// Keeps the values that the rule prefers, and lists them in `taken`.
    fn offer(&mut self, values: &ArrayRef, rows: Rows, rule: Rule, seen: &mut [bool], taken: Option<&mut Vec<Taken>>);
    fn copy(&mut self, values: &ArrayRef, taken: &[Taken]);
    fn emit(&mut self, groups: EmitTo, nulls: Option<NullBuffer>) -> ArrayRef;
    fn heap_bytes(&self) -> usize;
}

fn column(data_type: &DataType) -> Box<dyn Column> {
    match data_type.to_arrow() {
        ArrowType::BinaryView => Box::new(Strings::default()),
        float if float.is_floating() => Box::new(Numbers::<f64> { kept: Vec::new(), arrow_type: float }),
        ArrowType::UInt64 => Box::new(Numbers::<u64> { kept: Vec::new(), arrow_type: ArrowType::UInt64 }),
        arrow_type => Box::new(Numbers::<i64> { kept: Vec::new(), arrow_type }),
    }
}

/// Numbers, widened to `T`.
struct Numbers<T> {
    kept: Vec<T>,
    arrow_type: ArrowType,
}

impl<T: Number> Column for Numbers<T> {
    fn resize(&mut self, groups: usize) {
        self.kept.resize(groups, T::ZERO);
    }

    fn offer(
        &mut self,
        values: &ArrayRef,
        rows: Rows,
        rule: Rule,
        seen: &mut [bool],
        mut taken: Option<&mut Vec<Taken>>,
    ) {
        let (values, kept) = (number::values::<T>(values), &mut self.kept[..]);
        rows.for_each(|row, group| {
            if !seen[group] || rule.prefers(values[row], kept[group]) {
                (seen[group], kept[group]) = (true, values[row]);
                taken.iter_mut().for_each(|taken| taken.push((row, group)));
            }
        });
    }

    fn copy(&mut self, values: &ArrayRef, taken: &[Taken]) {
        let values = number::values::<T>(values);
        taken.iter().for_each(|&(row, group)| self.kept[group] = values[row]);
    }

    fn emit(&mut self, groups: EmitTo, nulls: Option<NullBuffer>) -> ArrayRef {
        number::convert_with_nulls(&number::array::<T>(groups.take_needed(&mut self.kept)), &self.arrow_type, nulls)
    }

    fn heap_bytes(&self) -> usize {
        self.kept.capacity() * size_of::<T>()
    }
}

#[derive(Default)]
struct Strings {
    kept: Vec<Vec<u8>>,
    /// The sum of the strings' capacities.
    text_bytes: usize,
}

impl Strings {
    fn set(&mut self, group: usize, text: &[u8]) {
        let mut kept = take(&mut self.kept[group]);
        self.text_bytes -= kept.capacity();
        text.clone_into(&mut kept);
        self.text_bytes += kept.capacity();
        self.kept[group] = kept;
    }
}

impl Column for Strings {
    fn resize(&mut self, groups: usize) {
        self.kept.resize(groups, Vec::new());
    }

    fn offer(
        &mut self,
        values: &ArrayRef,
        rows: Rows,
        rule: Rule,
        seen: &mut [bool],
        mut taken: Option<&mut Vec<Taken>>,
    ) {
        let values = values.as_binary_view();
        rows.for_each(|row, group| {
            if !seen[group] || rule.prefers(values.value(row), &self.kept[group]) {
                seen[group] = true;
                self.set(group, values.value(row));
                taken.iter_mut().for_each(|taken| taken.push((row, group)));
            }
        });
    }

    fn copy(&mut self, values: &ArrayRef, taken: &[Taken]) {
        let values = values.as_binary_view();
        taken.iter().for_each(|&(row, group)| self.set(group, values.value(row)));
    }

    fn emit(&mut self, groups: EmitTo, nulls: Option<NullBuffer>) -> ArrayRef {
        let strings = groups.take_needed(&mut self.kept);
        self.text_bytes -= strings.iter().map(Vec::capacity).sum::<usize>();
        let (views, buffers, _) = BinaryViewArray::from_iter_values(strings).into_parts();
        Arc::new(BinaryViewArray::new(views, buffers, nulls))
    }

    fn heap_bytes(&self) -> usize {
        self.kept.capacity() * size_of::<Vec<u8>>() + self.text_bytes
    }
}
