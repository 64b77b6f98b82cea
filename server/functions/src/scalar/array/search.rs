//! Looking for one value among an array's items or a map's keys.

use arrow::array::ArrayRef;
use datafusion_expr::col;
use rafthouse_types::{DataType, Result};

use super::{ARRAY, ARRAY_OR_MAP, Family, unless_null};
use crate::{
    Typed,
    call::Call,
    compare::Comparator,
    input::{Arg, Input},
    lists::{Lists, item_type, pick_one},
    parameter::ANY,
    scalar::constants::adapt_constant,
    supertype::type_of_values,
};

/// What a search gives.
pub enum Found {
    Whether,
    Position,
    Count,
    /// The value of a map's key, or the default of the type `missing`.
    Value {
        missing: DataType,
        result: DataType,
    },
}

pub fn register(family: &mut Family) {
    let summary = "Whether `x` is an item, or a map's key. NULL matches NULL";
    family.add("has", &[ARRAY_OR_MAP, ANY], summary, |call| search(call, Found::Whether)).sees_nulls().sees_wrappers();
    let summary = "The position of the first item equal to `x`, or 0";
    family.add("indexOf", &[ARRAY, ANY], summary, |call| search(call, Found::Position)).sees_nulls().sees_wrappers();
    family
        .add("countEqual", &[ARRAY, ANY], "How many items equal `x`", |call| search(call, Found::Count))
        .sees_nulls()
        .sees_wrappers();
}

/// Searches the first argument for the second.
pub fn search(call: Call, found: Found) -> Result<Typed> {
    unless_null(call, |mut call| {
        let searcher = Searcher::new(&mut call)?;
        let result = match &found {
            Found::Whether => DataType::UInt8,
            Found::Position | Found::Count => DataType::UInt64,
            Found::Value { result, .. } => result.clone(),
        };
        call.seeing_nulls().returns(result, move |input| searcher.run(input, &found))
    })
}

struct Searcher {
    comparator: Comparator,
    is_map: bool,
}

impl Searcher {
    fn new(call: &mut Call) -> Result<Self> {
        let (item, is_map) = match call.type_of(0) {
            DataType::Map(key, _) => (key.plain(), true),
            array => (item_type(array).plain(), false),
        };
        call.args[1].data_type = call.args[1].data_type.plain();
        let mut pair = Call::new(call.name, vec![Typed::new(col("item"), item), call.args.remove(1)], call.context);
        // Here ClickHouse wants a common type, whatever a constant's value.
        let is_nullable_integer =
            |arg: &Typed| arg.data_type.is_nullable() && arg.data_type.non_nullable().is_integer();
        let is_wide = |arg: &Typed| arg.data_type.contains(&|part| *part == DataType::UInt64);
        if pair.constant(1).is_some_and(|value| !value.is_null())
            && pair.args.iter().any(is_wide)
            && (pair.type_of(0).is_composite() || pair.args.iter().all(is_nullable_integer))
        {
            let common = type_of_values(&pair.args)?;
            pair.cast_argument(1, common.non_nullable().clone())?;
        }
        adapt_constant(&mut pair, 1, 0)?;
        let comparator = Comparator::new(&pair, 0, 1)?;
        if pair.type_of(0).is_composite() {
            crate::common_supertype(&[pair.type_of(0).clone(), pair.type_of(1).clone()])?;
        }
        call.args.push(pair.args.remove(1));
        Ok(Self { comparator, is_map })
    }

    fn run(&self, input: &Input, found: &Found) -> Result<ArrayRef> {
        let whole = Lists::of(input.arg(0));
        let lists = if self.is_map { whole.entries(0) } else { whole.clone() };
        let (mut firsts, mut counts) = (vec![None; input.rows], vec![0u64; input.rows]);
        self.for_each_match(&lists, input, |row, item| {
            firsts[row].get_or_insert(item);
            counts[row] += 1;
        })?;
        Ok(match found {
            Found::Whether => input.map_rows(|row| u8::from(counts[row] > 0)),
            Found::Count => input.map_rows(|row| counts[row]),
            Found::Position => {
                input.map_rows(|row| firsts[row].map_or(0, |item| item - lists.at(row).start + 1) as u64)
            }
            Found::Value { missing, result } => {
                let values = pick_one(&whole.entries(1).items, missing, firsts.into_iter())?;
                if result.is_nullable() { input.with_nulls(values)? } else { values }
            }
        })
    }

    /// Visits each row's matches in their order.
    fn for_each_match(&self, lists: &Lists, input: &Input, mut visit: impl FnMut(usize, usize)) -> Result<()> {
        let needle = input.arg(1);
        if lists.is_shared() && input.rows != 1 {
            // One item at a time, so that a long constant is never copied for every row.
            for item in lists.at(0) {
                let matches = self.comparator.same(&Arg(lists.items.slice(item, 1)), needle, input.rows);
                matches.set_indices().for_each(|row| visit(row, item));
            }
            return Ok(());
        }
        let matches = self.comparator.same(&Arg(lists.items.clone()), &lists.spread(needle)?, lists.items.len());
        let mut row = 0;
        for item in matches.set_indices() {
            while lists.offsets[row + 1] as usize <= item {
                row += 1;
            }
            visit(row, item);
        }
        Ok(())
    }
}
