//! Calls such as `hostName()` in a query on shards, where they tell of the node that has the row.

use super::Resolver;
use crate::analyzer::terms::TermId;
use crate::parser::Expr;
use crate::shards::NODE_FUNCTIONS;

impl Resolver<'_, '_> {
    /// The virtual column that stands for a call, if the query's tables have one.
    pub(super) fn on_shards(&mut self, call: TermId) -> Option<TermId> {
        let terms = &self.binder.terms;
        let (name, arguments) = terms.call(call).filter(|(name, _)| NODE_FUNCTIONS.contains(name))?;
        let argument = |&term: &TermId| Some(Expr::string(terms.value_of(term)?.constant?.as_bytes()?));
        let text = Expr::call(name, arguments.iter().map(argument).collect::<Option<_>>()?).to_string();
        let column = self.input.columns.iter().find(|column| !column.is_listed && column.name == text)?;
        self.binder.node_calls.insert(column.term, call);
        Some(column.term)
    }
}
