//! The functions that follow from sums: of ones, of the values and of their squares.

use arrow::{array::ArrayRef, buffer::NullBuffer};
use datafusion_expr::EmitTo;
use rafthouse_types::{DataType, Result};

use super::{
    Call, Family, Plan,
    states::{Rows, States},
};
use crate::{
    number::{self, Number, integer},
    parameter::{ANY, NUMBER, NUMBER_OR_DATE, Parameter},
};

pub fn register(family: &mut Family) {
    let summary = "The number of rows, or of those where `x` is not NULL";
    family.define("count", &[ANY.optional()], summary, count).any_case().sees_nulls();
    let summand = Parameter::new("number", "a number", |t| t.is_number() || matches!(t, DataType::Interval(_)));
    family.define("sum", &[summand], "A UInt64, Int64 or Float64; integers wrap around", sum).any_case();
    family.define("avg", &[NUMBER_OR_DATE], "The mean: a Float64, or the nearest date or time", avg).any_case();
    family
        .define("varPop", &[NUMBER], "The variance", |call| spread(call, 0.0, |variance| variance))
        .sql_aliases(&["VAR_POP"]);
    family
        .define("varSamp", &[NUMBER], "The variance, estimated from a sample", |call| {
            spread(call, 1.0, |variance| variance)
        })
        .sql_aliases(&["VAR_SAMP"]);
    family
        .define("stddevPop", &[NUMBER], "The square root of `varPop`", |call| spread(call, 0.0, f64::sqrt))
        .sql_aliases(&["STDDEV_POP", "STD"]);
    family
        .define("stddevSamp", &[NUMBER], "The square root of `varSamp`", |call| spread(call, 1.0, f64::sqrt))
        .sql_aliases(&["STDDEV_SAMP", "STDDEV"]);
}

fn count(_: &Call) -> Result<Plan> {
    Sums::<u64>::plan(DataType::UInt64, &[Term::One], first_sum)
}

fn sum(call: &Call) -> Result<Plan> {
    let terms: &[_] = if call.nullable { &[Term::Value, Term::One] } else { &[Term::Value] };
    match &call.types[0] {
        float if float.is_float() => Sums::<f64>::plan(DataType::Float64, terms, first_sum),
        interval @ DataType::Interval(_) => Sums::<u64>::plan(interval.clone(), terms, first_sum),
        // Signed numbers add up as their two's complements do.
        whole => Sums::<u64>::plan(integer(whole.is_signed_integer(), 8), terms, first_sum),
    }
}

fn first_sum<T: Number>(mut sums: Vec<Vec<T>>) -> ArrayRef {
    number::array::<T>(sums.swap_remove(0))
}

fn avg(call: &Call) -> Result<Plan> {
    fn plan<T: Number>(result: DataType, mean: fn(T, T) -> f64) -> Result<Plan> {
        Sums::<T>::plan(result, &[Term::Value, Term::One], move |sums| {
            number::array::<f64>(
                sums[0].iter().zip(&sums[1]).map(|(&sum, &count)| mean(sum, count)).collect::<Vec<_>>(),
            )
        })
    }
    match &call.types[0] {
        float if float.is_float() => plan(DataType::Float64, |sum: f64, count| sum / count),
        signed if signed.is_signed_integer() => {
            plan(DataType::Float64, |sum: u64, count| sum as i64 as f64 / count as f64)
        }
        unsigned if unsigned.is_integer() => plan(DataType::Float64, |sum: u64, count| sum as f64 / count as f64),
        date => plan(date.clone(), |sum: u64, count| (sum as f64 / count.max(1) as f64).round()),
    }
}

/// `lost` is the degrees of freedom that the mean takes.
fn spread(call: &Call, lost: f64, from_variance: fn(f64) -> f64) -> Result<Plan> {
    let result = if call.types[0] == DataType::Float32 { DataType::Float32 } else { DataType::Float64 };
    Sums::<f64>::plan(result, &[Term::Value, Term::Square, Term::One], move |sums| {
        let spread = |group: usize| {
            let (sum, squares, count) = (sums[0][group], sums[1][group], sums[2][group]);
            let variance = if count > lost { (squares - sum * sum / count) / (count - lost) } else { f64::NAN };
            // Rounding can take it below zero.
            from_variance(if variance < 0.0 { 0.0 } else { variance })
        };
        number::array::<f64>((0..sums[0].len()).map(spread).collect::<Vec<_>>())
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Term {
    One,
    Value,
    Square,
}

struct Sums<T> {
    terms: &'static [Term],
    /// For each term, for each group.
    sums: Vec<Vec<T>>,
    result: DataType,
    /// Gives numbers of any type, which are then converted to the result's.
    finish: Box<dyn Fn(Vec<Vec<T>>) -> ArrayRef + Send + Sync>,
}

impl<T: Number> Sums<T> {
    fn plan(
        result: DataType,
        terms: &'static [Term],
        finish: impl Fn(Vec<Vec<T>>) -> ArrayRef + Copy + Send + Sync + 'static,
    ) -> Result<Plan> {
        Plan::new(result.clone(), move || Self {
            terms,
            sums: vec![Vec::new(); terms.len()],
            result: result.clone(),
            finish: Box::new(finish),
        })
    }

    fn take(&mut self, groups: EmitTo) -> Vec<Vec<T>> {
        self.sums.iter_mut().map(|sums| groups.take_needed(sums)).collect()
    }
}

fn add_values<T: Number>(sums: &mut [T], values: &[T], rows: Rows) {
    match (rows.groups, rows.selected) {
        // In a register, where the compiler can vectorize it.
        (None, None) => sums[0] = values.iter().fold(sums[0], |sum, &value| sum.add_wrapping(value)),
        _ => rows.for_each(|row, group| sums[group] = sums[group].add_wrapping(values[row])),
    }
}

fn add_ones<T: Number>(counts: &mut [T], rows: Rows) {
    if rows.groups.is_some() {
        return rows.for_each(|_, group| counts[group] = counts[group].add_wrapping(T::ONE));
    }
    let count = rows.selected.map_or(rows.batch_size, |selected| selected.count_set_bits());
    counts[0] = counts[0].add_wrapping(T::from_unsigned(count as u64));
}

impl<T: Number> States for Sums<T> {
    fn resize(&mut self, groups: usize) {
        self.sums.iter_mut().for_each(|sums| sums.resize(groups, T::ZERO));
    }

    fn add(&mut self, args: &[ArrayRef], rows: Rows) {
        for (term, sums) in self.terms.iter().zip(&mut self.sums) {
            match term {
                Term::One => add_ones(sums, rows),
                Term::Value => add_values(sums, &number::values(&args[0]), rows),
                Term::Square => {
                    let squares: Vec<_> = number::values::<T>(&args[0]).iter().map(|x| x.mul_wrapping(*x)).collect();
                    add_values(sums, &squares, rows);
                }
            }
        }
    }

    fn merge(&mut self, partials: &[ArrayRef], rows: Rows) {
        self.sums.iter_mut().zip(partials).for_each(|(sums, other)| add_values(sums, &number::values(other), rows));
    }

    fn partial(&mut self, groups: EmitTo) -> Vec<ArrayRef> {
        self.take(groups).into_iter().map(number::array::<T>).collect()
    }

    fn finish(&mut self, groups: EmitTo) -> ArrayRef {
        let sums = self.take(groups);
        let counts = self.terms.iter().position(|term| *term == Term::One).map(|index| &sums[index]);
        let nulls = counts.map(|counts| counts.iter().map(|count| !count.is_zero()).collect::<NullBuffer>());
        number::convert_with_nulls(&(self.finish)(sums), &self.result.to_arrow(), nulls)
    }

    fn heap_bytes(&self) -> usize {
        self.sums.iter().map(|sums| sums.capacity() * size_of::<T>()).sum()
    }
}
