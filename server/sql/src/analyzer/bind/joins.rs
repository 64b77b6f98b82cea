//! `FROM` with its joins, from left to right.

use rafthouse_functions::{Typed, common_supertype, filler};
use rafthouse_types::{DataType, Result, bail, error};

use super::stage::Stage;
use super::{Binder, Rows, unsupported_correlation};
use crate::analyzer::env::Env;
use crate::analyzer::input::{Input, InputColumn};
use crate::analyzer::plan::{self, Origin, Plan, Step};
use crate::analyzer::resolve::Resolver;
use crate::analyzer::terms::{Fields, TermId};
use crate::parser::{
    Constraint, Join, JoinKind, Joined, Relation, RelationSource, SimpleSelect, Strictness, unsupported,
};

/// The most joins in one `FROM`. Choosing their order takes time that grows with the cube of their number.
pub(in crate::analyzer) const MAX_JOINS: usize = 64;

/// The positions of a `USING` column in the left and in the right table.
type Shared = (usize, usize);

impl Binder<'_> {
    /// Also applies `PREWHERE`, unless it can wait for `WHERE`.
    pub(super) fn rows(&mut self, select: &SimpleSelect, env: &Env) -> Result<Rows> {
        if select.joins.len() > MAX_JOINS {
            bail!(TOO_BIG_AST, "The query has {} joins, and the limit is {MAX_JOINS}", select.joins.len());
        }
        let mut rows = match &select.from {
            Some(relation) => self.relation(relation, env)?,
            None => self.one_row()?,
        };
        if let Some(prewhere) = &select.prewhere {
            let is_table = |from: &Relation| match &from.source {
                RelationSource::Function { name, .. } => crate::shards::is_cluster_function(name),
                other => matches!(other, RelationSource::Table(_)),
            };
            if !select.from.as_ref().is_some_and(is_table) {
                bail!(ILLEGAL_PREWHERE, "Only a table supports PREWHERE");
            }
            if rows.is_final() {
                let condition = Resolver::new(self, env, &rows.input).resolve(prewhere)?;
                self.filter_before_final(&mut rows, condition)?;
            } else if !select.joins.is_empty() {
                let condition = Resolver::new(self, env, &rows.input).resolve(prewhere)?;
                self.filter_rows(&mut rows, condition, "PREWHERE")?;
            }
        }
        let mut aliases = Vec::from_iter(select.from.iter().flat_map(|from| &from.alias));
        for joined in &select.joins {
            rows.totals = None;
            match joined {
                Joined::Arrays { keeps_empty, arrays } => self.array_join(&mut rows, arrays, *keeps_empty, env)?,
                Joined::Table(join) => {
                    if let Some(alias) = join.relation.alias.as_ref().filter(|alias| aliases.contains(alias)) {
                        bail!(MULTIPLE_EXPRESSIONS_FOR_ALIAS, "Two tables have the alias {alias}");
                    }
                    aliases.extend(&join.relation.alias);
                    self.join(&mut rows, join, env)?;
                }
            }
        }
        Ok(rows)
    }

    fn join(&mut self, rows: &mut Rows, join: &Join, env: &Env) -> Result<()> {
        let Join { kind, strictness, .. } = *join;
        if (strictness == Strictness::Any && kind == JoinKind::Full)
            || (strictness == Strictness::Asof && kind.keeps()[1])
        {
            return Err(unsupported(&format!("{} {} JOIN", strictness.keyword(), kind.keyword())));
        }
        let Rows { plan: mut right, input: right_input, .. } = self.relation(&join.relation, env)?;
        let shared = shared_columns(&rows.input, &right_input, &join.constraint)?;
        let boundary = rows.input.columns.len();
        rows.input.append(right_input);
        if strictness == Strictness::Asof {
            // A constant would not tell which side of a comparison it is.
            let (left_columns, right_columns) = rows.input.columns.split_at_mut(boundary);
            self.make_fields(&mut rows.plan, left_columns, false)?;
            self.make_fields(&mut right, right_columns, false)?;
        }
        let mut conditions = self.equate(&mut rows.input, &shared, strictness)?;
        if let Constraint::On(condition) = &join.constraint {
            let condition = Resolver::new(self, env, &rows.input).resolve(condition)?;
            let typed = self.row_value(condition, "ON")?;
            typed.into_predicate().map_err(|cause| error!(INVALID_JOIN_ON_EXPRESSION, "{}", cause.message))?;
            conditions = self.terms.operands("and", condition);
            self.check_local(&rows.plan.fields() | &right.fields(), &conditions, "ON")?;
            self.check_keys(&conditions, [&rows.plan.fields(), &right.fields()])?;
        }

        // Only a field can show that its side has no row.
        let (left_columns, right_columns) = rows.input.columns.split_at_mut(boundary);
        let [keeps_left, keeps_right] = kind.keeps();
        if keeps_right {
            self.make_fields(&mut rows.plan, left_columns, env.options.join_use_nulls)?;
        }
        if keeps_left {
            self.make_fields(&mut right, right_columns, env.options.join_use_nulls)?;
        }
        self.merge(&mut rows.input, &shared, kind)?;
        if (kind, strictness) != (JoinKind::Inner, Strictness::All) {
            rows.plan.steps.push(Step::Join(Box::new(plan::Join { right, kind, strictness, conditions, mark: None })));
            return Ok(());
        }
        let equalities = conditions.iter().filter_map(|&id| self.terms.call(id).filter(|(name, _)| *name == "equals"));
        rows.input.equated.extend(equalities.flat_map(|(_, sides)| sides));
        match rows.plan.steps.last_mut() {
            Some(Step::Product { others, conditions: all }) => {
                others.push(right);
                all.extend(conditions);
            }
            _ => rows.plan.steps.push(Step::Product { others: vec![right], conditions }),
        }
        Ok(())
    }

    /// Refuses to join a float to an integer that it cannot hold. They have no type to be hashed in.
    fn check_keys(&self, conditions: &[TermId], sides: [&Fields; 2]) -> Result<()> {
        let side_of = |term| sides.iter().position(|side| self.terms.reads_only(term, |field| side.contains(field)));
        for &condition in conditions {
            if let Some(("equals", &[a, b])) = self.terms.call(condition)
                && side_of(a).zip(side_of(b)).is_some_and(|(a, b)| a != b)
            {
                let types = [self.terms.type_of(a)?, self.terms.type_of(b)?].map(|own| own.non_nullable().clone());
                if types.iter().any(DataType::is_float) && types.iter().any(DataType::is_integer) {
                    common_supertype(&types)?;
                }
            }
        }
        Ok(())
    }

    /// Refuses terms that read the query around this one.
    pub(super) fn check_local(&self, own: Fields, terms: &[TermId], place: &str) -> Result<()> {
        if self.terms.fields(terms).iter().all(|field| own.contains(field)) {
            return Ok(());
        }
        Err(unsupported_correlation(&format!("that reads the outer query in {place}")))
    }

    /// The conditions of `USING`. Each column gets one type on both sides.
    fn equate(&mut self, input: &mut Input, shared: &[Shared], strictness: Strictness) -> Result<Vec<TermId>> {
        let mut conditions = Vec::new();
        for (position, &(left, right)) in shared.iter().enumerate() {
            let types = [self.terms.type_of(input.columns[left].term)?, self.terms.type_of(input.columns[right].term)?];
            let supertype = if types[0] == types[1] { types[0].clone() } else { common_supertype(&types)? };
            for (index, _) in [left, right].into_iter().zip(types).filter(|(_, own)| *own != supertype) {
                input.columns[index].term = self.terms.cast(input.columns[index].term, &supertype);
            }
            let is_closest = strictness == Strictness::Asof && position + 1 == shared.len();
            let comparison = if is_closest { "greaterOrEquals" } else { "equals" };
            conditions.push(self.terms.apply(comparison, [input.columns[left].term, input.columns[right].term]));
        }
        Ok(conditions)
    }

    /// Computes each column of a side before the join, and makes it Nullable with `uses_nulls`.
    fn make_fields(&mut self, plan: &mut Plan, columns: &mut [InputColumn], uses_nulls: bool) -> Result<()> {
        self.charge(columns.len() / 4)?;
        let mut terms = Vec::new();
        for column in columns.iter() {
            let own = self.terms.type_of(column.term)?;
            let wanted = own.clone().nullable_if(uses_nulls);
            terms.push(if wanted == own { column.term } else { self.terms.cast(column.term, &wanted) });
        }
        let mut stage = Stage::new(std::mem::replace(plan, Plan::new(Origin::One)), None, TermId::FIRST);
        let fields = stage.materialize(self, &terms)?;
        columns.iter_mut().zip(fields).for_each(|(column, field)| column.term = field);
        *plan = stage.finish().0;
        Ok(())
    }

    /// Puts one column for each of `USING` before all others. Its value is that of the side that has a row.
    fn merge(&mut self, input: &mut Input, shared: &[Shared], kind: JoinKind) -> Result<()> {
        let mut merged = Vec::new();
        for &(left, right) in shared {
            let (left_term, right_term) = (input.columns[left].term, input.columns[right].term);
            let term = match kind {
                JoinKind::Inner | JoinKind::Left => left_term,
                JoinKind::Right => right_term,
                JoinKind::Full => {
                    let data_type = self.terms.type_of(left_term)?;
                    let default = self.terms.constant(Typed::constant(filler(&data_type), data_type.clone())?);
                    let is_missing = self.terms.apply("isNotDistinctFrom", [left_term, default]);
                    let either = self.terms.apply("if", [is_missing, right_term, left_term]);
                    self.terms.cast(either, &data_type)
                }
            };
            merged.push(InputColumn::new(&input.columns[left].name, term, None));
            input.columns[left].keeps_qualifier |= kind == JoinKind::Right;
            (input.columns[left].is_merged, input.columns[right].is_merged) = (true, true);
        }
        if !merged.is_empty() {
            input.prepend(merged);
        }
        Ok(())
    }
}

/// The columns of `USING` or `NATURAL`, by the positions that they have once the right table's follow the left's.
fn shared_columns(left: &Input, right: &Input, constraint: &Constraint) -> Result<Vec<Shared>> {
    let names: Vec<&String> = match constraint {
        Constraint::Cross | Constraint::On(_) => Vec::new(),
        Constraint::Using(names) => names.iter().collect(),
        Constraint::Natural => {
            let listed = left.columns.iter().filter(|column| column.is_listed && !column.is_merged);
            listed.map(|column| &column.name).filter(|name| matches!(right.unqualified(name), Ok(Some(_)))).collect()
        }
    };
    let mut shared = Vec::new();
    for name in names {
        let find = |input: &Input, side| {
            input
                .unqualified(name)?
                .ok_or_else(|| error!(UNKNOWN_IDENTIFIER, "The {side} table has no column `{name}`"))
        };
        let pair = (find(left, "left")?, left.columns.len() + find(right, "right")?);
        if shared.contains(&pair) {
            bail!(BAD_ARGUMENTS, "USING names the column `{name}` twice");
        }
        shared.push(pair);
    }
    Ok(shared)
}
