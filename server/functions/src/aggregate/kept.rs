//! One value for each group, and the rules for replacing it.

use std::{cmp::Ordering, ops::Range};

use arrow::{
    array::{ArrayRef, AsArray, BinaryViewArray},
    datatypes::DataType as ArrowType,
};
use rafthouse_types::{DataType, Result, Value, array_from_values};

use super::states::{Rows, drop_first, vector_bytes};
use crate::number::{self, Number};

/// Which row a group keeps.
#[derive(Clone, Copy)]
pub enum Rule {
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

    pub fn prefers_value(self, new: &Value, kept: impl FnOnce() -> Value) -> bool {
        match self {
            Self::Best(wanted) => compare(new, &kept(), wanted.reverse()) == wanted,
            _ => self.prefers(0, 0),
        }
    }
}

/// `missing` is how NULL and NaN compare with other values, at any depth.
fn compare(a: &Value, b: &Value, missing: Ordering) -> Ordering {
    let rank = |value: &Value| u8::from(value.is_nan()) + 2 * u8::from(value.is_null());
    match (a, b, rank(a).cmp(&rank(b))) {
        (Value::List(a), Value::List(b), _) => {
            let mut orders = a.iter().zip(b).map(|(a, b)| compare(a, b, missing));
            orders.find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
        }
        (_, _, Ordering::Equal) => a.cmp(b),
        (_, _, Ordering::Greater) => missing,
        (_, _, Ordering::Less) => missing.reverse(),
    }
}

/// A row of a batch, and the group that took it.
pub type Taken = (usize, usize);

/// A group's value is the type's default at first.
pub trait Column: Send + Sync {
    fn resize(&mut self, groups: usize);
    /// Keeps the values that the rule prefers, and lists them in `taken`.
    fn offer(&mut self, values: &ArrayRef, rows: Rows, rule: Rule, seen: &mut [bool], taken: Option<&mut Vec<Taken>>);
    fn copy(&mut self, values: &ArrayRef, taken: &[Taken]);
    fn get(&self, group: usize) -> Value;
    /// The value must be one of the column's type.
    fn set(&mut self, group: usize, value: Value);
    fn array(&self, groups: Range<usize>) -> Result<ArrayRef>;
    fn forget(&mut self, groups: usize);
    fn heap_bytes(&self) -> usize;
}

pub fn column(data_type: &DataType) -> Box<dyn Column> {
    fn numbers<T: Number>(default: &Value, arrow_type: ArrowType) -> Box<dyn Column> {
        Box::new(Numbers { kept: Vec::new(), default: T::from_value(default).unwrap_or_default(), arrow_type })
    }
    let default = crate::filler(data_type);
    match data_type.to_arrow() {
        float if float.is_floating() => numbers::<f64>(&default, float),
        ArrowType::UInt64 => numbers::<u64>(&default, ArrowType::UInt64),
        integer if integer.is_integer() => numbers::<i64>(&default, integer),
        wide @ ArrowType::Decimal128(..) => numbers::<i128>(&default, wide),
        _ => Box::new(Values { kept: Vec::new(), value_bytes: 0, default, data_type: data_type.clone() }),
    }
}

/// Numbers, widened to `T`.
struct Numbers<T> {
    kept: Vec<T>,
    default: T,
    arrow_type: ArrowType,
}

impl<T: Number> Column for Numbers<T> {
    fn resize(&mut self, groups: usize) {
        self.kept.resize(groups, self.default);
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
        if let (None, None, None, Some(&first)) = (rows.groups, rows.selected, &taken, values.first()) {
            // In a register, where the compiler can vectorize it.
            let start = if std::mem::replace(&mut seen[0], true) { kept[0] } else { first };
            kept[0] = values.iter().fold(start, |best, &value| if rule.prefers(value, best) { value } else { best });
            return;
        }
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

    fn get(&self, group: usize) -> Value {
        self.kept[group].into()
    }

    fn set(&mut self, group: usize, value: Value) {
        self.kept[group] = T::from_value(&value).unwrap_or_default();
    }

    fn array(&self, groups: Range<usize>) -> Result<ArrayRef> {
        Ok(number::convert(&number::array::<T>(self.kept[groups].to_vec()), &self.arrow_type))
    }

    fn forget(&mut self, groups: usize) {
        drop_first(&mut self.kept, groups);
    }

    fn heap_bytes(&self) -> usize {
        vector_bytes(&self.kept)
    }
}

/// Values of any type. Strings are compared where they lie, and copied into the room that the last one left.
struct Values {
    kept: Vec<Value>,
    /// The sum of the values' own memory.
    value_bytes: usize,
    default: Value,
    data_type: DataType,
}

/// The memory that a value owns.
pub fn value_bytes(value: &Value) -> usize {
    value_size(value, size_of::<Value>())
}

/// The bytes of a value's strings, and `item_bytes` for each item of its lists.
pub fn value_size(value: &Value, item_bytes: usize) -> usize {
    match value {
        Value::String(bytes) => bytes.capacity(),
        Value::List(items) => {
            items.iter().fold(items.capacity() * item_bytes, |sum, it| sum + value_size(it, item_bytes))
        }
        _ => 0,
    }
}

impl Values {
    fn take(&mut self, values: &ArrayRef, strings: Option<&BinaryViewArray>, row: usize, group: usize) {
        match (strings, &mut self.kept[group]) {
            (Some(strings), Value::String(kept)) => {
                self.value_bytes -= kept.capacity();
                strings.value(row).clone_into(kept);
                self.value_bytes += kept.capacity();
            }
            _ => self.set(group, Value::from_array(values, row)),
        }
    }
}

impl Column for Values {
    fn resize(&mut self, groups: usize) {
        for _ in self.kept.len()..groups {
            self.value_bytes += value_bytes(self.kept.push_mut(self.default.clone()));
        }
    }

    fn offer(
        &mut self,
        values: &ArrayRef,
        rows: Rows,
        rule: Rule,
        seen: &mut [bool],
        mut taken: Option<&mut Vec<Taken>>,
    ) {
        let strings = values.as_binary_view_opt();
        rows.for_each(|row, group| {
            let is_better = || match (strings, &self.kept[group], rule) {
                (Some(strings), Value::String(kept), _) => rule.prefers(strings.value(row), &kept[..]),
                (_, kept, Rule::Best(wanted)) => {
                    compare(&Value::from_array(values, row), kept, wanted.reverse()) == wanted
                }
                _ => rule.prefers(0, 0),
            };
            if !seen[group] || is_better() {
                seen[group] = true;
                self.take(values, strings, row, group);
                taken.iter_mut().for_each(|taken| taken.push((row, group)));
            }
        });
    }

    fn copy(&mut self, values: &ArrayRef, taken: &[Taken]) {
        let strings = values.as_binary_view_opt();
        // Of a run of rows that one group took, only the last stays.
        let last_rows = taken.chunk_by(|a, b| a.1 == b.1).filter_map(|run| run.last());
        last_rows.for_each(|&(row, group)| self.take(values, strings, row, group));
    }

    fn get(&self, group: usize) -> Value {
        self.kept[group].clone()
    }

    fn set(&mut self, group: usize, value: Value) {
        self.value_bytes = self.value_bytes + value_bytes(&value) - value_bytes(&self.kept[group]);
        self.kept[group] = value;
    }

    fn array(&self, groups: Range<usize>) -> Result<ArrayRef> {
        array_from_values(&self.data_type, &self.kept[groups])
    }

    fn forget(&mut self, groups: usize) {
        self.value_bytes -= self.kept[..groups].iter().map(value_bytes).sum::<usize>();
        drop_first(&mut self.kept, groups);
    }

    fn heap_bytes(&self) -> usize {
        vector_bytes(&self.kept) + self.value_bytes
    }
}
