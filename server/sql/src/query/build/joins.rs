//! ClickHouse's kinds of joins on DataFusion's operators.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::Schema;
use datafusion::common::{JoinType, NullEquality};
use datafusion::logical_expr::Operator as Comparison;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::utils::{JoinFilter, JoinOn};
use datafusion::physical_plan::joins::{
    AsOfJoinExec, AsOfMatchExpr, HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode,
};
use rafthouse_functions::{Typed, common_supertype, filler, from_datafusion};
use rafthouse_types::{DataType, Result, bail};

use super::Builder;
use super::join_order::{self, Inputs};
use super::packed::Packed;
use super::repeats::cross_join;
use super::sifting::sift;
use super::stream::{Compiler, Size, Stream};
use crate::analyzer::plan::{Direction, Join, Plan, SortKey, Step};
use crate::analyzer::{Fields, TermId, kernel, reference};
use crate::parser::{JoinKind, Literal, Strictness, unsupported};
use crate::query::operators::Operator;

/// A hash join holds its right side, as ClickHouse does, unless that is larger than the left and than this.
const SMALL_ROWS: f64 = 8_192.0;

/// From this many rows on, the held side is cut up by its keys, so that all threads build its hash table.
const PARTITIONED_ROWS_MIN: f64 = 250_000.0;

/// The two sides of a join, with its conditions sorted.
struct Pair {
    sides: [Stream; 2],
    /// Fields of the left and of the right side that must be equal. Each two have one type.
    keys: Vec<[TermId; 2]>,
    nulls_are_equal: bool,
    others: Vec<TermId>,
}

impl Pair {
    fn keys_of(&self, side: usize) -> Vec<TermId> {
        self.keys.iter().map(|key| key[side]).collect()
    }

    fn flipped(mut self) -> Pair {
        self.sides.reverse();
        self.keys.iter_mut().for_each(|key| key.reverse());
        self
    }

    fn on(&self) -> JoinOn {
        let column = |side: usize, field| self.sides[side].column(self.sides[side].position(field));
        self.keys.iter().map(|&[left, right]| (column(0, left), column(1, right))).collect()
    }
}

/// A comparison between a value of the left side and one of the right, cast to one type.
struct Across {
    name: String,
    values: [TermId; 2],
    /// Whether the cast values compare just as the condition does.
    is_exact: bool,
}

impl Builder<'_> {
    pub(super) fn product(&mut self, inputs: Vec<Stream>, conditions: &[TermId], wanted: &Fields) -> Result<Stream> {
        let owners =
            inputs.iter().enumerate().flat_map(|(index, input)| input.fields.iter().map(move |&it| (it, index)));
        let owners: HashMap<TermId, usize> = owners.collect();
        let read_by = |term| self.terms.fields(&[term]).iter().fold(0, |all: Inputs, field| all | 1 << owners[field]);
        let equality = |&condition: &TermId| match self.terms.call(condition)? {
            ("equals" | "isNotDistinctFrom", &[a, b]) => Some([a, b].map(|key| (key, read_by(key)))),
            _ => None,
        };
        let equalities = conditions.iter().filter_map(equality).filter(|[(_, a), (_, b)]| *a != 0 && *b != 0);
        let sizes: Vec<_> = inputs.iter().map(|input| input.size).collect();
        let merges = join_order::choose(&sizes, &equalities.collect::<Vec<_>>());

        let mut pending: Vec<_> = conditions.iter().map(|&condition| (condition, read_by(condition))).collect();
        let mut sides: HashMap<_, (Inputs, _)> =
            inputs.into_iter().enumerate().map(|(at, it)| (at, (1 << at, it))).collect();
        let take = |sides: &mut HashMap<_, _>, first| sides.remove(&first).expect("each side is joined once");
        for merge in merges {
            let ((left_inputs, left), (right_inputs, right)) =
                (take(&mut sides, merge.left), take(&mut sides, merge.right));
            let inputs = left_inputs | right_inputs;
            let own: Vec<_> = pending.extract_if(.., |(_, read)| *read & !inputs == 0).map(|(it, _)| it).collect();
            let pair = self.pair([left, right], &own)?;
            let joined = Stream { size: merge.size, ..self.joined(pair, JoinType::Inner)? };
            let later = self.terms.fields(&Vec::from_iter(pending.iter().map(|(condition, _)| *condition)));
            let joined = self.extend(joined, Vec::new(), |field| wanted.contains(field) || later.contains(field))?;
            sides.insert(merge.left, (inputs, joined));
        }
        Ok(take(&mut sides, 0).1)
    }

    pub(super) fn join(&mut self, left: Stream, right: Stream, join: &Join, wanted: &Fields) -> Result<Stream> {
        let [keeps_left, keeps_right] = join.kind.keeps();
        let optional = [(keeps_left, &right), (keeps_right, &left)].into_iter().filter(|(is_optional, _)| *is_optional);
        let optional: Vec<_> =
            optional.flat_map(|(_, side)| &side.fields).copied().filter(|it| wanted.contains(it)).collect();
        let mut pair = self.pair([left, right], &join.conditions)?;
        if let Some(mark) = join.mark {
            let marked = self.joined(pair, JoinType::LeftMark)?;
            let matched = Typed::from_predicate(reference("mark"), false).expr;
            return self.extend(marked, vec![(mark, matched)], |field| wanted.contains(field));
        }
        if join.kind == JoinKind::Right && join.strictness != Strictness::All {
            pair = pair.flipped();
        }
        let joined = match (join.strictness, join.kind) {
            (Strictness::All, JoinKind::Inner) => self.joined(pair, JoinType::Inner)?,
            (Strictness::All, JoinKind::Left) => self.joined(pair, JoinType::Left)?,
            (Strictness::All, JoinKind::Right) => self.joined(pair, JoinType::Right)?,
            (Strictness::All, JoinKind::Full) => self.joined(pair, JoinType::Full)?,
            (Strictness::Semi, _) if optional.is_empty() => self.joined(pair, JoinType::LeftSemi)?,
            (Strictness::Semi, _) => self.first_matches(pair, JoinType::Inner, false)?,
            (Strictness::Any, JoinKind::Inner) => self.first_matches(pair, JoinType::Inner, true)?,
            (Strictness::Any, JoinKind::Left) if is_unique(&join.right, &pair.keys_of(1)) => {
                self.joined(pair, JoinType::Left)?
            }
            (Strictness::Any, _) => self.first_matches(pair, JoinType::Left, false)?,
            (Strictness::Asof, kind) => self.closest_matches(pair, kind)?,
            (Strictness::Anti, _) => {
                let default = |&field: &TermId| {
                    let data_type = self.terms.column(field).1;
                    Ok((field, Typed::constant(filler(data_type), data_type.clone())?.expr))
                };
                let defaults = optional.iter().map(default).collect::<Result<_>>()?;
                let unmatched = self.joined(pair, JoinType::LeftAnti)?;
                return self.extend(unmatched, defaults, |field| wanted.contains(field));
            }
        };
        self.with_defaults(joined, &optional, wanted)
    }

    /// Computes the keys that the equalities among `conditions` give.
    fn pair(&mut self, sides: [Stream; 2], conditions: &[TermId]) -> Result<Pair> {
        let mut pair = Pair { sides, keys: Vec::new(), nulls_are_equal: false, others: Vec::new() };
        let mut equalities = Vec::new();
        for &condition in conditions {
            match self.across(&pair, condition)? {
                Some(across) if matches!(&*across.name, "equals" | "isNotDistinctFrom") => {
                    equalities.push((condition, across))
                }
                _ => pair.others.push(condition),
            }
        }
        pair.nulls_are_equal = equalities.iter().any(|(_, across)| across.name != "equals");
        let mut values = Vec::new();
        for (condition, across) in equalities {
            if !across.is_exact || (pair.nulls_are_equal && across.name == "equals") {
                pair.others.push(condition);
            }
            values.push(across.values);
        }
        (pair.sides, pair.keys) = self.with_values(pair.sides, &values)?;
        Ok(pair)
    }

    /// Computes a field on each side for each two terms.
    fn with_values(
        &mut self,
        [left, right]: [Stream; 2],
        values: &[[TermId; 2]],
    ) -> Result<([Stream; 2], Vec<[TermId; 2]>)> {
        let (mut fields, mut added) = (values.to_vec(), [Vec::new(), Vec::new()]);
        for (field, side) in fields.iter_mut().flat_map(|both| both.iter_mut().zip(0..)) {
            if !self.terms.is_field(*field) {
                let value = self.terms.lower(*field)?;
                *field = self.terms.field("key", value.data_type);
                added[side].push((*field, value.expr));
            }
        }
        let [to_left, to_right] = added;
        Ok(([self.extend(left, to_left, |_| true)?, self.extend(right, to_right, |_| true)?], fields))
    }

    fn across(&mut self, pair: &Pair, condition: TermId) -> Result<Option<Across>> {
        let Some((name, &[a, b])) = self.terms.call(condition) else { return Ok(None) };
        let mirrored = match name {
            "equals" | "isNotDistinctFrom" => name,
            "less" => "greater",
            "greater" => "less",
            "lessOrEquals" => "greaterOrEquals",
            "greaterOrEquals" => "lessOrEquals",
            _ => return Ok(None),
        };
        let is_of = |term, side: usize| self.terms.reads_only(term, |field| pair.sides[side].fields.contains(field));
        let (name, values) = match (is_of(a, 0) && is_of(b, 1), is_of(b, 0) && is_of(a, 1)) {
            (true, _) => (name.to_owned(), [a, b]),
            (_, true) => (mirrored.to_owned(), [b, a]),
            _ => return Ok(None),
        };
        let own = [self.terms.type_of(values[0])?.plain(), self.terms.type_of(values[1])?.plain()];
        let types = own.clone().map(|data_type| data_type.non_nullable().clone());
        let are_integers = types.iter().all(DataType::is_integer);
        let common = match common_supertype(&types) {
            Ok(common) => common,
            // UInt64 beside a signed integer.
            Err(_) if are_integers => DataType::Decimal { precision: 38, scale: 0 },
            Err(_) => return Ok(None),
        };
        if types.contains(&DataType::Nothing) || self.terms.facts(condition).is_volatile {
            return Ok(None);
        }
        let cast = |side: usize| match types[side] == common {
            true => values[side],
            false => self.terms.cast(values[side], &common.clone().nullable_if(own[side].is_nullable())),
        };
        let hides_nulls = name == "equals" && common.contains(&DataType::is_nullable);
        let is_exact = (types[0] == types[1] || types.iter().all(DataType::is_number)) && !hides_nulls;
        Ok(Some(Across { name, values: [0, 1].map(cast), is_exact }))
    }

    /// The left side is the first of `pair`. The operator may hold either, and has their columns in its own order.
    fn joined(&mut self, mut pair: Pair, mut join_type: JoinType) -> Result<Stream> {
        let reads_arrays = self.terms.fields(&pair.others).into_iter().any(|field| self.has_arrays(field));
        if reads_arrays && pair.keys.is_empty() && join_type == JoinType::Inner {
            // A join would copy them for a whole batch of pairs before it tests any.
            let conditions = std::mem::take(&mut pair.others);
            let pairs = self.joined(pair, join_type)?;
            return self.filter(pairs, &conditions);
        }
        let [left, right] = [0, 1].map(|side| pair.sides[side].size);
        let size = match join_type {
            JoinType::Right => right,
            JoinType::Full => Size::exactly(left.rows + right.rows),
            _ => left,
        };
        // Either way, small sides give their rows in the order of the left one.
        let holds_left = match pair.keys.is_empty() {
            true => left.rows <= right.rows.max(SMALL_ROWS),
            false => right.rows > left.rows.max(SMALL_ROWS),
        };
        if !holds_left {
            (pair, join_type) = (pair.flipped(), join_type.swap());
        }
        let held = pair.sides[0].size;
        let is_partitioned = held.rows >= PARTITIONED_ROWS_MIN;
        let drops_unmatched = join_type.on_lr_is_preserved().1;
        // A large table that no condition has thinned out is likely to have every key.
        if drops_unmatched && !pair.nulls_are_equal && !(is_partitioned && held.rows >= held.unfiltered) {
            sift(&mut pair.sides, &pair.keys)?;
        }
        let is_cross = pair.keys.is_empty() && pair.others.is_empty() && join_type == JoinType::Inner;
        let mut weights = Vec::new();
        if !is_cross && matches!(join_type, JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full) {
            let [held, probing] = pair.sides;
            pair.sides = [self.weighed(held, &mut weights)?, self.weighed(probing, &mut weights)?];
        }
        let (tested, [held, probing]) = (self.terms.fields(&pair.others), pair.sides);
        let (held, of_held) = self.pack(held, |field| tested.contains(field))?;
        let (probing, of_probing) = self.pack(probing, |field| tested.contains(field))?;
        pair.sides = [held, probing];
        let (filter, on) = (self.join_filter(&pair, &weights, &[of_held, of_probing].concat())?, pair.on());
        let [held, probing] = pair.sides;
        let mut fields = match join_type {
            JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => held.fields,
            JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => probing.fields,
            _ => [held.fields, probing.fields].concat(),
        };
        if matches!(join_type, JoinType::LeftMark | JoinType::RightMark) {
            fields.push(self.terms.field("mark", DataType::Bool));
        }
        let operator: Operator = if !on.is_empty() {
            let mode = if is_partitioned { PartitionMode::Partitioned } else { PartitionMode::CollectLeft };
            let nulls =
                if pair.nulls_are_equal { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing };
            let join = HashJoinExecBuilder::new(held.operator, probing.operator, on, join_type);
            join.with_filter(filter)
                .with_partition_mode(mode)
                .with_null_equality(nulls)
                .build_exec()
                .map_err(from_datafusion)?
        } else if is_cross {
            cross_join(held.operator, probing.operator)
        } else {
            let join = NestedLoopJoinExec::try_new(held.operator, probing.operator, filter, &join_type, None);
            Arc::new(join.map_err(from_datafusion)?)
        };
        Ok(Stream { operator, fields, size })
    }

    fn join_filter(&mut self, pair: &Pair, weights: &[TermId], packed: &[Packed]) -> Result<Option<JoinFilter>> {
        if pair.others.is_empty() && weights.is_empty() {
            return Ok(None);
        }
        let condition = self.bounded_condition(&pair.others, weights)?.into_predicate()?;
        let condition = self.reading_packed(condition, packed)?;
        let read = self.terms.fields(&[&pair.others, weights].concat());
        let is_read = |field: &TermId| {
            packed.iter().any(|it| it.strings == *field) || read.contains(field) && !self.has_arrays(*field)
        };
        let [left, right] = [0, 1].map(|side| {
            let fields = pair.sides[side].fields.iter().enumerate();
            fields.filter(|(_, field)| is_read(field)).map(|(position, _)| position).collect::<Vec<_>>()
        });
        let columns = |side: usize, positions: &[usize]| pair.sides[side].operator.schema().project(positions);
        let columns = [columns(0, &left)?, columns(1, &right)?].map(|schema| schema.fields().to_vec()).concat();
        let schema = Arc::new(Schema::new(columns));
        let predicate = Compiler::new(schema.clone())?.compile(&condition)?;
        Ok(Some(JoinFilter::new(predicate, JoinFilter::build_column_indices(left, right), schema)))
    }

    /// Joins each left row to one match at most. `once_per_key` also keeps only one left row for each key.
    fn first_matches(&mut self, mut pair: Pair, join_type: JoinType, once_per_key: bool) -> Result<Stream> {
        let (left_keys, right_keys) = (pair.keys_of(0), pair.keys_of(1));
        let [mut left, mut right] = pair.sides;
        let mut unique = (once_per_key && !left_keys.is_empty()).then_some(left_keys);
        if pair.others.is_empty() {
            right = right.limited_by(&right_keys, 0, 1);
        } else if unique.is_none() {
            // Only the join can tell which rows match.
            let id = self.terms.field("row", DataType::UInt64);
            (left, unique) = (self.extend(left, vec![(id, kernel::row_ids().expr)], |_| true)?, Some(vec![id]));
        }
        pair.sides = [left, right];
        let joined = self.joined(pair, join_type)?;
        Ok(match unique {
            Some(fields) => joined.limited_by(&fields, 0, 1),
            None => joined,
        })
    }

    /// `ASOF JOIN`, by a merge of the sorted sides.
    fn closest_matches(&mut self, mut pair: Pair, kind: JoinKind) -> Result<Stream> {
        let (mut inequalities, mut on_left) = (Vec::new(), Vec::new());
        for condition in std::mem::take(&mut pair.others) {
            let is_on_left = self.terms.fields(&[condition]).iter().all(|field| pair.sides[0].fields.contains(field));
            match self.across(&pair, condition)? {
                _ if is_on_left => on_left.push(condition),
                Some(across) if across.name == "equals" => {}
                across => inequalities.push(across),
            }
        }
        let [Some(Across { name, values, .. })] = &inequalities[..] else {
            bail!(INVALID_JOIN_ON_EXPRESSION, "ASOF JOIN needs equalities and exactly one of <, <=, > and >=");
        };
        if pair.keys.is_empty()
            || pair.nulls_are_equal
            || pair.keys.iter().any(|key| self.terms.column(key[0]).1.non_nullable().is_float())
        {
            return Err(unsupported("ASOF JOIN without an equality, or with one of floats or by `<=>`,"));
        }
        let comparison = match name.as_str() {
            "less" => Comparison::Lt,
            "lessOrEquals" => Comparison::LtEq,
            "greater" => Comparison::Gt,
            _ => Comparison::GtEq,
        };
        let mut values = *values;
        if !on_left.is_empty() {
            // NULL is close to nothing.
            let (condition, null) = (self.terms.connect("and", on_left), self.terms.literal(Literal::Null));
            values[0] = self.terms.apply("if", [condition, values[0], null]);
        }
        let (sides, closest) = self.with_values(pair.sides, &[values])?;
        let mut side = 0..;
        pair.sides = sides.map(|stream| {
            let side = side.next().unwrap_or_default();
            let key = |both: &[TermId; 2], descending| SortKey {
                field: both[side],
                direction: Direction { descending, nulls_first: true },
            };
            let last = key(&closest[0], matches!(comparison, Comparison::Lt | Comparison::LtEq));
            stream.sorted(&pair.keys.iter().map(|both| key(both, false)).chain([last]).collect::<Vec<_>>(), None)
        });
        let (compared, [left, right]) = ([pair.keys_of(1), vec![closest[0][1]]].concat(), pair.sides);
        let (right, packed) = self.pack(right, |field| !compared.contains(field))?;
        pair.sides = [left, self.extend(right, Vec::new(), |field| packed.iter().all(|it| it.field != *field))?];
        let (on, [left, right]) = (pair.on(), pair.sides);
        let [own, other] = closest[0];
        let closest =
            AsOfMatchExpr::new(left.column(left.position(own)), comparison, right.column(right.position(other)));
        let operator =
            AsOfJoinExec::try_new(left.operator, right.operator, on, closest, None).map_err(from_datafusion)?;
        let mut joined =
            Stream { operator: Arc::new(operator), fields: [left.fields, right.fields].concat(), size: left.size };
        if kind != JoinKind::Left {
            let is_matched = joined.compiler()?.compile(&reference(&self.name(other)).is_not_null())?;
            joined.operator = Arc::new(FilterExec::try_new(is_matched, joined.operator).map_err(from_datafusion)?);
        }
        let arrays = packed.iter().map(|&it| Ok((it.field, self.unpacked(it)?))).collect::<Result<_>>()?;
        self.extend(joined, arrays, |field| packed.iter().all(|it| it.strings != *field))
    }
}

/// Whether no two rows of a plan are equal in all of `fields`, as those of a correlated aggregate are not.
fn is_unique(plan: &Plan, fields: &[TermId]) -> bool {
    match plan.steps.iter().rfind(|step| !matches!(step, Step::Compute(_) | Step::Filter(_))) {
        Some(Step::Aggregate(groups)) => {
            groups.sets.is_empty() && groups.keys.iter().all(|key| fields.contains(&key.field))
        }
        _ => false,
    }
}
