//! Conditions on keys whose values are all at hand, such as those of a set index or of the parts' partitions.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use rafthouse_types::Value;

use super::{KeyCondition, Matcher, closed};

type Run = dyn Fn(&ArrayRef) -> Option<BooleanBuffer> + Send + Sync;

/// Gives which values meet a condition, unless it fails on one.
#[derive(Clone)]
pub struct Test(pub Arc<Run>);

impl fmt::Debug for Test {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Test")
    }
}

pub(crate) enum RowMatcher<'a> {
    All(Vec<RowMatcher<'a>>),
    Any(Vec<RowMatcher<'a>>),
    /// The matcher takes the element as its only one.
    Ordinal(usize, Matcher),
    Passes(usize, &'a Test),
}

impl<'a> RowMatcher<'a> {
    /// `None` if it could rule nothing out.
    pub fn new(condition: &'a KeyCondition) -> Option<Self> {
        let atom = match condition {
            KeyCondition::And(operands) => {
                let all: Vec<_> = operands.iter().filter_map(Self::new).collect();
                return (!all.is_empty()).then_some(Self::All(all));
            }
            KeyCondition::Or(operands) => return operands.iter().map(Self::new).collect::<Option<_>>().map(Self::Any),
            KeyCondition::Passes { key, test } => return Some(Self::Passes(*key, test)),
            KeyCondition::Not(operand) => operand,
            atom => atom,
        };
        let key = atom.key().filter(|_| atom.is_ordinal())?;
        Some(Self::Ordinal(key, Matcher::new(&condition.rekeyed(&|_| Some(0)))))
    }

    /// Which rows may match. There is an array for each element.
    pub fn may_match(&self, elements: &[ArrayRef]) -> BooleanBuffer {
        let rows = elements[0].len();
        match self {
            Self::All(all) => all.iter().fold(BooleanBuffer::new_set(rows), |a, b| &a & &b.may_match(elements)),
            Self::Any(any) => any.iter().fold(BooleanBuffer::new_unset(rows), |a, b| &a | &b.may_match(elements)),
            Self::Ordinal(key, matcher) => BooleanBuffer::collect_bool(rows, |row| {
                let value = Value::from_array(&elements[*key], row);
                matcher.may_match(&[closed(&value, &value)])
            }),
            Self::Passes(key, Test(run)) => run(&elements[*key]).unwrap_or_else(|| BooleanBuffer::new_set(rows)),
        }
    }
}
