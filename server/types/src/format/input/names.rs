//! Finds the column that a header or a JSON key names.

use std::{collections::HashMap, sync::OnceLock};

use crate::{Column, Result, bail, text::shown};

pub(super) struct Names {
    exact: HashMap<Vec<u8>, usize>,
    /// `None` where two columns differ only in case.
    lower_case: HashMap<Vec<u8>, Option<usize>>,
    letters: OnceLock<HashMap<String, usize>>,
}

impl Names {
    pub fn new(columns: &[Column]) -> Self {
        let (mut exact, mut lower_case) = (HashMap::new(), HashMap::new());
        for (index, column) in columns.iter().enumerate() {
            let name = column.name.as_bytes();
            exact.insert(name.to_vec(), index);
            lower_case.entry(name.to_ascii_lowercase()).and_modify(|shared| *shared = None).or_insert(Some(index));
        }
        Self { exact, lower_case, letters: OnceLock::new() }
    }

    /// The column that an unknown name was likely meant for. Skipping `Dep Time` and filling `dep_time` with defaults
    /// would lose a column without a word.
    pub fn near_miss(&self, name: &[u8]) -> Option<usize> {
        let letters =
            |name: &[u8]| String::from_utf8_lossy(name).to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let by_letters = || {
            let mut columns: Vec<_> = self.exact.iter().map(|(name, &column)| (letters(name), column)).collect();
            columns.sort_unstable();
            columns.into_iter().collect()
        };
        self.letters.get_or_init(by_letters).get(&letters(name)).copied()
    }

    /// The column of exactly that name, or else the only one that has it in another case or without spaces around it.
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.exact.get(name).copied().or_else(|| *self.lower_case.get(&name.trim_ascii().to_ascii_lowercase())?)
    }

    /// As [`Self::find`], for a field that is either stored or, if the setting allows, skipped.
    pub fn resolve(&self, name: &[u8], skip_unknown: bool) -> Result<Option<usize>> {
        let column = self.find(name);
        if column.is_none() && !skip_unknown {
            bail!(INCORRECT_DATA, "Unknown field {}. To skip it, set input_format_skip_unknown_fields=1", shown(name));
        }
        Ok(column)
    }
}
