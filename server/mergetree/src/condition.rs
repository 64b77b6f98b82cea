//! What a WHERE clause says about key values, and whether a range of keys can satisfy it.
//!
//! Keys are ordered as parts are sorted: ordinary values, then NaN, then NULL. The answers err only towards reading
//! more, so the caller still filters the rows it gets.

mod rows;
mod text;

use std::cmp::Ordering;
use std::ops::{Bound, Range};

use rafthouse_types::Value;

pub(crate) use self::rows::RowMatcher;
pub use self::rows::Test;

/// A condition on the elements of one key, which `key` indexes.
///
/// `Range` and `Set` are false for NULL and NaN keys, so their negation keeps such rows. An atom must otherwise be
/// *exact*, because it may be negated: write one that only follows from the WHERE as `And([atom, Unknown])`.
/// Values need not have the key's type: numbers compare by value, dates and times as their stored numbers.
#[derive(Clone, Debug, Default)]
pub enum KeyCondition {
    /// May be true or false for any row.
    #[default]
    Unknown,
    /// True if empty.
    And(Vec<KeyCondition>),
    /// False if empty.
    Or(Vec<KeyCondition>),
    Not(Box<KeyCondition>),
    Range {
        key: usize,
        low: Bound<Value>,
        high: Bound<Value>,
    },
    /// The key equals one of `values`, which may come in any order.
    Set {
        key: usize,
        values: Vec<Value>,
    },
    IsNull {
        key: usize,
    },
    /// The key is an array with an item that equals one of `values`. Like those below, it is never negated.
    HasItem {
        key: usize,
        values: Vec<Value>,
    },
    /// The key is a string in which the fragment occurs.
    HasText {
        key: usize,
        fragment: Fragment,
    },
    /// Any other condition. It is of use where all of the key's values are known.
    Passes {
        key: usize,
        test: Test,
    },
}

#[derive(Clone, Debug)]
pub struct Fragment {
    pub text: Vec<u8>,
    /// Whether no token of the string runs across its start, and across its end.
    pub is_bounded: [bool; 2],
}

/// The conditions by which a scan skips data. The default skips nothing.
#[derive(Clone, Debug, Default)]
pub struct ScanFilter {
    /// Over the elements of `Schema::partition_key`.
    pub partition: KeyCondition,
    /// Over `Schema::minmax_columns`, the columns that the partition key reads.
    pub minmax: KeyCondition,
    /// Over the elements of `Schema::primary_key`.
    pub primary: KeyCondition,
    /// Over the [`VIRTUAL_COLUMNS`](crate::VIRTUAL_COLUMNS).
    pub names: KeyCondition,
    /// Over the elements of each of `Schema::indexes`. The last ones may be left out.
    pub skip: Vec<KeyCondition>,
    /// The ORs whose branches need different indexes: of each list, a row passes at least one filter.
    pub alternatives: Vec<Vec<ScanFilter>>,
}

impl KeyCondition {
    pub fn equals(key: usize, value: Value) -> Self {
        Self::Range { key, low: Bound::Included(value.clone()), high: Bound::Included(value) }
    }

    /// What it says about another key, given where that has each element of this one.
    pub fn rekeyed(&self, position: &dyn Fn(usize) -> Option<usize>) -> Self {
        let all = |operands: &[Self]| operands.iter().map(|operand| operand.rekeyed(position)).collect();
        let Some(key) = self.key() else {
            return match self {
                Self::And(operands) => Self::And(all(operands)),
                Self::Or(operands) => Self::Or(all(operands)),
                Self::Not(operand) => Self::Not(Box::new(operand.rekeyed(position))),
                _ => Self::Unknown,
            };
        };
        match (position(key), self) {
            (Some(key), Self::Range { low, high, .. }) => Self::Range { key, low: low.clone(), high: high.clone() },
            (Some(key), Self::Set { values, .. }) => Self::Set { key, values: values.clone() },
            (Some(key), Self::IsNull { .. }) => Self::IsNull { key },
            (Some(key), Self::HasItem { values, .. }) => Self::HasItem { key, values: values.clone() },
            (Some(key), Self::HasText { fragment, .. }) => Self::HasText { key, fragment: fragment.clone() },
            (Some(key), Self::Passes { test, .. }) => Self::Passes { key, test: test.clone() },
            _ => Self::Unknown,
        }
    }

    /// The element that an atom is about.
    pub fn key(&self) -> Option<usize> {
        match *self {
            Self::Unknown | Self::And(_) | Self::Or(_) | Self::Not(_) => None,
            Self::Range { key, .. }
            | Self::Set { key, .. }
            | Self::IsNull { key }
            | Self::HasItem { key, .. }
            | Self::HasText { key, .. }
            | Self::Passes { key, .. } => Some(key),
        }
    }

    /// The element and its values, if this is an atom that lists them.
    pub fn choices(&self) -> Option<(usize, &[Value])> {
        match self {
            Self::Set { key, values } => Some((*key, values)),
            Self::Range { key, low: Bound::Included(low), high: Bound::Included(high) } if low == high => {
                Some((*key, std::slice::from_ref(low)))
            }
            _ => None,
        }
    }

    /// Whether it can rule a key out, if only the atoms that are `usable` can.
    pub fn narrows(&self, usable: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Self::Unknown => false,
            Self::And(operands) => operands.iter().any(|operand| operand.narrows(usable)),
            Self::Or(operands) => operands.iter().all(|operand| operand.narrows(usable)),
            Self::Not(operand) => operand.mentions(usable),
            atom => usable(atom),
        }
    }

    /// Whether one of its atoms is `wanted`.
    pub fn mentions(&self, wanted: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Self::Unknown => false,
            Self::And(operands) | Self::Or(operands) => operands.iter().any(|operand| operand.mentions(wanted)),
            Self::Not(operand) => operand.mentions(wanted),
            atom => wanted(atom),
        }
    }

    /// Whether it is an atom that the order of keys can decide.
    pub fn is_ordinal(&self) -> bool {
        matches!(self, Self::Range { .. } | Self::Set { .. } | Self::IsNull { .. })
    }
}

/// The values that one element of a key may take.
pub(crate) type Span<'a> = (Bound<&'a Value>, Bound<&'a Value>);

const ANY: Span<'static> = (Bound::Unbounded, Bound::Unbounded);

pub(crate) fn closed<'a>(low: &'a Value, high: &'a Value) -> Span<'a> {
    (Bound::Included(low), Bound::Included(high))
}

#[derive(Clone, Copy)]
struct Outcomes {
    can_be_true: bool,
    can_be_false: bool,
}

const EITHER: Outcomes = Outcomes { can_be_true: true, can_be_false: true };

impl Outcomes {
    fn negated(self) -> Self {
        Self { can_be_true: self.can_be_false, can_be_false: self.can_be_true }
    }

    fn all(operands: impl Iterator<Item = Self>) -> Self {
        operands.fold(Self { can_be_true: true, can_be_false: false }, |all, next| Self {
            can_be_true: all.can_be_true && next.can_be_true,
            can_be_false: all.can_be_false || next.can_be_false,
        })
    }
}

/// A condition made ready for evaluation.
pub(crate) struct Matcher {
    condition: KeyCondition,
    /// How many leading elements of the key the condition looks at.
    width: usize,
}

impl Matcher {
    pub fn new(condition: &KeyCondition) -> Self {
        let mut condition = condition.clone();
        let width = normalize(&mut condition);
        Self { condition, width }
    }

    /// Whether the answer depends on the key at all.
    pub fn reads_key(&self) -> bool {
        self.width > 0
    }

    /// Whether it can rule anything out.
    pub fn is_selective(&self) -> bool {
        self.condition.narrows(&KeyCondition::is_ordinal)
    }

    /// Whether some key with each element inside its span may match.
    pub fn may_match(&self, spans: &[Span]) -> bool {
        evaluate(&self.condition, spans).can_be_true
    }

    /// The ranges of granules that may match. `index` has the first key of each granule, then the last key.
    pub fn select_granules(&self, index: &[Vec<Value>]) -> Vec<Range<usize>> {
        let mut selected: Vec<Range<usize>> = Vec::new();
        let mut pending = Vec::from_iter((index.len() > 1).then(|| 0..index.len() - 1));
        let mut spans = Vec::new();
        while let Some(range) = pending.pop() {
            let width = self.width.min(index[range.start].len());
            spans.clear();
            if !self.may_match_between(&index[range.start][..width], &index[range.end][..width], &mut spans) {
                continue;
            }
            if range.len() > 1 {
                let middle = range.start + range.len() / 2;
                pending.extend([middle..range.end, range.start..middle]);
            } else if let Some(last) = selected.last_mut().filter(|last| last.end == range.start) {
                last.end = range.end;
            } else {
                selected.push(range);
            }
        }
        selected
    }

    /// Splits the keys from `first` to `last` into boxes: after their common prefix, the next element lies strictly
    /// between theirs, or equals that of one end and the rest is bounded by that end alone.
    fn may_match_between<'a>(&self, first: &'a [Value], last: &'a [Value], spans: &mut Vec<Span<'a>>) -> bool {
        let common = first.iter().zip(last).take_while(|(a, b)| a.cmp(b).is_eq()).count();
        spans.extend(first[..common].iter().map(|value| closed(value, value)));
        if common == first.len() {
            return self.may_match(spans);
        }
        spans.push((Bound::Excluded(&first[common]), Bound::Excluded(&last[common])));
        if self.may_match(spans) {
            return true;
        }
        [(first, true), (last, false)].into_iter().any(|(end, upwards)| {
            spans.truncate(common);
            spans.push(closed(&end[common], &end[common]));
            for value in &end[common + 1..] {
                let beyond = Bound::Excluded(value);
                spans.push(if upwards { (beyond, Bound::Unbounded) } else { (Bound::Unbounded, beyond) });
                if self.may_match(spans) {
                    return true;
                }
                spans.pop();
                spans.push(closed(value, value));
            }
            self.may_match(spans)
        })
    }
}

/// NULL and NaN: they sort last, and no comparison with them holds.
fn is_unordered(value: &Value) -> bool {
    value.is_null() || matches!(value, Value::Float(float) if float.is_nan())
}

fn bound_value<T>(bound: Bound<T>) -> Option<T> {
    match bound {
        Bound::Included(value) | Bound::Excluded(value) => Some(value),
        Bound::Unbounded => None,
    }
}

/// Sorts sets and gives up on atoms with NULL or NaN constants. Returns the number of key elements in use.
fn normalize(condition: &mut KeyCondition) -> usize {
    let key = match condition {
        KeyCondition::Unknown => return 0,
        KeyCondition::HasItem { .. } | KeyCondition::HasText { .. } | KeyCondition::Passes { .. } => None,
        KeyCondition::And(operands) | KeyCondition::Or(operands) => {
            return operands.iter_mut().map(normalize).max().unwrap_or(0);
        }
        KeyCondition::Not(operand) => return normalize(operand),
        KeyCondition::IsNull { key } => Some(*key),
        KeyCondition::Range { key, low, high } => {
            (![low.as_ref(), high.as_ref()].into_iter().filter_map(bound_value).any(is_unordered)).then_some(*key)
        }
        KeyCondition::Set { key, values } => {
            values.sort();
            (!values.iter().any(is_unordered)).then_some(*key)
        }
    };
    if key.is_none() {
        *condition = KeyCondition::Unknown;
    }
    key.map_or(0, |key| key.saturating_add(1))
}

fn evaluate(condition: &KeyCondition, spans: &[Span]) -> Outcomes {
    let span = |key: &usize| spans.get(*key).copied().unwrap_or(ANY);
    match condition {
        KeyCondition::Unknown
        | KeyCondition::HasItem { .. }
        | KeyCondition::HasText { .. }
        | KeyCondition::Passes { .. } => EITHER,
        KeyCondition::And(operands) => Outcomes::all(operands.iter().map(|operand| evaluate(operand, spans))),
        KeyCondition::Or(operands) => {
            Outcomes::all(operands.iter().map(|operand| evaluate(operand, spans).negated())).negated()
        }
        KeyCondition::Not(operand) => evaluate(operand, spans).negated(),
        KeyCondition::IsNull { key } => {
            let (low, high) = span(key);
            Outcomes {
                can_be_true: !is_empty(Bound::Included(&Value::Null), high),
                can_be_false: !bound_value(low).is_some_and(Value::is_null),
            }
        }
        KeyCondition::Range { key, low, high } => in_range(span(key), (low.as_ref(), high.as_ref())),
        KeyCondition::Set { key, values } => {
            let (low, high) = span(key);
            let first = values.partition_point(|value| is_empty(low, Bound::Included(value)));
            values.get(first).map_or(Outcomes { can_be_true: false, can_be_false: true }, |value| {
                in_range((low, high), closed(value, value))
            })
        }
    }
}

/// Whether nothing can lie both above `low` and below `high`.
fn is_empty(low: Bound<&Value>, high: Bound<&Value>) -> bool {
    match (low, high) {
        (Bound::Included(low), Bound::Included(high)) => low.cmp(high) == Ordering::Greater,
        _ => matches!((bound_value(low), bound_value(high)), (Some(low), Some(high)) if low.cmp(high).is_ge()),
    }
}

/// The bound of everything on the other side of `bound`.
fn flipped(bound: Bound<&Value>) -> Option<Bound<&Value>> {
    match bound {
        Bound::Included(value) => Some(Bound::Excluded(value)),
        Bound::Excluded(value) => Some(Bound::Included(value)),
        Bound::Unbounded => None,
    }
}

fn in_range((low, high): Span, (from, to): Span) -> Outcomes {
    let only_unordered = bound_value(low).is_some_and(is_unordered);
    let some_unordered = bound_value(high).is_none_or(is_unordered);
    let some_below = flipped(from).is_some_and(|below| !is_empty(low, below));
    let some_above = flipped(to).is_some_and(|above| !is_empty(above, high));
    Outcomes {
        can_be_true: !only_unordered && !is_empty(low, to) && !is_empty(from, high),
        can_be_false: some_unordered || some_below || some_above,
    }
}
