//! What makes a table a materialized view.

use super::{CreateTable, Cte, RelationSource, Select, TableName, TableSource};

#[derive(Debug, Clone, PartialEq)]
pub struct Materialized {
    pub query: Box<Select>,
    /// Without it, the view is itself the table that keeps the rows.
    pub to: Option<TableName>,
    /// Never set in a stored definition.
    pub populate: bool,
}

impl CreateTable {
    pub fn materialized(&self) -> Option<&Materialized> {
        if let Some(TableSource::Materialized(view)) = &self.source { Some(view) } else { None }
    }

    pub fn materialized_mut(&mut self) -> Option<&mut Materialized> {
        if let Some(TableSource::Materialized(view)) = &mut self.source { Some(view) } else { None }
    }

    /// The table after a materialized view's `TO`.
    pub fn target(&self) -> Option<&TableName> {
        self.materialized()?.to.as_ref()
    }

    /// False of the views that only show other tables' rows.
    pub fn has_engine(&self) -> bool {
        self.view_query().is_none() && self.target().is_none()
    }

    /// The query of a view of either kind.
    pub fn query(&self) -> Option<&Select> {
        self.view_query().or(self.materialized().map(|view| &*view.query))
    }
}

impl Materialized {
    /// The table whose inserts the view takes: the first that its query names in a `FROM`, also inside a subquery or a
    /// `WITH` query.
    pub fn source(&self) -> Option<&TableName> {
        let (mut select, mut visible) = (self.query.first(), Vec::<&Cte>::new());
        loop {
            visible.extend(&select.ctes);
            select = match &select.from.as_ref()?.source {
                RelationSource::Table(name) if name.database.is_some() => return Some(name),
                RelationSource::Table(name) => {
                    visible.remove(visible.iter().rposition(|cte| cte.name == name.table)?).query.first()
                }
                RelationSource::Subquery(inner) => inner.first(),
                RelationSource::Function { .. } => return None,
            };
        }
    }
}
