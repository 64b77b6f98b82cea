//! What lets a table's definition change under its parts.
//!
//! Each ALTER makes a new *revision* of the definition. A part keeps the revision that it was written under, and the
//! part log keeps every revision that a part still has. A column has an identity apart from its name and position, so
//! any later revision finds it in the part, and one that is dropped and added again is another column.
//!
//! A revision depends only on the statements that led to it, so all replicas of a table arrive at the same.

use std::sync::Arc;

use arrow::array::ArrayRef;
use rafthouse_types::{Column, DataType, Result, bail};
use serde::{Deserialize, Serialize};

use crate::{Action, Mutation, Schema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// 0 for the table as it was created.
    pub number: u32,
    /// What a [`Compiler`] makes the schema of.
    pub definition: String,
    pub(crate) columns: Vec<Ancestry>,
}

impl Revision {
    /// The columns' identities as text: for each, the two numbers of its id and the revision that typed it.
    pub fn ancestry(&self) -> String {
        let columns = self.columns.iter().map(|Ancestry { id, typed_in }| format!("{}.{}.{typed_in}", id.0, id.1));
        columns.collect::<Vec<_>>().join(" ")
    }

    /// `None` unless `ancestry` is as [`Self::ancestry`] writes it.
    pub fn parse(number: u32, definition: String, ancestry: &str) -> Option<Self> {
        let columns = ancestry.split(' ').map(|column| {
            let numbers = column.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?;
            let [added_in, position, typed_in] = numbers.try_into().ok()?;
            Some(Ancestry { id: (added_in, position), typed_in })
        });
        Some(Self { number, definition, columns: columns.collect::<Option<_>>()? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ancestry {
    pub id: ColumnId,
    /// The revision from which on its stored values mean what they do now.
    pub typed_in: u32,
}

/// The revision that added a column, and its position there.
pub(crate) type ColumnId = (u32, u32);

/// Where a column of a new revision comes from.
#[derive(Clone, Copy)]
pub enum Descent {
    Added,
    /// From the column at this position before, with its stored values as they are.
    Kept(usize),
    /// The same, but its values must be converted.
    Converted(usize),
}

type Evaluate = Arc<dyn Fn(Vec<ArrayRef>, usize) -> Result<ArrayRef> + Send + Sync>;

/// An expression over a table's columns.
#[derive(Clone)]
pub struct Formula {
    pub text: String,
    pub reads: Vec<usize>,
    /// Takes the arrays of `reads`, and the number of rows.
    pub evaluate: Evaluate,
}

impl Formula {
    pub(crate) fn run(&self, column: impl Fn(usize) -> ArrayRef, rows: usize) -> Result<ArrayRef> {
        let array = (self.evaluate)(self.reads.iter().map(|&read| column(read)).collect(), rows)?;
        if array.len() != rows {
            bail!(LOGICAL_ERROR, "{} gave {} values for {rows} rows", self.text, array.len());
        }
        Ok(array)
    }
}

pub type Conversion = Box<dyn Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync>;

/// What a table needs of whoever understands SQL.
pub trait Compiler: Send + Sync {
    /// The schema that has this [definition](Schema::defined_by).
    fn schema(&self, definition: &str) -> Result<Schema>;

    /// For each column of a definition, the value that it has in a part that lacks it, unless that is its type's
    /// default. The formulas form no cycle.
    fn defaults(&self, definition: &str) -> Result<Vec<Option<Formula>>>;

    /// One for each of the mutation's commands.
    fn actions(&self, definition: &str, mutation: &Mutation) -> Result<Vec<Action>>;

    /// Turns values into those of a column whose type has changed. It fails where it would change one, but gives any
    /// value for a NULL that the column cannot hold.
    fn conversion(&self, from: &DataType, to: &Column) -> Result<Conversion>;

    /// A definition that another replica may have written, with what is each replica's own taken from `own`. Unless this
    /// replica `is_author`, that includes some settings.
    fn adapt(&self, shared: &str, _own: &str, _is_author: bool) -> Result<String> {
        Ok(shared.into())
    }
}

/// A schema's place in its table's history.
#[derive(Clone)]
pub(crate) struct Lineage {
    pub revision: Revision,
    /// See [`Compiler::defaults`]. No part lacks a column of revision 0, which therefore has none.
    pub defaults: Vec<Option<Formula>>,
    pub compiler: Option<Arc<dyn Compiler>>,
}

impl Lineage {
    pub fn first(columns: usize) -> Self {
        let ancestries = (0..columns as u32).map(|position| Ancestry { id: (0, position), typed_in: 0 });
        let revision = Revision { number: 0, definition: String::new(), columns: ancestries.collect() };
        Self { revision, defaults: vec![None; columns], compiler: None }
    }
}

impl Schema {
    /// Makes the schema one that can change.
    pub fn defined_by(mut self, definition: String, compiler: Arc<dyn Compiler>) -> Self {
        (self.lineage.revision.definition, self.lineage.compiler) = (definition, Some(compiler));
        self
    }

    /// Makes the schema the next revision of `previous`. `descents` has an entry for each column.
    pub fn succeeding(self, previous: &Schema, descents: &[Descent]) -> Result<Self> {
        let (before, number) = (&previous.revision().columns, previous.revision().number + 1);
        let ancestries = descents.iter().zip(0..).map(|(descent, position)| match *descent {
            Descent::Added => Ancestry { id: (number, position), typed_in: number },
            Descent::Kept(from) => before[from],
            Descent::Converted(from) => Ancestry { typed_in: number, ..before[from] },
        });
        let revision =
            Revision { number, definition: self.revision().definition.clone(), columns: ancestries.collect() };
        self.placed_at(revision)
    }

    /// The schema of another revision of this one's table.
    pub(crate) fn restore(&self, revision: Revision) -> Result<Self> {
        self.compiler()?.schema(&revision.definition)?.placed_at(revision)
    }

    fn placed_at(mut self, revision: Revision) -> Result<Self> {
        if revision.number > 0 {
            self.lineage.defaults = self.compiler()?.defaults(&revision.definition)?;
        }
        if [revision.columns.len(), self.lineage.defaults.len()] != [self.columns().len(); 2] {
            bail!(LOGICAL_ERROR, "Revision {} does not have the columns of its definition", revision.number);
        }
        self.lineage.revision = revision;
        Ok(self)
    }

    pub fn revision(&self) -> &Revision {
        &self.lineage.revision
    }

    pub fn compiler(&self) -> Result<&dyn Compiler> {
        let Some(compiler) = &self.lineage.compiler else { bail!(LOGICAL_ERROR, "The table's schema cannot change") };
        Ok(&**compiler)
    }

    /// Refuses a revision under which the parts of the one before would be out of order, or their keys wrong.
    pub(crate) fn check_follows(&self, previous: &Schema) -> Result<()> {
        let descents = self.descents_from(previous);
        let is_added = |column: &usize| matches!(descents[*column], Descent::Added);
        let mut old_elements = previous.sorting_key().iter().peekable();
        for element in self.sorting_key() {
            if old_elements.next_if(|old| old.text == element.text).is_some() && !element.columns.iter().any(is_added) {
                continue;
            }
            if !element.columns.iter().all(|column| is_added(column) && self.lineage.defaults[*column].is_none()) {
                let rule = "The sorting key can only gain columns that the same ALTER adds, without a default";
                bail!(BAD_ARGUMENTS, "{rule}, and {} reads another", element.text);
            }
        }
        for element in self.sorting_key().iter().chain(self.partition_key()) {
            for (column, descent) in element.columns.iter().map(|&at| (&self.columns()[at], descents[at])) {
                let is_safe = match descent {
                    Descent::Added => true,
                    // The names of an Enum's items may matter to a function.
                    Descent::Kept(at) => {
                        previous.columns()[at] == *column || element.as_column(self.columns()).is_some()
                    }
                    Descent::Converted(_) => false,
                };
                if !is_safe {
                    bail!(ALTER_OF_COLUMN_IS_FORBIDDEN, "Cannot change the type of {}, which a key reads", column.name);
                }
            }
        }
        // An ALTER that fails on its types does so even if the table has no rows.
        crate::Adapter::new(previous, self, &Vec::from_iter(0..descents.len())).map(drop)
    }

    /// Whether a column of an earlier revision has since got a type that its values must be converted to.
    pub fn converts(&self, earlier: &Schema) -> bool {
        self.revision().number != earlier.revision().number
            && self.descents_from(earlier).iter().any(|descent| matches!(descent, Descent::Converted(_)))
    }

    /// Whether the ALTER that made this revision of `previous` leaves something to do to the parts' files.
    pub fn needs_tidying_after(&self, previous: &Schema) -> bool {
        !self.keeps_names_of(previous)
    }

    /// Whether every column and index of an earlier revision is still there, under the same name.
    pub(crate) fn keeps_names_of(&self, earlier: &Schema) -> bool {
        let kept = self.descents_from(earlier).into_iter().zip(self.columns()).filter(|(descent, column)| {
            matches!(descent, Descent::Kept(at) | Descent::Converted(at) if earlier.columns()[*at].name == column.name)
        });
        kept.count() == earlier.columns().len()
            && self.indexes_from(earlier).iter().flatten().count() == earlier.indexes().len()
    }

    /// For each column, where it comes from in an earlier revision.
    pub(crate) fn descents_from(&self, earlier: &Schema) -> Vec<Descent> {
        let before = earlier.revision().columns.iter().enumerate();
        let before: foldhash::HashMap<_, _> = before.map(|(at, column)| (column.id, (at, column.typed_in))).collect();
        let descents = self.revision().columns.iter().map(|column| match before.get(&column.id) {
            None => Descent::Added,
            Some(&(at, typed_in)) if typed_in == column.typed_in => Descent::Kept(at),
            Some(&(at, _)) => Descent::Converted(at),
        });
        descents.collect()
    }
}
