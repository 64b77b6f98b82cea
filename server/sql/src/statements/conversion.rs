//! Converts a query's column to a table's, and fails where a cast would store another value.

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, interleave};
use arrow::datatypes::SchemaRef;
use datafusion::logical_expr::ident;
use rafthouse_functions::{Context, Program, Typed, exact_cast};
use rafthouse_types::format::Rows;
use rafthouse_types::{Column, DataType, Result, arrow_schema};

use crate::parser::quote_identifier;

/// From a query's rows to an insert's, by position.
pub struct Conversions {
    each: Vec<Conversion>,
    schema: SchemaRef,
}

impl Conversions {
    pub fn new<'a>(from: impl IntoIterator<Item = &'a Column>, to: &[Column], context: &Context) -> Result<Self> {
        let each = from.into_iter().zip(to).map(|(from, to)| Conversion::new(&from.data_type, to, context));
        Ok(Self { each: each.collect::<Result<_>>()?, schema: arrow_schema(to) })
    }

    pub fn target_name(&self, at: usize) -> &str {
        &self.each[at].to.name
    }

    pub fn run(&self, batch: &RecordBatch) -> Result<Rows> {
        let converted = self.each.iter().zip(batch.columns()).map(|(conversion, array)| conversion.run(array));
        let (arrays, absent) = converted.collect::<Result<(Vec<_>, Vec<_>)>>()?;
        Ok(Rows { batch: RecordBatch::try_new(self.schema.clone(), arrays)?, absent })
    }
}

/// A NULL for a column that cannot hold one counts as no value.
pub struct Conversion {
    program: Program,
    to: Column,
}

impl Conversion {
    pub fn new(from: &DataType, to: &Column, context: &Context) -> Result<Self> {
        let from = match from.non_nullable() {
            _ if to.data_type.is_nullable() => from,
            // A column of nothing but NULLs has no value to convert.
            DataType::Nothing => &to.data_type,
            values => values,
        };
        let input = Column::new("value", from.clone());
        let typed = exact_cast(Typed::new(ident(&input.name), from.clone()), &to.data_type, context)?;
        Ok(Self { program: Program::compile(&typed, &[input])?, to: to.clone() })
    }

    pub fn run(&self, array: &ArrayRef) -> Result<(ArrayRef, Option<BooleanBuffer>)> {
        let Column { name, data_type } = &self.to;
        let convert = |array: ArrayRef| {
            let converted = self.program.run(vec![array.clone()], array.len());
            converted.map_err(|cause| cause.context(format_args!("Column {}", quote_identifier(name))))
        };
        let Some(nulls) = array.logical_nulls().filter(|_| !data_type.is_nullable()) else {
            return Ok((convert(array.clone())?, None));
        };
        let present = BooleanArray::from(nulls.into_inner());
        let default = data_type.default_value().to_array(data_type, 1)?;
        let values = match present.true_count() {
            0 => default.clone(),
            _ => convert(filter(array, &present)?)?,
        };
        let mut next = 0..;
        let picks = present.values().iter().map(|is_present| is_present.then(|| next.next()).flatten());
        let picks: Vec<_> = picks.map(|row| row.map_or((1, 0), |row| (0, row))).collect();
        Ok((interleave(&[&values, &default], &picks)?, Some(!present.values())))
    }
}
