//! Compiles what a table keeps as text: the revisions of its definition, and its mutations.

mod actions;
mod inputs;
mod retype;
mod ttl;

use std::sync::Arc;

use rafthouse_functions::{Context, Program, Typed, cast};
use rafthouse_mergetree::{Action, Cancelled, Compiler, Conversion, Descent, Formula, Mutation, Schema};
use rafthouse_replication::Order;
use rafthouse_types::{Column, DataType, Result};

pub use self::actions::prepare_mutation;
pub use self::retype::relabels;
pub use self::ttl::compile_ttl;
use super::{OWN_SETTINGS, merge_tree};
use crate::analyzer::{Analyzed, RowAnalyzer};
use crate::catalog::{Defaults, Switch, TableId, parse_definition};
use crate::parser::{CreateTable, DefaultKind, Expr, Setting};

/// A definition as text, with what compiles it.
pub struct Defined {
    text: String,
    compiler: Arc<SqlCompiler>,
}

/// An ALTER, for the table's engine to carry out.
pub struct Change<'a> {
    pub before: Defined,
    pub after: Defined,
    /// For each stored column.
    pub descents: Vec<Descent>,
    /// As `system.mutations` shows them.
    pub commands: Vec<String>,
    /// For a replicated table.
    pub order: Order,
    pub cancelled: Cancelled<'a>,
    /// Waits for the catalog's turn.
    pub begin_switch: &'a dyn Fn() -> Result<Switch<'a>>,
}

impl Defined {
    pub fn new(origin: &TableId, create: &CreateTable, context: &Context) -> Self {
        let compiler = Arc::new(SqlCompiler { origin: origin.clone(), context: context.clone() });
        Self { text: create.to_string(), compiler }
    }

    pub fn attach(&self, schema: Schema) -> Schema {
        schema.defined_by(self.text.clone(), self.compiler.clone())
    }

    /// A schema of nothing but columns.
    pub fn keyless(&self, columns: &[Column]) -> Result<Schema> {
        Ok(self.attach(Schema::new(columns.to_vec(), Vec::new(), Vec::new(), 0, Default::default())?))
    }

    pub fn actions(&self, mutation: &Mutation) -> Result<Vec<Action>> {
        self.compiler.actions(&self.text, mutation)
    }
}

struct SqlCompiler {
    origin: TableId,
    context: Context,
}

impl SqlCompiler {
    fn parse(&self, definition: &str) -> Result<(CreateTable, Defaults)> {
        let create = parse_definition(definition)?;
        Defaults::analyze(&create.columns, &self.context).map(|defaults| (create, defaults))
    }
}

impl Compiler for SqlCompiler {
    fn schema(&self, definition: &str) -> Result<Schema> {
        let (create, defaults) = self.parse(definition)?;
        Ok(merge_tree::Blueprint::new(&self.origin, &create, defaults.stored_columns(), &self.context)?.schema)
    }

    fn defaults(&self, definition: &str) -> Result<Vec<Option<Formula>>> {
        let (create, defaults) = self.parse(definition)?;
        let columns = defaults.stored_columns();
        let mut formulas = Formulas::new(&columns, &defaults, &self.context)?;
        let default = |(column, declared): (&Column, usize)| {
            create.columns[declared].expression().map(|expr| formulas.value(expr, &column.data_type)).transpose()
        };
        columns.iter().zip(defaults.stored()).map(default).collect()
    }

    fn actions(&self, definition: &str, mutation: &Mutation) -> Result<Vec<Action>> {
        let (create, defaults) = self.parse(definition)?;
        actions::restore(&create, &defaults, mutation, &self.context)
    }

    fn conversion(&self, from: &DataType, to: &Column) -> Result<Conversion> {
        let planned = retype::conversion(from, to, &self.context);
        planned.map_err(|cause| cause.context(format_args!("Cannot convert column {} to {}", to.name, to.data_type)))
    }

    fn adapt(&self, shared: &str, own: &str, is_author: bool) -> Result<String> {
        let (mut shared, own) = (parse_definition(shared)?, parse_definition(own)?);
        let is_own = |setting: &Setting| OWN_SETTINGS.contains(&setting.name.as_str());
        if !is_author {
            shared.settings.retain(|setting| !is_own(setting));
            shared.settings.extend(own.settings.into_iter().filter(is_own));
        }
        Ok(CreateTable { name: own.name, engine: own.engine, ..shared }.to_string())
    }
}

/// Compiles expressions over a table's rows.
pub(super) struct Formulas<'a> {
    pub analyzer: RowAnalyzer<'a>,
    columns: &'a [Column],
    context: &'a Context,
}

impl<'a> Formulas<'a> {
    pub fn new(columns: &'a [Column], defaults: &Defaults, context: &'a Context) -> Result<Self> {
        let analyzer = RowAnalyzer::new(columns, defaults.of_kind(DefaultKind::Alias), None, context)?;
        Ok(Self { analyzer, columns, context })
    }

    fn value(&mut self, expr: &Expr, data_type: &DataType) -> Result<Formula> {
        let Analyzed { typed, columns } = self.analyzer.analyze(expr)?;
        self.compile(expr, &cast(typed, data_type, self.context)?, columns)
    }

    pub fn compile(&self, expr: &Expr, typed: &Typed, reads: Vec<usize>) -> Result<Formula> {
        let program = Program::compile(typed, &Vec::from_iter(reads.iter().map(|&read| self.columns[read].clone())))?;
        Ok(Formula { text: expr.to_string(), reads, evaluate: Arc::new(move |arrays, rows| program.run(arrays, rows)) })
    }
}
