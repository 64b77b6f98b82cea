//! The columns that a query's expressions can name.

use std::collections::HashMap;

use rafthouse_types::{Result, bail};

use super::terms::TermId;

#[derive(Clone)]
pub(super) struct InputColumn {
    pub name: String,
    pub term: TermId,
    /// Its position in [`Input::tables`]. `None` for what `USING` and `ARRAY JOIN` add.
    pub table: Option<usize>,
    /// Whether `*` stands for it.
    pub is_listed: bool,
    /// Whether even `COLUMNS` leaves it out.
    pub is_virtual: bool,
    /// Whether a `USING` column has taken its name.
    pub is_merged: bool,
    /// Whether a result column that is just this one is named with its table.
    pub keeps_qualifier: bool,
}

impl InputColumn {
    pub fn new(name: impl Into<String>, term: TermId, table: Option<usize>) -> Self {
        let name = name.into();
        InputColumn { name, term, table, is_listed: true, is_virtual: false, is_merged: false, keeps_qualifier: false }
    }
}

#[derive(Default)]
pub(super) struct Input {
    /// In the order of `*`. Of those with one name, the first is the one that the name means.
    pub columns: Vec<InputColumn>,
    /// For each table, what may stand before its columns: the alias, then its name without and with its database.
    pub tables: Vec<Vec<Vec<String>>>,
    /// Terms that an inner join has made equal to others, so that their name is not ambiguous.
    pub equated: Vec<TermId>,
    /// Whether the columns are straight from a table, and not from a view or a subquery.
    pub is_table: bool,
    /// Whether the table itself applies the query's `PREWHERE`.
    pub has_prewhere: bool,
    by_name: HashMap<String, Vec<usize>>,
}

impl Input {
    /// The columns of one table.
    pub fn of(columns: impl IntoIterator<Item = (String, TermId)>) -> Input {
        let mut input = Input { tables: vec![Vec::new()], ..Input::default() };
        columns.into_iter().for_each(|(name, term)| input.push(InputColumn::new(name, term, Some(0))));
        input
    }

    pub fn push(&mut self, column: InputColumn) {
        self.by_name.entry(column.name.clone()).or_default().push(self.columns.len());
        self.columns.push(column);
    }

    /// Adds columns that hide any others of their names.
    pub fn prepend(&mut self, columns: Vec<InputColumn>) {
        self.by_name.clear();
        let others = std::mem::take(&mut self.columns);
        columns.into_iter().chain(others).for_each(|column| self.push(column));
    }

    /// Adds the table on the right of a join.
    pub fn append(&mut self, right: Input) {
        let table = self.tables.len();
        for column in right.columns {
            self.push(InputColumn { table: Some(table), ..column });
        }
        self.tables.extend(right.tables);
    }

    fn named(&self, name: &str) -> impl Iterator<Item = (usize, &InputColumn)> {
        self.by_name.get(name).into_iter().flatten().map(|&index| (index, &self.columns[index]))
    }

    /// The column that a name without a table stands for.
    pub fn unqualified(&self, name: &str) -> Result<Option<usize>> {
        let mut candidates = self.named(name).filter(|(_, column)| !column.is_merged);
        let Some((index, first)) = candidates.next() else { return Ok(None) };
        // Of two tables, ClickHouse takes the left one.
        let is_equal = |other: &InputColumn| self.equated.contains(&first.term) && self.equated.contains(&other.term);
        if self.tables.len() > 2
            && first.table.is_some()
            && candidates.any(|(_, other)| other.table != first.table && !is_equal(other))
        {
            bail!(AMBIGUOUS_IDENTIFIER, "The column `{name}` is in more than one of the joined tables");
        }
        Ok(Some(index))
    }

    /// The column that a name stands for after a table's, and whether it was that way. A column's own name may have
    /// dots in it.
    pub fn find(&self, parts: &[String]) -> Result<Option<(usize, bool)>> {
        if let Some(index) = self.unqualified(&parts.join("."))? {
            return Ok(Some((index, false)));
        }
        let in_table = |(table, qualifiers): (usize, &Vec<Vec<String>>)| {
            let mut names = qualifiers.iter().filter_map(|qualifier| parts.strip_prefix(qualifier.as_slice()));
            names.find_map(|name| self.named(&name.join(".")).find(|(_, column)| column.table == Some(table)))
        };
        Ok(self.tables.iter().enumerate().find_map(in_table).map(|(index, _)| (index, true)))
    }

    /// The columns `name.a`, `name.b` and so on of a Nested, with the names of its elements.
    pub fn nested(&self, parts: &[String]) -> Vec<(usize, &str)> {
        let qualifiers =
            self.tables.iter().enumerate().flat_map(|(table, all)| all.iter().map(move |one| (table, one)));
        let qualified = qualifiers.filter_map(|(table, one)| Some((Some(table), parts.strip_prefix(one.as_slice())?)));
        let elements = |(table, name): (Option<usize>, &[String])| -> Vec<_> {
            let prefix = name.join(".") + ".";
            let columns =
                self.columns.iter().enumerate().filter(|(_, column)| table.is_none() || column.table == table);
            columns.filter_map(|(index, column)| Some((index, column.name.strip_prefix(&prefix)?))).collect()
        };
        [(None, parts)].into_iter().chain(qualified).map(elements).find(|found| !found.is_empty()).unwrap_or_default()
    }

    pub fn table(&self, qualifier: &[String]) -> Option<usize> {
        self.tables.iter().position(|qualifiers| qualifiers.iter().any(|known| known == qualifier))
    }

    /// Whether the column's name alone would not tell it from another table's.
    pub fn clashes(&self, index: usize) -> bool {
        let column = &self.columns[index];
        let mut others = self.named(&column.name).map(|(_, other)| other.table);
        column.keeps_qualifier
            || column.table.is_some_and(|table| {
                (table > 0 || self.tables.len() > 2) && others.any(|other| other.is_some_and(|other| other != table))
            })
    }

    /// The column's name after its table's, if that has one.
    pub fn qualified_name(&self, index: usize) -> Option<String> {
        let InputColumn { name, table, .. } = &self.columns[index];
        let qualifiers = &self.tables[(*table)?];
        let own = qualifiers.iter().find(|qualifier| self.table(qualifier) == *table).or(qualifiers.last())?;
        Some(format!("{}.{name}", own.join(".")))
    }
}
