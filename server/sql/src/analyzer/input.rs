//! The columns that a query's expressions can name.

use std::collections::HashMap;

use datafusion::common::Column as FieldName;
use datafusion::logical_expr::Expr as PlanExpr;
use rafthouse_functions::Typed;
use rafthouse_types::{Column, DataType};

/// A reference to a field of a plan. The name is taken as it is, never parsed.
pub(super) fn field(name: &str) -> PlanExpr {
    PlanExpr::Column(FieldName::new_unqualified(name))
}

pub(super) fn typed_field(name: &str, data_type: &DataType) -> Typed {
    Typed::new(field(name), data_type.clone())
}

pub(super) struct InputColumn {
    /// Its name in the query.
    pub name: String,
    /// Its name in the plan, which unlike `name` is unique.
    pub field: String,
    /// A reference to `field`, or a constant.
    pub value: Typed,
}

#[derive(Default)]
pub(super) struct Input {
    pub columns: Vec<InputColumn>,
    /// What may stand before a column's name: the alias, then the table without and with its database.
    pub qualifiers: Vec<Vec<String>>,
    by_name: HashMap<String, usize>,
    by_field: HashMap<String, usize>,
}

impl Input {
    pub fn new(columns: Vec<InputColumn>) -> Input {
        // In reverse, so that the first of several columns with one name is the one found.
        let indexed = || columns.iter().enumerate().rev();
        let by_name = indexed().map(|(index, column)| (column.name.clone(), index)).collect();
        let by_field = indexed().map(|(index, column)| (column.field.clone(), index)).collect();
        Input { columns, qualifiers: Vec::new(), by_name, by_field }
    }

    /// Columns whose fields have their own names, as a table's do.
    pub fn stored(columns: &[Column]) -> Input {
        let stored = |Column { name, data_type }: &Column| InputColumn {
            name: name.clone(),
            field: name.clone(),
            value: typed_field(name, data_type),
        };
        Input::new(columns.iter().map(stored).collect())
    }

    /// The column that a name of one or more parts stands for. A column's own name may have dots in it.
    pub fn find(&self, parts: &[String]) -> Option<usize> {
        let unqualified = self.qualifiers.iter().filter_map(|qualifier| parts.strip_prefix(qualifier.as_slice()));
        [parts].into_iter().chain(unqualified).find_map(|parts| self.by_name.get(&parts.join(".")).copied())
    }

    pub fn column_of_field(&self, field: &str) -> Option<usize> {
        self.by_field.get(field).copied()
    }

    /// The columns that `exprs` read, ascending.
    pub fn read_by<'a>(&self, exprs: impl IntoIterator<Item = &'a PlanExpr>) -> Vec<usize> {
        let fields = exprs.into_iter().flat_map(PlanExpr::column_refs);
        let mut columns: Vec<usize> = fields.filter_map(|field| self.column_of_field(&field.name)).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}
