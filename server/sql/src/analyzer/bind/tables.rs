//! What a `FROM` or a `JOIN` names: a table, a view, a `WITH` query, a subquery or a table function.

use std::sync::Arc;

use rafthouse_functions::Typed;
use rafthouse_mergetree::KeyCondition;
use rafthouse_types::{Column, DataType, Result, Value, bail, error};

use super::stage::Stage;
use super::{Binder, Bound, Role, Rows};
use crate::analyzer::env::Env;
use crate::analyzer::input::{Input, InputColumn};
use crate::analyzer::plan::{Origin, Plan, Scan, Step};
use crate::analyzer::resolve::{Named, Resolver};
use crate::analyzer::terms::TermId;
use crate::analyzer::{Source, View};
use crate::parser::{Expr, Literal, Relation, RelationSource, TableName};
use crate::storage::database_pattern;

impl Binder<'_> {
    /// Without `FROM`, a query reads ClickHouse's `system.one`.
    pub(super) fn one_row(&mut self) -> Result<Rows> {
        let dummy = self.terms.constant(Typed::constant(Value::UInt(0), DataType::UInt8)?);
        Ok(Rows { plan: Plan::new(Origin::One), input: Input::of([("dummy".to_owned(), dummy)]), totals: None })
    }

    pub(super) fn relation(&mut self, relation: &Relation, env: &Env) -> Result<Rows> {
        let mut rows = match &relation.source {
            RelationSource::Table(name) => self.named_table(name, relation.alias.as_deref(), relation.is_final, env)?,
            RelationSource::Function { name, arguments } if crate::shards::is_cluster_function(name) => {
                let source = self.tables.cluster_function(name, arguments)?;
                self.scan(source.with_final().filter(|_| relation.is_final || env.options.is_final).unwrap_or(source))?
            }
            RelationSource::Function { name, .. } if matches!(&**name, "remote" | "remoteSecure") => {
                bail!(
                    NOT_IMPLEMENTED,
                    "The table function {name} is not supported; cluster() reads this cluster's nodes"
                )
            }
            RelationSource::Subquery(_) if relation.is_final => bail!(UNSUPPORTED_METHOD, "A subquery has no FINAL"),
            RelationSource::Function { name, arguments } => {
                self.table_function(name, arguments, relation.is_final, env)?
            }
            RelationSource::Subquery(select) => self.subquery(select, env, Role::Table)?.into(),
        };
        relation.sample.map_or(Ok(()), |sample| rows.sample(relation, sample))?;
        rows.rename(&relation.columns)?;
        rows.input.columns.iter().for_each(|column| self.terms.mark_column(column.term));
        if let Some(alias) = &relation.alias {
            rows.input.tables[0].insert(0, vec![alias.clone()]);
        }
        Ok(rows)
    }

    /// `SELECT * FROM name`.
    pub fn whole_table(&mut self, name: &TableName, env: &Env) -> Result<Bound> {
        let Rows { plan, input, .. } = self.named_table(name, None, false, env)?;
        let listed = input.columns.into_iter().filter(|column| column.is_listed);
        let outputs = listed.map(|column| Named { term: column.term, name: column.name }).collect();
        Ok(Bound { plan, outputs, totals: None, correlation: Vec::new() })
    }

    pub(super) fn named_table(
        &mut self,
        name: &TableName,
        alias: Option<&str>,
        is_final: bool,
        env: &Env,
    ) -> Result<Rows> {
        if let Some(mut rows) = self.cte(name, env)? {
            if is_final {
                bail!(UNSUPPORTED_METHOD, "The WITH query {name} has no FINAL");
            }
            rows.input.tables[0].push(vec![name.table.clone()]);
            return Ok(rows);
        }
        let database = name.database.as_deref().or(env.database).map(str::to_owned);
        let name = TableName { database, table: name.table.clone() };
        // Inside another view, the name means the whole table.
        let stand_in = if env.database.is_none() { self.tables.stand_in(&name)? } else { None };
        let source = stand_in.map_or_else(|| self.tables.table(&name), Ok)?;
        let mut rows = match source.view() {
            Some(view) => self.view(view, source.columns(), env)?,
            None if let Some(members) = source.members()? => self.gather(source.clone(), &members, is_final, env)?,
            None => match source.with_final().filter(|_| is_final || env.options.is_final) {
                None if is_final => bail!(ILLEGAL_FINAL, "The engine of the table {name} has no FINAL"),
                combined => self.scan(combined.unwrap_or_else(|| source.clone()))?,
            },
        };
        let database = name.database.as_ref().unwrap_or(&self.terms.context.database);
        rows.input.tables[0] = vec![vec![name.table.clone()], vec![database.clone(), name.table.clone()]];
        if let Some(filter) = self.tables.filter(&name, alias)? {
            let env = Env { options: env.options, ..Env::default() };
            let condition = Resolver::new(self, &env, &rows.input).resolve(&filter)?;
            self.filter_rows(&mut rows, condition, "a table's filter")?;
        }
        Ok(rows)
    }

    pub(super) fn filter_rows(&mut self, rows: &mut Rows, condition: TermId, place: &str) -> Result<()> {
        self.row_value(condition, place)?.into_predicate()?;
        self.check_local(rows.plan.fields(), &[condition], place)?;
        rows.plan.steps.push(Step::Filter(self.terms.operands("and", condition)));
        Ok(())
    }

    /// Each mention of a `WITH` query is a query of its own. Inside it, its name means what it meant before.
    fn cte(&mut self, name: &TableName, env: &Env) -> Result<Option<Rows>> {
        let mut defined = env
            .chain()
            .filter(|_| name.database.is_none())
            .filter_map(|home| Some((home, home.ctes.iter().position(|cte| cte.name == name.table)?)));
        let Some((home, index)) = defined.find(|&(home, index)| !self.open_ctes.contains(&(home.id, index))) else {
            return Ok(None);
        };
        self.open_ctes.push((home.id, index));
        let mut rows = Rows::from(self.query(&home.ctes[index].query, home, Role::Table)?);
        self.open_ctes.pop();
        rows.rename(&home.ctes[index].columns)?;
        Ok(Some(rows))
    }

    /// A view keeps the columns that it was created with, whatever its query gives now.
    fn view(&mut self, view: View, columns: Vec<Column>, outer: &Env) -> Result<Rows> {
        let env = Env { options: outer.options, database: Some(view.database), ..Env::default() };
        let Bound { plan, outputs, totals, .. } = self.query(view.query, &env, Role::Table)?;
        let mut terms = Vec::new();
        for (index, Column { name, data_type }) in columns.iter().enumerate() {
            let found = if view.by_position { outputs.get(index) } else { outputs.iter().find(|it| it.name == *name) };
            let found = found.ok_or_else(|| error!(UNKNOWN_IDENTIFIER, "The view's query has no column `{name}`"))?;
            terms.push(self.terms.cast(found.term, data_type));
        }
        let mut stage = Stage::new(plan, totals, TermId::FIRST);
        let terms = stage.define(self, &terms)?;
        let (plan, totals) = stage.finish();
        Ok(Rows { plan, totals, input: Input::of(columns.into_iter().map(|column| column.name).zip(terms)) })
    }

    fn table_function(&mut self, name: &str, arguments: &[Expr], is_final: bool, env: &Env) -> Result<Rows> {
        if is_final && name != "merge" {
            bail!(ILLEGAL_FINAL, "{name}() has no FINAL");
        }
        let (nothing, mut terms) = (Input::default(), Vec::new());
        let is_values = name.eq_ignore_ascii_case("values");
        for argument in arguments {
            let pattern = database_pattern(argument).map(|pattern| Expr::call("array", vec![pattern.clone()]));
            let argument = pattern.as_ref().filter(|_| name == "merge").unwrap_or(argument);
            // A bare word is a string, as in `file('a.txt', CSV)`.
            let is_word = |word: &&str| !is_values && env.chain().all(|env| !env.aliases.contains_key(word));
            terms.push(match argument.as_name().filter(is_word) {
                Some(word) => self.terms.literal(Literal::String(word.into())),
                None => Resolver::new(self, env, &nothing).resolve(argument)?,
            });
        }
        if is_values {
            return self.values(&terms);
        }
        let values = terms.iter().map(|&term| Ok(self.argument(term)?.constant.unwrap_or(Value::Null)));
        let source = self.tables.table_function(name, &values.collect::<Result<Vec<_>>>()?)?;
        match source.members()? {
            Some(members) => self.gather(source, &members, is_final, env),
            None => self.scan(source),
        }
    }

    pub(super) fn argument(&self, term: TermId) -> Result<Typed> {
        let argument = self.row_value(term, "the arguments of a table function")?;
        if argument.constant.is_none() {
            bail!(BAD_ARGUMENTS, "The arguments of a table function must be constants");
        }
        Ok(argument)
    }

    pub(super) fn scan(&mut self, source: Arc<dyn Source>) -> Result<Rows> {
        let (stored, materialized) = (source.columns(), source.materialized());
        self.charge(stored.len() / 4)?;
        let (mut input, mut columns) = (Input::of([]), Vec::new());
        for (index, Column { name, data_type }) in stored.into_iter().enumerate() {
            let field = self.terms.field(&name, data_type);
            columns.push((index, field));
            input.push(InputColumn {
                is_listed: !materialized.contains(&name),
                ..InputColumn::new(name, field, Some(0))
            });
        }
        let aliases = source.aliases();
        for (Column { name, data_type }, index) in source.virtual_columns().into_iter().zip(columns.len()..) {
            if input.unqualified(&name)?.is_none() && aliases.iter().all(|(alias, _)| alias.name != name) {
                let field = self.terms.field(&name, data_type);
                columns.push((index, field));
                input.push(InputColumn {
                    is_listed: false,
                    is_virtual: true,
                    ..InputColumn::new(name, field, Some(0))
                });
            }
        }
        // The query's aliases mean nothing in the table's definition.
        let env = Env::default();
        for (Column { name, data_type }, expr) in aliases {
            let mut term = Resolver::new(self, &env, &input).resolve(&expr)?;
            if self.terms.type_of(term)? != data_type {
                term = self.terms.cast(term, &data_type);
            }
            input.push(InputColumn { is_listed: false, ..InputColumn::new(name, term, Some(0)) });
        }
        let mut keys = Vec::new();
        for key in source.keys() {
            let elements = key.iter().map(|element| match element {
                Some(element) => Resolver::new(self, &env, &input).resolve(element),
                None => Ok(self.terms.field("", DataType::UInt8)),
            });
            keys.push(elements.collect::<Result<_>>()?);
        }
        input.is_table = true;
        let conditions = vec![KeyCondition::Unknown; keys.len()];
        Ok(Rows {
            plan: Plan::new(Origin::Scan(Scan { source, columns, keys, conditions, prewhere: None })),
            input,
            totals: None,
        })
    }
}

/// A subquery's constants stay constants outside it.
impl From<Bound> for Rows {
    fn from(Bound { plan, outputs, totals, .. }: Bound) -> Rows {
        Rows { plan, totals, input: Input::of(outputs.into_iter().map(|output| (output.name, output.term))) }
    }
}

impl Rows {
    fn rename(&mut self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let terms: Vec<_> = self.input.columns.iter().filter(|it| it.is_listed).map(|column| column.term).collect();
        if terms.len() != names.len() {
            bail!(BAD_ARGUMENTS, "There are {} names for {} columns", names.len(), terms.len());
        }
        let (tables, is_table) = (std::mem::take(&mut self.input.tables), self.input.is_table);
        self.input = Input::of(names.iter().cloned().zip(terms));
        (self.input.tables, self.input.is_table) = (tables, is_table);
        Ok(())
    }
}
