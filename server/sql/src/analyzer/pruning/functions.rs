//! Where one term is any function of another, and so can be computed from its values.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray};
use rafthouse_functions::{Program, Typed};
use rafthouse_mergetree::{KeyCondition, Test};
use rafthouse_types::{Column, Value, array_from_values};

use super::Pruning;
use crate::analyzer::lower::reference;
use crate::analyzer::terms::TermId;

impl Pruning<'_> {
    /// Whether `outer` is the same for all rows in which `inner` is.
    pub(super) fn follows_from(&self, outer: TermId, inner: TermId) -> bool {
        let terms = self.terms;
        outer >= inner
            && terms.reads_column(inner)
            && !terms.facts(outer).is_volatile
            && terms.find(&[outer], |part| part == inner || terms.is_field(part)) == [inner]
    }

    /// `outer` as an expression over one column, which stands for `inner`.
    fn over(&self, outer: TermId, inner: TermId) -> Option<(Typed, Column)> {
        let column = Column::new("value of a key", self.terms.type_of(inner).ok()?);
        let given = (inner, Typed::new(reference(&column.name), column.data_type.clone()));
        Some((self.terms.lower_given(outer, &[given]).ok()?, column))
    }

    /// That an element of the key, which follows from `subject`, has what it has for one of these values.
    pub(super) fn images(&self, key: usize, subject: TermId, values: &[Value]) -> Option<KeyCondition> {
        self.type_of(self.key[key])?;
        let (element, column) = self.over(self.key[key], subject)?;
        let inputs = vec![array_from_values(&column.data_type, values).ok()?];
        let images = Program::compile(&element, &[column]).ok()?.run(inputs, values.len()).ok()?;
        Some(KeyCondition::Set { key, values: (0..images.len()).map(|row| Value::from_array(&images, row)).collect() })
    }

    /// For each element of the key that decides `term`, that the term is `outcome`. Not for floats, of which 0 and -0
    /// are one key.
    pub(super) fn tests(&self, term: TermId, outcome: bool) -> Vec<KeyCondition> {
        let deciding = self.key.iter().enumerate().filter(|&(_, &element)| self.follows_from(term, element));
        let tests = deciding.filter_map(|(key, &element)| {
            self.type_of(element).filter(|data_type| !data_type.is_float())?;
            let (typed, column) = self.over(term, element)?;
            let predicate = Typed::new(typed.clone().into_predicate().ok()?, typed.data_type);
            // Most indexes never run it.
            let program = OnceLock::new();
            let run = move |values: &ArrayRef| {
                let program = program.get_or_init(|| Program::compile(&predicate, std::slice::from_ref(&column)));
                let truths = program.as_ref().ok()?.run(vec![values.clone()], values.len()).ok()?;
                let (truths, nulls) = truths.as_boolean_opt()?.clone().into_parts();
                let matches = if outcome { truths } else { !&truths };
                Some(nulls.map_or_else(|| matches.clone(), |nulls| &matches & nulls.inner()))
            };
            Some(KeyCondition::Passes { key, test: Test(Arc::new(run)) })
        });
        tests.collect()
    }
}
