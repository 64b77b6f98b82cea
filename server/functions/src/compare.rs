//! Compares the values of any two types that can be compared.
//!
//! Numbers compare by exact value. The operators follow SQL: NaN is neither equal to, less nor greater than anything.
//! Inside an array, and in [`Comparator::order`], NaN and then NULL come last and equal themselves.

use std::{cmp::Ordering, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryViewArray},
    buffer::BooleanBuffer,
    datatypes::DataType as ArrowType,
};
use datafusion_expr::Operator;
use rafthouse_types::{DataType, Enum, Result, TimeZone, Value, error};

use crate::{
    call::Call,
    common_supertype,
    convert::{ipv4_as_ipv6, without_padding},
    decimal::{is_scaled, power, scale_of},
    input::{Arg, Numbers, all},
    moment::nominal_nanoseconds,
    number::{self, Number, range, width},
    parameter::{is_day, is_day_or_time, is_numeric, is_text, is_time, zone_between},
};

/// Compares a row of one array with a row of another.
pub type Order = Box<dyn Fn(usize, usize) -> Ordering>;

#[derive(Clone)]
pub struct Comparator {
    domain: Domain,
    sides: [Side; 2],
}

/// What both sides are converted to, without loss.
#[derive(Clone)]
enum Domain {
    /// A side is always NULL.
    Nothing,
    Bytes,
    /// Zero bytes at the end do not count, as beside a FixedString.
    PaddedBytes,
    Unsigned,
    Signed,
    Wide,
    Float,
    /// A float and a 64-bit integer, which no machine number holds both of.
    Mixed,
    Tuple(Vec<Comparator>),
    List(Box<Comparator>),
}

/// What brings one side into the domain.
#[derive(Clone, PartialEq)]
enum Side {
    AsItIs,
    Times(i128),
    /// A day's start in a zone, times a factor.
    Midnight(TimeZone, i128),
    /// A Decimal beside a float.
    Over(f64),
    Name(Arc<Enum>),
    MappedAddress,
}

/// Of a condition in three-valued logic: the rows where it is true, and those where it is false.
pub struct Truth {
    pub yes: BooleanBuffer,
    pub no: BooleanBuffer,
}

impl Comparator {
    /// For two arguments of a call.
    pub fn new(call: &Call, left: usize, right: usize) -> Result<Self> {
        let comparator = Self::of(call.type_of(left), call.type_of(right), call.context.time_zone);
        comparator.map_err(|cause| cause.context(format_args!("Function {}", call.name)))
    }

    /// `zone` serves a time whose type names none.
    pub fn of(left: &DataType, right: &DataType, zone: TimeZone) -> Result<Self> {
        use DataType::*;
        let types = [left.non_nullable(), right.non_nullable()];
        let illegal = || error!(ILLEGAL_TYPE_OF_ARGUMENT, "Cannot compare {left} with {right}");
        let plain = |domain| Ok(Self { domain, sides: [Side::AsItIs, Side::AsItIs] });
        let within_list = |left, right| Self::of(left, right, zone).map_err(|_| illegal());
        match types {
            [Nothing, _] | [_, Nothing] => plain(Domain::Nothing),
            [String, String] | [Uuid, Uuid] | [Ipv6, Ipv6 | FixedString(16)] | [FixedString(16), Ipv6] => {
                plain(Domain::Bytes)
            }
            [FixedString(a), FixedString(b)] if a == b => plain(Domain::Bytes),
            [a, b] if is_text(a) && is_text(b) => plain(Domain::PaddedBytes),
            [Enum(_), text] | [text, Enum(_)] if is_text(text) => {
                let sides = types.map(|t| if let Enum(items) = t { Side::Name(items.clone()) } else { Side::AsItIs });
                Ok(Self { domain: if *text == String { Domain::Bytes } else { Domain::PaddedBytes }, sides })
            }
            [Ipv4, Ipv6] | [Ipv6, Ipv4] => {
                let sides = types.map(|t| if *t == Ipv4 { Side::MappedAddress } else { Side::AsItIs });
                Ok(Self { domain: Domain::Bytes, sides })
            }
            [Tuple(a), Tuple(b)] if a.len() == b.len() => {
                let elements = a.iter().zip(b).map(|(a, b)| Self::of(&a.data_type, &b.data_type, zone));
                plain(Domain::Tuple(elements.collect::<Result<_>>()?))
            }
            [Array(a), Array(b)] => plain(Domain::List(Box::new(within_list(a, b)?))),
            [Map(a, x), Map(b, y)] => {
                let entry = plain(Domain::Tuple(vec![within_list(a, b)?, within_list(x, y)?]))?;
                plain(Domain::List(Box::new(entry)))
            }
            [a, b] if (is_text(a) || is_text(b)) && !is_scaled(a) && !is_scaled(b) => {
                Err(common_supertype(&types.map(DataType::clone)).err().unwrap_or_else(illegal))
            }
            [&Interval(a), &Interval(b)] => {
                common_supertype(&types.map(DataType::clone))?;
                let (a, b) = (nominal_nanoseconds(a), nominal_nanoseconds(b));
                Ok(Self::of_integers(types, [a, b].map(|length| Side::Times((length / a.min(b)).into()))))
            }
            [a, b] if are_comparable_numbers(a, b) && are_comparable_numbers(b, a) => Ok(Self::of_numbers(types, zone)),
            _ => Err(illegal()),
        }
    }

    fn of_numbers(types: [&DataType; 2], zone: TimeZone) -> Self {
        if types.iter().any(|t| t.is_float()) {
            let is_exact = types.iter().all(|t| t.is_float() || is_scaled(t) || width(t) < 8);
            let sides = types.map(|t| if is_scaled(t) { Side::Over(power(scale_of(t)) as f64) } else { Side::AsItIs });
            return Self { domain: if is_exact { Domain::Float } else { Domain::Mixed }, sides };
        }
        let scale = scale_of(types[0]).max(scale_of(types[1]));
        let time = types.into_iter().find(|t| is_time(t));
        let side = |own: &DataType| match time {
            Some(time) if is_day(own) => Side::Midnight(zone_between(own, time).unwrap_or(zone), power(scale)),
            _ => Side::Times(power(scale - scale_of(own))),
        };
        Self::of_integers(types, types.map(side))
    }

    fn of_integers(types: [&DataType; 2], sides: [Side; 2]) -> Self {
        let sides = sides.map(|side| if side == Side::Times(1) { Side::AsItIs } else { side });
        let fits_signed = |index: usize| match sides[index] {
            Side::Times(factor) => range(types[index]).end().saturating_mul(factor) <= i64::MAX.into(),
            Side::Midnight(_, factor) => factor == 1,
            _ => *range(types[index]).end() <= i64::MAX.into(),
        };
        let domain = match () {
            () if fits_signed(0) && fits_signed(1) => Domain::Signed,
            () if types.iter().all(|t| t.is_unsigned_integer()) => Domain::Unsigned,
            () => Domain::Wide,
        };
        Self { domain, sides }
    }

    /// Whether two arrays of one Arrow type may be compared as they are, by Arrow's kernels.
    pub fn is_plain(&self) -> bool {
        matches!(self.domain, Domain::Bytes | Domain::Unsigned | Domain::Signed | Domain::Wide)
            && self.sides.iter().all(|side| *side == Side::AsItIs)
    }

    /// The bits of NULL rows mean nothing.
    pub fn test(&self, operator: Operator, left: &Arg, right: &Arg, rows: usize) -> BooleanBuffer {
        let wanted = |order: Option<Ordering>| match operator {
            Operator::Eq => order.is_some_and(Ordering::is_eq),
            Operator::Lt => order.is_some_and(Ordering::is_lt),
            Operator::LtEq => order.is_some_and(Ordering::is_le),
            Operator::Gt => order.is_some_and(Ordering::is_gt),
            Operator::GtEq => order.is_some_and(Ordering::is_ge),
            _ => !order.is_some_and(Ordering::is_eq),
        };
        let [left, right] = &self.prepare(&left.0, &right.0).map(Arg);
        match self.domain {
            Domain::Nothing => all(false, rows),
            Domain::Unsigned => test_numbers::<u64>(operator, &left.numbers(), &right.numbers(), rows),
            Domain::Signed => test_numbers::<i64>(operator, &left.numbers(), &right.numbers(), rows),
            Domain::Wide => test_numbers::<i128>(operator, &left.numbers(), &right.numbers(), rows),
            Domain::Float => test_numbers::<f64>(operator, &left.numbers(), &right.numbers(), rows),
            Domain::Bytes => {
                let (left, right) = (left.strings(), right.strings());
                BooleanBuffer::collect_bool(rows, |row| wanted(left.at(row).partial_cmp(right.at(row))))
            }
            Domain::Mixed => BooleanBuffer::collect_bool(rows, |row| {
                let [a, b] = [left, right].map(|side| Value::from_array(&side.0, side.index(row)));
                wanted((!a.is_nan() && !b.is_nan()).then(|| a.cmp(&b)))
            }),
            Domain::Tuple(_) => self.truth(operator, left, right, rows).yes,
            Domain::PaddedBytes | Domain::List(_) => {
                let order = self.order_prepared(&left.0, &right.0);
                BooleanBuffer::collect_bool(rows, |row| wanted(Some(order(left.index(row), right.index(row)))))
            }
        }
    }

    /// [`Comparator::test`] with NULLs, of which one inside a tuple leaves open only what the other elements do.
    pub fn truth(&self, operator: Operator, left: &Arg, right: &Arg, rows: usize) -> Truth {
        let known = &left.is_not_null(rows) & &right.is_not_null(rows);
        let Domain::Tuple(comparators) = &self.domain else {
            let yes = self.test(operator, left, right, rows);
            return Truth { no: &!&yes & &known, yes: &yes & &known };
        };
        let holds_of_equals = matches!(operator, Operator::Eq | Operator::LtEq | Operator::GtEq);
        let mut rest = Truth { yes: all(holds_of_equals, rows), no: all(!holds_of_equals, rows) };
        for (index, comparator) in comparators.iter().enumerate().rev() {
            let [left, right] = [left, right].map(|side| Arg(side.0.as_struct().column(index).clone()));
            let of = |operator| comparator.truth(operator, &left, &right, rows);
            rest = match operator {
                Operator::Eq => of(operator).and(&rest),
                Operator::NotEq => of(operator).or(&rest),
                _ if index + 1 == comparators.len() => of(operator),
                Operator::Lt | Operator::LtEq => of(Operator::Lt).or(&of(Operator::Eq).and(&rest)),
                _ => of(Operator::Gt).or(&of(Operator::Eq).and(&rest)),
            };
        }
        Truth { yes: &rest.yes & &known, no: &rest.no & &known }
    }

    /// The rows where both sides are NULL, or neither is and they are equal.
    pub fn same(&self, left: &Arg, right: &Arg, rows: usize) -> BooleanBuffer {
        if let Domain::Tuple(_) = self.domain {
            let order = self.order(&left.0, &right.0);
            return BooleanBuffer::collect_bool(rows, |row| order(left.index(row), right.index(row)).is_eq());
        }
        let neither = !&(&left.is_not_null(rows) | &right.is_not_null(rows));
        &self.truth(Operator::Eq, left, right, rows).yes | &neither
    }

    pub fn order(&self, left: &ArrayRef, right: &ArrayRef) -> Order {
        let nulls = [left, right].map(|side| side.logical_nulls());
        let [left, right] = self.prepare(left, right);
        let order = self.order_prepared(&left, &right);
        if nulls.iter().all(Option::is_none) {
            return order;
        }
        let is_null = move |side: usize, row| nulls[side].as_ref().is_some_and(|nulls| nulls.is_null(row));
        Box::new(move |a, b| match (is_null(0, a), is_null(1, b)) {
            (false, false) => order(a, b),
            (a, b) => a.cmp(&b),
        })
    }

    fn order_prepared(&self, left: &ArrayRef, right: &ArrayRef) -> Order {
        fn numbers<T: Number>(left: &ArrayRef, right: &ArrayRef) -> Order {
            let (left, right) = (number::values::<T>(left), number::values::<T>(right));
            Box::new(move |a, b| {
                left[a].partial_cmp(&right[b]).unwrap_or_else(|| left[a].is_nan().cmp(&right[b].is_nan()))
            })
        }
        match &self.domain {
            Domain::Nothing => Box::new(|_, _| Ordering::Equal),
            Domain::Unsigned => numbers::<u64>(left, right),
            Domain::Signed => numbers::<i64>(left, right),
            Domain::Wide => numbers::<i128>(left, right),
            Domain::Float => numbers::<f64>(left, right),
            Domain::Mixed => {
                let (left, right) = (left.clone(), right.clone());
                Box::new(move |a, b| Value::from_array(&left, a).cmp(&Value::from_array(&right, b)))
            }
            Domain::Bytes => {
                let (left, right) = (left.as_binary_view().clone(), right.as_binary_view().clone());
                Box::new(move |a, b| left.value(a).cmp(right.value(b)))
            }
            Domain::PaddedBytes => {
                let (left, right) = (left.as_binary_view().clone(), right.as_binary_view().clone());
                Box::new(move |a, b| without_padding(left.value(a)).cmp(without_padding(right.value(b))))
            }
            Domain::Tuple(comparators) => {
                let columns = left.as_struct().columns().iter().zip(right.as_struct().columns());
                let orders: Vec<_> =
                    comparators.iter().zip(columns).map(|(c, (left, right))| c.order(left, right)).collect();
                Box::new(move |a, b| {
                    orders.iter().map(|order| order(a, b)).find(|o| o.is_ne()).unwrap_or(Ordering::Equal)
                })
            }
            Domain::List(comparator) => {
                let [(left, left_items), (right, right_items)] =
                    [left, right].map(|side| rafthouse_types::nested::parts(side));
                let order = comparator.order(&left_items, &right_items);
                Box::new(move |a, b| {
                    let (a, b) = (left[a] as usize..left[a + 1] as usize, right[b] as usize..right[b + 1] as usize);
                    let by_length = a.len().cmp(&b.len());
                    a.zip(b).map(|(a, b)| order(a, b)).find(|o| o.is_ne()).unwrap_or(by_length)
                })
            }
        }
    }

    /// The arrays' values in the domain. Their NULLs may be lost.
    fn prepare(&self, left: &ArrayRef, right: &ArrayRef) -> [ArrayRef; 2] {
        let is_wide = matches!(self.domain, Domain::Wide);
        [self.sides[0].prepare(left, is_wide), self.sides[1].prepare(right, is_wide)]
    }
}

impl Side {
    fn prepare(&self, array: &ArrayRef, is_wide: bool) -> ArrayRef {
        fn map<A: Number, R: Number>(array: &ArrayRef, map: impl Fn(A) -> R) -> ArrayRef {
            number::array::<R>(number::values(array).iter().map(|&a| map(a)).collect::<Vec<_>>())
        }
        match *self {
            _ if *array.data_type() == ArrowType::Null => array.clone(),
            Self::AsItIs => array.clone(),
            // What saturates is beyond every value of the other side.
            Self::Times(factor) if is_wide => map(array, |number: i128| number.saturating_mul(factor)),
            Self::Times(factor) => map(array, |number: i64| number * factor as i64),
            Self::Midnight(zone, 1) => map(array, |day: i32| zone.start_of_day(day)),
            Self::Midnight(zone, factor) => map(array, |day: i32| i128::from(zone.start_of_day(day)) * factor),
            Self::Over(unit) => map(array, |number: f64| number / unit),
            Self::Name(ref items) => {
                // The rows share the names, which may be long. A value without one gets the empty view.
                let items = items.items();
                let (views, buffers, _) = BinaryViewArray::from_iter_values(items.iter().map(|it| &it.0)).into_parts();
                let view = |value: &i16| items.binary_search_by_key(value, |it| it.1).map_or(0, |place| views[place]);
                Arc::new(BinaryViewArray::new(number::values::<i16>(array).iter().map(view).collect(), buffers, None))
            }
            Self::MappedAddress => {
                Arc::new(BinaryViewArray::from_iter_values(number::values(array).iter().map(|&a| ipv4_as_ipv6(a))))
            }
        }
    }
}

impl Truth {
    fn and(&self, other: &Self) -> Self {
        Self { yes: &self.yes & &other.yes, no: &self.no | &other.no }
    }

    fn or(&self, other: &Self) -> Self {
        Self { yes: &self.yes | &other.yes, no: &self.no & &other.no }
    }
}

/// Whether a type that a number holds allows a comparison with another. Both must.
fn are_comparable_numbers(own: &DataType, other: &DataType) -> bool {
    match own {
        DataType::Date | DataType::Date32 => is_day_or_time(other),
        DataType::DateTime(_) => !other.is_decimal(),
        DataType::Decimal { .. } => is_numeric(other) || is_scaled(other),
        DataType::DateTime64 { .. } => is_numeric(other) || is_day_or_time(other),
        DataType::Ipv4 => other.is_integer() || own == other,
        _ => own.is_number() || matches!(own, DataType::Enum(_) | DataType::Interval(_)),
    }
}

fn test_numbers<T: Number>(operator: Operator, left: &Numbers<T>, right: &Numbers<T>, rows: usize) -> BooleanBuffer {
    match operator {
        Operator::Eq => left.test(right, rows, |a, b| a == b),
        Operator::Lt => left.test(right, rows, |a, b| a < b),
        Operator::LtEq => left.test(right, rows, |a, b| a <= b),
        Operator::Gt => test_numbers(Operator::Lt, right, left, rows),
        Operator::GtEq => test_numbers(Operator::LtEq, right, left, rows),
        _ => !&test_numbers(Operator::Eq, left, right, rows),
    }
}
