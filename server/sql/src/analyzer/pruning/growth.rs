//! Where one term never falls as another grows, so that a range of either says something about the other.

use std::cell::Cell;
use std::ops::{Bound, RangeInclusive};

use rafthouse_functions::{Typed, common_supertype, is_monotonic};
use rafthouse_mergetree::KeyCondition;
use rafthouse_types::calendar::SECONDS_PER_DAY;
use rafthouse_types::{DataType, IntervalUnit, TimeZone, Value};

use super::{Pruning, Range};
use crate::analyzer::terms::TermId;

/// How many ranges a query may solve by bisection, for one key. Each costs up to 128 evaluations.
const MAX_BISECTIONS: usize = 16;

/// More values than this are solved as the one range that holds them all.
const MAX_SOLVED_VALUES: usize = 4;

/// The days that Date and DateTime both hold, in every zone.
const COMMON_DAYS: RangeInclusive<i128> = 2..=49_708;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Growth {
    /// Beyond [`COMMON_DAYS`], a conversion to a narrower type wraps around.
    OnCommonDays,
    Everywhere,
}

/// The values that bisection looks at: all, but of the wide dates and times only [`COMMON_DAYS`].
fn domain(data_type: &DataType) -> Option<RangeInclusive<i128>> {
    let bits = 8 * data_type.fixed_width()?;
    match *data_type {
        DataType::Date32 => Some(COMMON_DAYS),
        DataType::DateTime64 { scale, .. } => {
            let ticks = i128::from(SECONDS_PER_DAY) * 10_i128.pow(scale.into());
            Some(COMMON_DAYS.start() * ticks..=COMMON_DAYS.end() * ticks)
        }
        _ if data_type.is_signed_integer() => Some(-1 << (bits - 1)..=(1 << (bits - 1)) - 1),
        _ => (data_type.is_unsigned_integer() || data_type.is_date_or_date_time()).then(|| 0..=(1 << bits) - 1),
    }
}

fn value_at(bound: &Bound<Value>) -> Option<&Value> {
    if let Bound::Included(value) | Bound::Excluded(value) = bound { Some(value) } else { None }
}

impl Pruning<'_> {
    /// Where an element of the key, which grows with `subject`, lies when that lies in a range.
    pub(super) fn image(&self, key: usize, subject: TermId, (low, high): &Range) -> Option<KeyCondition> {
        let (element, data_type) = (self.key[key], self.type_of(subject)?);
        if self.growth(element, subject)? == Growth::OnCommonDays {
            let (ends, domain) = ([value_at(low)?.as_integer()?, value_at(high)?.as_integer()?], domain(&data_type)?);
            ends.iter().all(|end| domain.contains(end)).then_some(())?;
        }
        let [low, high] = [low, high].map(|bound| {
            let image = value_at(bound).and_then(|value| self.evaluate(element, subject, &data_type, value));
            image.map_or(Bound::Unbounded, Bound::Included)
        });
        Some(KeyCondition::Range { key, low, high })
    }

    /// The images that need both ends of a range, which the operands of an AND give one each.
    pub(super) fn between(&self, term: TermId, outcome: bool) -> Vec<KeyCondition> {
        let images = self.key.iter().enumerate().filter_map(|(key, &element)| {
            let [subject] = self.terms.fields(&[element])[..] else { return None };
            self.growth(element, subject).filter(|&growth| growth == Growth::OnCommonDays)?;
            let plain = Pruning { terms: self.terms, key: &[subject], bisections: Cell::new(MAX_BISECTIONS) };
            let (mut pending, mut lows, mut highs) = (vec![plain.given(term, outcome)], Vec::new(), Vec::new());
            while let Some(condition) = pending.pop() {
                match condition {
                    KeyCondition::And(operands) => pending.extend(operands),
                    KeyCondition::Range { low, high, .. } => {
                        lows.extend(value_at(&low).cloned());
                        highs.extend(value_at(&high).cloned());
                    }
                    _ => {}
                }
            }
            let (low, high) = (lows.into_iter().max()?, highs.into_iter().min()?);
            self.image(key, subject, &(Bound::Included(low), Bound::Included(high)))
        });
        images.collect()
    }

    /// Where an element of the key lies when a function that grows with it is in a range: `toDate(time) = '2024-01-02'`.
    pub(super) fn preimage(&self, key: usize, function: TermId, (low, high): &Range) -> Option<KeyCondition> {
        let (element, growth) = (self.key[key], self.growth(function, self.key[key])?);
        let data_type = self.type_of(element)?;
        let (least, greatest) = domain(&data_type)?.into_inner();
        if self.bisections.replace(self.bisections.get() + 1) >= MAX_BISECTIONS {
            return None;
        }
        // The first value whose result is above `value`, or also equal to it.
        let first = |value: &Value, or_equal: bool| {
            let (mut from, mut to) = (least, greatest + 1);
            while from < to {
                let middle = from + (to - from) / 2;
                let result = self.evaluate(function, element, &data_type, &Value::Wide(middle))?;
                if result > *value || (or_equal && result == *value) { to = middle } else { from = middle + 1 }
            }
            Some(from)
        };
        let start = value_at(low).map_or(Some(least), |value| first(value, matches!(low, Bound::Included(_))))?;
        let end =
            value_at(high).map_or(Some(greatest + 1), |value| first(value, matches!(high, Bound::Excluded(_))))?;
        let range = |low: Option<i128>, high: Option<i128>| KeyCondition::Range {
            key,
            low: low.map_or(Bound::Unbounded, |low| Bound::Included(Value::Wide(low))),
            high: high.map_or(Bound::Unbounded, |high| Bound::Excluded(Value::Wide(high))),
        };
        let within = range((start > least).then_some(start), (end <= greatest).then_some(end));
        Some(match growth {
            Growth::Everywhere => within,
            Growth::OnCommonDays => {
                KeyCondition::Or(vec![within, range(None, Some(least)), range(Some(greatest + 1), None)])
            }
        })
    }

    /// The same for a function that has one of some values.
    pub(super) fn preimages(&self, key: usize, function: TermId, values: &[Value]) -> Option<KeyCondition> {
        let solve = |low: &Value, high: &Value| {
            self.preimage(key, function, &(Bound::Included(low.clone()), Bound::Included(high.clone())))
        };
        let values = values.iter().filter(|value| !value.is_null());
        if values.clone().count() > MAX_SOLVED_VALUES {
            return solve(values.clone().min()?, values.max()?);
        }
        self.growth(function, self.key[key])?;
        values.map(|value| solve(value, value)).collect::<Option<_>>().map(KeyCondition::Or)
    }

    /// Present if `outer` is `inner` inside functions that never decrease, such as `toYYYYMM`.
    fn growth(&self, mut outer: TermId, inner: TermId) -> Option<Growth> {
        let (terms, mut calls) = (self.terms, Vec::new());
        while outer != inner {
            let (name, arguments) = terms.call(outer)?;
            let mut variable = arguments.iter().filter(|&&argument| terms.reads_column(argument));
            let (Some(&only), None) = (variable.next(), variable.next()) else { return None };
            calls.push((name, arguments, only == inner));
            outer = only;
        }
        calls.into_iter().try_fold(Growth::Everywhere, |all, (name, arguments, is_innermost)| {
            let own = self.growth_of(name, &terms.lower_all(arguments).ok()?)?;
            (own == Growth::Everywhere || is_innermost).then_some(all.min(own))
        })
    }

    /// Of a call, in its one argument that is not a constant.
    fn growth_of(&self, name: &str, arguments: &[Typed]) -> Option<Growth> {
        let context = &self.terms.context;
        let like = |model: &str, arguments: &[Typed]| is_monotonic(model, arguments, context);
        let is_zone = |it: &Typed| *it.data_type.non_nullable() == DataType::String;
        let grows = match (name, arguments) {
            _ if like(name, arguments) => true,
            ("toDate" | "toDateTime" | "toUnixTimestamp", [time, ..]) => {
                let is_wide = matches!(time.data_type.non_nullable(), DataType::Date32 | DataType::DateTime64 { .. });
                return (is_wide && like("toDate32", arguments)).then_some(Growth::OnCommonDays);
            }
            ("dateTrunc", [unit, rest @ ..]) => unit.constant.is_some() && like("toStartOfDay", rest),
            ("toStartOfInterval", [time, interval, zone @ ..]) if zone.iter().all(is_zone) => {
                // Clocks that go back may return into an earlier period of several hours.
                let is_hours = interval.data_type == DataType::Interval(IntervalUnit::Hour);
                let (DataType::DateTime(own) | DataType::DateTime64 { zone: own, .. }) = time.data_type.non_nullable()
                else {
                    return like("toStartOfDay", &arguments[..1]).then_some(Growth::Everywhere);
                };
                let is_utc = zone.is_empty() && own.unwrap_or(context.time_zone) == TimeZone::UTC;
                (is_utc || !is_hours || interval.constant == Some(Value::Int(1)))
                    && like("toStartOfDay", &[std::slice::from_ref(time), zone].concat())
            }
            _ => integers_grow(name, arguments),
        };
        grows.then_some(Growth::Everywhere)
    }

    /// The value of `outer` when `inner` is `value`.
    fn evaluate(&self, outer: TermId, inner: TermId, data_type: &DataType, value: &Value) -> Option<Value> {
        let given = (inner, Typed::constant(value.clone(), data_type.clone()).ok()?);
        self.terms.lower_given(outer, &[given]).ok()?.constant.filter(|value| !value.is_null() && !value.is_nan())
    }
}

/// Arithmetic on an integer that cannot overflow, and conversions that hold every value.
fn integers_grow(name: &str, arguments: &[Typed]) -> bool {
    let types: Vec<_> = arguments.iter().map(|argument| argument.data_type.non_nullable().clone()).collect();
    let is_narrow = |data_type: &DataType| data_type.fixed_width().is_some_and(|bytes| bytes < 8);
    let constant_at = |at: usize| arguments.get(at)?.constant.as_ref()?.as_integer();
    let commutes = matches!(name, "plus" | "multiply");
    let constant = constant_at(1).or_else(|| constant_at(0).filter(|_| commutes));
    match (name, &types[..], constant) {
        _ if !types.iter().all(DataType::is_integer) => false,
        ("plus" | "minus", _, Some(_)) | ("multiply", _, Some(1..)) => types.iter().all(is_narrow),
        // A divisor must fit the signed type that the operands meet in.
        ("intDiv", [dividend, divisor], Some(value @ 1..)) => match dividend.is_signed_integer() {
            true => domain(dividend).is_some_and(|domain| domain.contains(&value)),
            false => divisor.is_unsigned_integer(),
        },
        (_, [own], _) => {
            name.strip_prefix("to").and_then(|target| DataType::parse(target).ok()).is_some_and(|target| {
                target.is_integer() && common_supertype(&[own.clone(), target.clone()]).is_ok_and(|it| it == target)
            })
        }
        _ => false,
    }
}
