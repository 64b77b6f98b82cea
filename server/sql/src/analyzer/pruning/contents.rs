//! What a condition says that a string, an array or a map has in it. Bloom filters go by that.

use rafthouse_functions::Typed;
use rafthouse_mergetree::{Fragment, KeyCondition};
use rafthouse_types::{DataType, Value};

use super::{Pruning, all_of};
use crate::analyzer::terms::TermId;

impl Pruning<'_> {
    pub(super) fn contents(&self, term: TermId, outcome: bool) -> Option<KeyCondition> {
        let (name, &[subject, other]) = self.terms.call(term)? else { return None };
        let name = match (name, outcome) {
            (name, true) => name,
            ("notLike", false) => "like",
            _ => return None,
        };
        match name {
            "like" | "startsWith" | "endsWith" | "hasToken" | "hasTokenOrNull" | "multiSearchAny" => {
                self.text(name, subject, other)
            }
            "has" | "mapContains" | "mapContainsKey" => {
                self.item(self.position(subject).or_else(|| self.of_map("mapKeys", subject))?, other)
            }
            "mapContainsValue" => self.item(self.of_map("mapValues", subject)?, other),
            "hasAny" | "hasAll" => self.items(self.position(subject)?, other, name == "hasAll"),
            "equals" => self.element_equals(subject, other).or_else(|| self.element_equals(other, subject)),
            _ => None,
        }
    }

    fn text(&self, function: &str, subject: TermId, argument: TermId) -> Option<KeyCondition> {
        let key = self.position(subject).filter(|_| self.type_of(subject) == Some(DataType::String))?;
        let Typed { constant, data_type, .. } = self.terms.value_of(argument)?;
        let constant = constant.filter(|_| !data_type.contains(&|it| matches!(it, DataType::FixedString(_))))?;
        let has = |fragment| KeyCondition::HasText { key, fragment };
        let bounded = |text: &Value, is_bounded| Some(has(Fragment { text: text.as_bytes()?.to_vec(), is_bounded }));
        match function {
            "like" => Some(all_of(fragments(constant.as_bytes()?).into_iter().map(has).collect())),
            "multiSearchAny" => {
                let parts = constant.as_list()?.iter().map(|part| bounded(part, [false; 2]));
                parts.collect::<Option<_>>().map(KeyCondition::Or)
            }
            _ => bounded(&constant, [function != "endsWith", function != "startsWith"]),
        }
    }

    /// The position of the key's element `mapKeys(map)` or `mapValues(map)`.
    fn of_map(&self, function: &str, map: TermId) -> Option<usize> {
        self.key.iter().position(|&element| self.terms.call(element) == Some((function, &[map][..])))
    }

    fn item_type(&self, key: usize) -> Option<DataType> {
        let DataType::Array(item) = self.terms.type_of(self.key[key]).ok()? else { return None };
        Some(item.non_nullable().clone()).filter(|item| !item.is_composite())
    }

    fn item(&self, key: usize, item: TermId) -> Option<KeyCondition> {
        let item_type = self.item_type(key)?;
        let value = self.operand(&self.terms.value_of(item)?, &item_type).filter(|value| !value.is_null())?;
        Some(KeyCondition::HasItem { key, values: vec![value] })
    }

    fn items(&self, key: usize, array: TermId, needs_all: bool) -> Option<KeyCondition> {
        let (own, Typed { constant, data_type, .. }) = (self.item_type(key)?, self.terms.value_of(array)?);
        // Others are converted, which may make different values equal.
        data_type.item_type().filter(|item| **item == own || (item.is_integer() && own.is_integer()))?;
        let values = constant?.as_list()?.to_vec();
        if !needs_all {
            return Some(KeyCondition::HasItem { key, values });
        }
        Some(all_of(values.into_iter().map(|value| KeyCondition::HasItem { key, values: vec![value] }).collect()))
    }

    /// `array[1] = x` or `map['k'] = x`, unless `x` is the default that a missing element gives.
    fn element_equals(&self, element: TermId, constant: TermId) -> Option<KeyCondition> {
        let ("arrayElement", &[whole, index]) = self.terms.call(element)? else { return None };
        let data_type = self.type_of(element).filter(|it| it.is_number() || *it == DataType::String)?;
        self.operand(&self.terms.value_of(constant)?, &data_type).filter(|it| *it != data_type.default_value())?;
        let (keys, values) = (self.of_map("mapKeys", whole), self.of_map("mapValues", whole));
        let held = [(self.position(whole), constant), (values, constant), (keys, index)];
        Some(all_of(held.into_iter().filter_map(|(key, item)| self.item(key?, item)).collect()))
    }
}

/// The runs of a LIKE pattern between its wildcards.
fn fragments(mut pattern: &[u8]) -> Vec<Fragment> {
    let mut fragments = Vec::new();
    let mut open = Fragment { text: Vec::new(), is_bounded: [true; 2] };
    loop {
        pattern = match pattern {
            [] => break,
            [b'%' | b'_', rest @ ..] => {
                open.is_bounded[1] = false;
                fragments.push(std::mem::replace(&mut open, Fragment { text: Vec::new(), is_bounded: [false, true] }));
                rest
            }
            [b'\\', byte @ (b'%' | b'_' | b'\\'), rest @ ..] | [byte, rest @ ..] => {
                open.text.push(*byte);
                rest
            }
        };
    }
    fragments.push(open);
    fragments.retain(|fragment| !fragment.text.is_empty());
    fragments
}
