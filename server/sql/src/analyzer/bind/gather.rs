//! A table that shows the rows of others: a Merge table, or a materialized view with `TO`.
//!
//! It becomes a union of them, so each gets the query's conditions for its own indexes.

use std::sync::Arc;

use rafthouse_functions::Typed;
use rafthouse_types::{Column, DataType, Result, bail};

use super::{Binder, MAX_QUERY_DEPTH, Rows, check_extent};
use crate::analyzer::env::Env;
use crate::analyzer::input::Input;
use crate::analyzer::plan::{Origin, Plan, Scan, Selection, Step};
use crate::analyzer::terms::TermId;
use crate::analyzer::{Options, Source};
use crate::parser::{SetOperation, TableName};

impl Binder<'_> {
    pub(super) fn gather(
        &mut self,
        source: Arc<dyn Source>,
        members: &[TableName],
        is_final: bool,
        outer: &Env,
    ) -> Result<Rows> {
        if self.open_queries > MAX_QUERY_DEPTH {
            bail!(TOO_DEEP_SUBQUERIES, "Merge tables and views read one another more than {MAX_QUERY_DEPTH} deep");
        }
        let all = [source.columns(), source.virtual_columns()].concat();
        // The union gives the fields that a scan would.
        let Rows { plan, input, .. } = self.scan(source)?;
        let Origin::Scan(Scan { columns: fields, .. }) = plan.origin else { unreachable!("it is a scan") };
        let columns: Vec<_> = fields.iter().map(|&(index, _)| &all[index]).collect();
        let mut operands = Vec::new();
        self.open_queries += 1;
        for name in members {
            self.charge(columns.len() / 4 + 1)?;
            let options = Options { is_final: is_final || outer.options.is_final, ..outer.options };
            let env = Env { options, database: name.database.as_deref(), ..Env::default() };
            let Rows { plan, input, .. } = self.named_table(name, None, false, &env)?;
            let outputs = columns.iter().map(|column| self.member_column(column, &input, name));
            operands.push(Selection { outputs: outputs.collect::<Result<_>>()?, plan });
        }
        self.open_queries -= 1;
        if operands.is_empty() {
            let mut plan = Plan::new(Origin::One);
            plan.steps.push(Step::Limit { offset: 0, limit: Some(0), ties: Vec::new() });
            let name = TableName { database: None, table: String::new() };
            let outputs = columns.iter().map(|column| self.member_column(column, &Input::default(), &name));
            operands.push(Selection { outputs: outputs.collect::<Result<_>>()?, plan });
        }
        let fields = fields.into_iter().map(|(_, field)| field).collect();
        let plan = Plan::new(Origin::Set { operation: SetOperation::Union, operands, fields });
        check_extent(&plan)?;
        Ok(Rows { plan, input, totals: None })
    }

    /// A table that lacks the column gives its type's default.
    fn member_column(&mut self, column: &Column, input: &Input, member: &TableName) -> Result<TermId> {
        let Column { name, data_type } = column;
        let value = match (input.unqualified(name)?, name.as_str()) {
            (Some(index), _) => return Ok(self.terms.cast(input.columns[index].term, data_type)),
            (None, "_table") if data_type.plain() == DataType::String => member.table.as_str().into(),
            (None, "_database") if data_type.plain() == DataType::String => {
                member.database.as_deref().unwrap_or_default().into()
            }
            (None, _) => data_type.default_value(),
        };
        Ok(self.terms.constant(Typed::constant(value, data_type.clone())?))
    }
}
