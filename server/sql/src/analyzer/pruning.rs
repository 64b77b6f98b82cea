//! What a `WHERE` says about a key of the table.
//!
//! Every row that the `WHERE` accepts meets the condition, so no matching row is skipped. `NOT` is pushed down to the
//! comparisons rather than applied to conditions, because "not true" and "false" differ where there are NULLs, and
//! because a condition that merely follows from a comparison cannot be negated.

mod contents;
mod functions;
mod growth;

use std::cell::Cell;
use std::ops::Bound;

use arrow::array::AsArray;
use rafthouse_functions::{Typed, common_supertype, exact_value};
use rafthouse_mergetree::KeyCondition;
use rafthouse_types::{DataType, Value};

use super::lower::{membership, truth};
use super::terms::{Kind, TermId, Terms};

/// The rows of a larger subquery would take longer to sort than they are likely to save.
const MAX_SET_SIZE: usize = 1 << 20;

type Range = (Bound<Value>, Bound<Value>);

#[derive(Clone, Copy, PartialEq)]
enum Comparison {
    Equals,
    NotEquals,
    Less,
    LessOrEquals,
    Greater,
    GreaterOrEquals,
}

impl Comparison {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "equals" => Self::Equals,
            "notEquals" => Self::NotEquals,
            "less" => Self::Less,
            "lessOrEquals" => Self::LessOrEquals,
            "greater" => Self::Greater,
            "greaterOrEquals" => Self::GreaterOrEquals,
            _ => return None,
        })
    }

    /// The same with its operands swapped.
    fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEquals => Self::GreaterOrEquals,
            Self::Greater => Self::Less,
            Self::GreaterOrEquals => Self::LessOrEquals,
            symmetric => symmetric,
        }
    }

    /// What holds when this is false, unless an operand is NaN.
    fn opposite(self) -> Self {
        match self {
            Self::Equals => Self::NotEquals,
            Self::NotEquals => Self::Equals,
            Self::Less => Self::GreaterOrEquals,
            Self::LessOrEquals => Self::Greater,
            Self::Greater => Self::LessOrEquals,
            Self::GreaterOrEquals => Self::Less,
        }
    }

    /// The values that compare so with `value`; for `NotEquals`, those that do not.
    fn range(self, value: Value) -> Range {
        match self {
            Self::Equals | Self::NotEquals => (Bound::Included(value.clone()), Bound::Included(value)),
            Self::Less => (Bound::Unbounded, Bound::Excluded(value)),
            Self::LessOrEquals => (Bound::Unbounded, Bound::Included(value)),
            Self::Greater => (Bound::Excluded(value), Bound::Unbounded),
            Self::GreaterOrEquals => (Bound::Included(value), Bound::Unbounded),
        }
    }
}

/// The condition on `key`, a list of elements, that follows from `filter` being true.
pub(super) fn key_condition(terms: &Terms, filter: TermId, key: &[TermId]) -> KeyCondition {
    Pruning { terms, key, bisections: Cell::new(0) }.given(filter, true)
}

struct Pruning<'a> {
    terms: &'a Terms,
    key: &'a [TermId],
    bisections: Cell<usize>,
}

fn negated_if(negated: bool, atom: KeyCondition) -> KeyCondition {
    if negated { KeyCondition::Not(Box::new(atom)) } else { atom }
}

fn never() -> KeyCondition {
    KeyCondition::Or(Vec::new())
}

impl Pruning<'_> {
    /// What follows from `term` being `outcome`, and so not NULL.
    fn given(&self, term: TermId, outcome: bool) -> KeyCondition {
        match self.terms.call(term) {
            Some(("not", &[operand])) => self.given(operand, !outcome),
            Some((name @ ("and" | "or"), operands)) => {
                let mut conditions: Vec<_> = operands.iter().map(|&operand| self.given(operand, outcome)).collect();
                if (name == "and") != outcome {
                    return KeyCondition::Or(conditions);
                }
                conditions.extend(self.between(term, outcome));
                KeyCondition::And(conditions)
            }
            call => {
                let ordinal = self.atom(term, outcome).filter(|atom| atom.narrows(&KeyCondition::is_ordinal));
                let is_exact = ordinal.is_some() && call.is_none_or(|(name, _)| !["like", "notLike"].contains(&name));
                let tests = if is_exact { Vec::new() } else { self.tests(term, outcome) };
                all_of(ordinal.into_iter().chain(self.contents(term, outcome)).chain(tests).collect())
            }
        }
    }

    fn atom(&self, term: TermId, outcome: bool) -> Option<KeyCondition> {
        if let Some(constant) = self.terms.value_of(term) {
            return (truth(&constant)? != outcome).then(never);
        }
        if self.position(term).is_some() {
            return self.compared(term, Comparison::NotEquals, &Typed::literal(Value::UInt(0)), outcome);
        }
        match self.terms.call(term)? {
            ("isNull", &[subject]) => Some(negated_if(!outcome, KeyCondition::IsNull { key: self.position(subject)? })),
            ("isNotNull", &[subject]) => {
                Some(negated_if(outcome, KeyCondition::IsNull { key: self.position(subject)? }))
            }
            (name @ ("like" | "notLike"), &[subject, pattern]) => {
                self.prefixed(subject, pattern, b"%_\\", outcome == (name == "like"))
            }
            ("startsWith", &[subject, prefix]) => self.prefixed(subject, prefix, b"", outcome),
            (name, &[left, right]) => {
                if let Some(negated) = membership(name) {
                    return self.member(left, right, negated != outcome);
                }
                let comparison = Comparison::named(name)?;
                if let (Some(("tuple", left)), Some(("tuple", right))) = (self.terms.call(left), self.terms.call(right))
                {
                    return self.tuples(left, if outcome { comparison } else { comparison.opposite() }, right);
                }
                self.either_compared(left, comparison, right, outcome)
            }
            _ => None,
        }
    }

    fn position(&self, term: TermId) -> Option<usize> {
        self.key.iter().position(|&element| element == term)
    }

    /// A term without the casts that a join or a union has put on it, if they change no value.
    fn uncast(&self, term: TermId) -> TermId {
        let (Kind::Cast(target), &[inner]) = (&self.terms[term].kind, &self.terms[term].arguments[..]) else {
            return term;
        };
        let target = target.non_nullable();
        let is_wider = |own: DataType| common_supertype(&[target.clone(), own]).is_ok_and(|wider| wider == *target);
        let is_exact = |own: DataType| own == *target || (own.is_integer() && target.is_integer() && is_wider(own));
        if self.type_of(inner).is_some_and(is_exact) { self.uncast(inner) } else { term }
    }

    fn type_of(&self, term: TermId) -> Option<DataType> {
        let data_type = self.terms.type_of(term).ok()?.non_nullable().clone();
        // Inside a tuple or an array, NULL and NaN do not compare as the index orders them.
        let has_unordered = data_type.contains(&|part| part.is_nullable() || part.is_float());
        (!data_type.is_composite() || !has_unordered).then_some(data_type)
    }

    /// The value that a subject of `data_type` is compared with. Numbers of all types compare by exact value.
    fn operand(&self, constant: &Typed, data_type: &DataType) -> Option<Value> {
        if data_type.is_number() && constant.data_type.non_nullable().is_number() {
            return constant.constant.clone();
        }
        // Many long decimals equal one float, and many strings equal one FixedString.
        let is_long =
            |part: &DataType| matches!(part, DataType::Decimal { precision: 16.., .. } | DataType::DateTime64 { .. });
        let is_fixed = |part: &DataType| matches!(part, DataType::FixedString(_));
        if data_type.contains(&is_long) && constant.data_type.contains(&DataType::is_float)
            || data_type.contains(&|part| *part == DataType::String) && constant.data_type.contains(&is_fixed)
        {
            return None;
        }
        exact_value(constant, data_type, &self.terms.context).ok()?
    }

    fn compared(
        &self,
        subject: TermId,
        comparison: Comparison,
        constant: &Typed,
        outcome: bool,
    ) -> Option<KeyCondition> {
        if constant.constant.as_ref()?.is_null() {
            return Some(never());
        }
        let subject = self.uncast(subject);
        let data_type = self.type_of(subject)?;
        let value = self.operand(constant, &data_type).filter(|value| !value.is_nan())?;
        // `NOT x < 1` holds for NaN, and `x >= 1` does not.
        let (comparison, outcome) =
            if outcome || data_type.is_float() { (comparison, outcome) } else { (comparison.opposite(), true) };
        let is_outside = (comparison == Comparison::NotEquals) == outcome;
        let (low, high) = comparison.range(value);
        if is_outside || data_type.is_float() {
            return Some(negated_if(is_outside, KeyCondition::Range { key: self.position(subject)?, low, high }));
        }
        let range = (low, high);
        let ranges = self.key.iter().enumerate().filter_map(|(key, &element)| match &range {
            (low, high) if element == subject => {
                Some(KeyCondition::Range { key, low: low.clone(), high: high.clone() })
            }
            (Bound::Included(value), Bound::Included(_)) if self.follows_from(element, subject) => {
                self.images(key, subject, std::slice::from_ref(value))
            }
            _ => self.image(key, subject, &range).or_else(|| self.preimage(key, subject, &range)),
        });
        Some(all_of(ranges.collect()))
    }

    /// Equal tuples are so in each element, and an order says something of the first: `(day, id) > ('2024-01-02', 7)`.
    fn tuples(&self, left: &[TermId], comparison: Comparison, right: &[TermId]) -> Option<KeyCondition> {
        let (count, comparison) = match comparison {
            Comparison::Equals => (left.len(), comparison),
            Comparison::NotEquals => return None,
            Comparison::Less | Comparison::LessOrEquals => (1, Comparison::LessOrEquals),
            Comparison::Greater | Comparison::GreaterOrEquals => (1, Comparison::GreaterOrEquals),
        };
        let is_ordered =
            |term| self.terms.type_of(term).is_ok_and(|it| !it.contains(&|part| part.is_nullable() || part.is_float()));
        let pairs = left.iter().zip(right).take(count).filter(|&(&left, &right)| is_ordered(left) && is_ordered(right));
        let conditions = pairs.filter_map(|(&left, &right)| self.either_compared(left, comparison, right, true));
        Some(all_of(conditions.collect()))
    }

    fn either_compared(
        &self,
        left: TermId,
        comparison: Comparison,
        right: TermId,
        outcome: bool,
    ) -> Option<KeyCondition> {
        match self.terms.value_of(right) {
            Some(constant) => self.compared(left, comparison, &constant, outcome),
            None => self.compared(right, comparison.mirrored(), &self.terms.value_of(left)?, outcome),
        }
    }

    fn member(&self, subject: TermId, list: TermId, is_member: bool) -> Option<KeyCondition> {
        if let Some(("tuple", elements)) = self.terms.call(subject) {
            let set = |(index, &element)| self.set(element, list, Some(index), true);
            let sets = elements.iter().enumerate().filter_map(set);
            return is_member.then(|| all_of(sets.collect()));
        }
        self.set(subject, list, None, is_member)
    }

    /// That `subject` is one of the members of `list`, or of their `element` if they are tuples; or that it is none.
    fn set(&self, subject: TermId, list: TermId, element: Option<usize>, is_member: bool) -> Option<KeyCondition> {
        let subject = self.uncast(subject);
        let is_related = |&other: &TermId| self.follows_from(other, subject) || self.follows_from(subject, other);
        let values = self.key.iter().any(is_related).then(|| self.members(subject, list, element))??;
        if !is_member {
            return Some(negated_if(true, KeyCondition::Set { key: self.position(subject)?, values }));
        }
        let sets = self.key.iter().enumerate().filter_map(|(key, &other)| match other {
            _ if other == subject => Some(KeyCondition::Set { key, values: values.clone() }),
            _ if self.follows_from(other, subject) => self.images(key, subject, &values),
            _ => self.preimages(key, subject, &values),
        });
        Some(all_of(sets.collect()))
    }

    fn members(&self, subject: TermId, list: TermId, element: Option<usize>) -> Option<Vec<Value>> {
        // A set tells 0 from -0 and rounds its members to Float32, while an index compares exact values.
        let data_type = self.type_of(subject).filter(|data_type| !data_type.is_float() && !data_type.is_composite())?;
        if let Kind::Members(index) = self.terms[list].kind {
            let members = &self.terms.members[index].values;
            let members = element.map_or(members, |element| members.as_struct().column(element));
            let values = (0..members.len()).map(|row| Value::from_array(members, row));
            return (members.len() <= MAX_SET_SIZE).then(|| values.collect());
        }
        let mut values = Vec::new();
        for constant in self.constants_in(list, element)? {
            let value = exact_value(&constant, &data_type, &self.terms.context).ok()?;
            // A number that the type cannot hold matches nothing. Other constants may be cast to a member.
            let both_numbers = data_type.is_number() && constant.data_type.non_nullable().is_number();
            if value.is_none() && !both_numbers && !constant.constant?.is_null() {
                return None;
            }
            values.extend(value);
        }
        Some(values)
    }

    fn constants_in(&self, list: TermId, element: Option<usize>) -> Option<Vec<Typed>> {
        let part = |member| match (element, self.terms.call(member)) {
            (None, _) => self.terms.value_of(member),
            (Some(element), Some(("tuple", parts))) => self.terms.value_of(*parts.get(element)?),
            _ => None,
        };
        let mut members = self.terms.listed(list);
        // `(a, b) IN ((1, 2))` has one member.
        let is_scalar = |&member: &TermId| self.type_of(member).is_some_and(|data_type| !data_type.is_composite());
        if element.is_some() && members.iter().all(is_scalar) {
            members = vec![list];
        }
        let constants: Vec<Typed> = members.into_iter().map(part).collect::<Option<_>>()?;
        match &constants[..] {
            [Typed { constant: Some(Value::List(items)), data_type: DataType::Array(item), .. }] => {
                items.iter().map(|value| Typed::constant(value.clone(), (**item).clone()).ok()).collect()
            }
            _ => Some(constants),
        }
    }

    /// The strings that start as `pattern` does, up to the first of its `wildcards`; or those that do not match it.
    fn prefixed(&self, subject: TermId, pattern: TermId, wildcards: &[u8], matches: bool) -> Option<KeyCondition> {
        let key = self.position(subject).filter(|_| self.type_of(subject) == Some(DataType::String))?;
        let pattern = self.terms.value_of(pattern)?.constant?;
        let prefix = pattern.as_bytes()?.split(|byte| wildcards.contains(byte)).next()?;
        let is_whole = wildcards.is_empty() || pattern.as_bytes()?[prefix.len()..] == *b"%";
        if !matches && !is_whole {
            return None;
        }
        let high = prefix.iter().rposition(|&byte| byte < u8::MAX).map_or(Bound::Unbounded, |last| {
            Bound::Excluded(Value::String([&prefix[..last], &[prefix[last] + 1]].concat()))
        });
        Some(negated_if(!matches, KeyCondition::Range { key, low: Bound::Included(prefix.into()), high }))
    }
}

fn all_of(mut conditions: Vec<KeyCondition>) -> KeyCondition {
    if conditions.len() > 1 { KeyCondition::And(conditions) } else { conditions.pop().unwrap_or_default() }
}
