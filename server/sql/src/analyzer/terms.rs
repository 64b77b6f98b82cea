//! Expressions with their names resolved: aliases expanded, columns as fields, functions by canonical name.
//!
//! Equal expressions get the same [`TermId`], which is how an expression is recognised as a `GROUP BY` key or as an
//! element of a table's key, however it was spelled. One [`Terms`] serves a whole statement, so a condition means the
//! same in whichever subquery it is moved to.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::sync::Arc;

use rafthouse_functions::{Context, Typed, is_deterministic};
use rafthouse_types::{DataType, Value};

use super::members::Members;
use super::plan::Direction;
use crate::parser::{Frame, Literal};

/// How much of a column's name its field's name repeats, for `EXPLAIN`.
const LABEL_LENGTH: usize = 40;

/// So many parts of a type count as one element of a query.
const PARTS_PER_ELEMENT: usize = 4;

/// Whether ClickHouse takes the function's result for a column when it chooses types, even if all its arguments are
/// constants. So it does that of any call with a lambda.
fn is_unfolded(function: &str) -> bool {
    matches!(function, "identity" | "ignore" | "space" | "concatWithSeparator" | "transform" | "extractGroups")
        || matches!(function, "arrayRotateLeft" | "arrayRotateRight")
        || ["leftPad", "rightPad", "hasSubsequence"].iter().any(|family| function.starts_with(family))
        || (function.starts_with("emptyArray") && function != "emptyArrayToSingle")
}

/// Later terms have greater ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TermId(usize);

impl TermId {
    pub const FIRST: TermId = TermId(0);
}

pub type Fields = BTreeSet<TermId>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub kind: Kind,
    pub arguments: Vec<TermId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A column of the plan, by a name that no other has.
    Field(String, DataType),
    /// A lambda's parameter, by a name that no lambda around it has.
    Parameter(String, DataType),
    Literal(Spelled),
    /// A value that analysis has computed, by its position.
    Constant(usize),
    /// The rows of a subquery after `IN`, by their position.
    Members(usize),
    Call(String),
    Cast(DataType),
    /// The arguments are the parameters and then the body.
    Lambda,
    Aggregate {
        name: String,
        parameters: Vec<TermId>,
    },
    /// The arguments are the function's, the keys of `PARTITION BY` and those of `ORDER BY`.
    Window(Box<Over>),
    /// What sorts as ClickHouse sorts a value with floats in it.
    Rank {
        nan_is_high: bool,
    },
    /// An Int64 or a Float64 that differs between rows as the number does.
    Measure,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Over {
    pub name: String,
    pub parameters: Vec<TermId>,
    pub partition_keys: usize,
    pub directions: Vec<Direction>,
    pub frame: Option<Frame<Value>>,
}

/// A literal that equals only one with the same spelling: `0.` is not `-0.`, and `nan` is `nan`.
#[derive(Debug, Clone)]
pub struct Spelled(pub Literal);

impl PartialEq for Spelled {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Literal::Float(left), Literal::Float(right)) => left.to_bits() == right.to_bits(),
            (left, right) => left == right,
        }
    }
}

impl Eq for Spelled {}

impl Hash for Spelled {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Literal::Null | Literal::Bool(_) => {}
            Literal::UInt(number) => number.hash(state),
            Literal::Int(number) => number.hash(state),
            Literal::Float(number) => number.to_bits().hash(state),
            Literal::String(bytes) => bytes.hash(state),
        }
    }
}

/// What is known of a term and all that is below it.
#[derive(Default)]
pub struct Facts {
    pub oldest_field: Option<TermId>,
    pub aggregate: Option<TermId>,
    pub window: Option<TermId>,
    /// Whether two evaluations on one row may differ.
    pub is_volatile: bool,
    /// Whether it has a constant that is a column to ClickHouse: that of a subquery in `FROM`, or a call left unfolded.
    pub has_constant_column: bool,
    /// The parameters of lambdas around it that it reads.
    pub parameters: Vec<TermId>,
    /// Its elements, with each repeat counted.
    pub size: usize,
    pub height: usize,
}

pub struct Terms {
    pub context: Context,
    entries: Vec<(Arc<Term>, Facts)>,
    ids: HashMap<Arc<Term>, TermId>,
    pub(super) constants: Vec<Typed>,
    pub(super) members: Vec<Arc<Members>>,
}

impl Terms {
    pub fn new(context: &Context) -> Self {
        let (constants, members) = (Vec::new(), Vec::new());
        Terms { context: context.clone(), entries: Vec::new(), ids: HashMap::new(), constants, members }
    }

    pub fn next_id(&self) -> TermId {
        TermId(self.entries.len())
    }

    pub fn add(&mut self, kind: Kind, arguments: Vec<TermId>) -> TermId {
        let term = Term { kind, arguments };
        if let Some(&id) = self.ids.get(&term) {
            return id;
        }
        let (id, term) = (self.next_id(), Arc::new(term));
        self.ids.insert(Arc::clone(&term), id);
        self.entries.push((Arc::clone(&term), self.deduce(id, &term)));
        // `now()` is a constant, and `rand()` is not.
        if matches!(&term.kind, Kind::Call(name) if !is_deterministic(name)) {
            self.entries[id.0].1.is_volatile |= match self.lower(id) {
                Ok(typed) => typed.expr.is_volatile(),
                // Other queries may have given memory back by the next try.
                Err(error) => error.code == rafthouse_types::Code::MEMORY_LIMIT_EXCEEDED,
            };
        }
        id
    }

    fn deduce(&self, id: TermId, term: &Term) -> Facts {
        let mut facts = Facts { size: 1, height: 1, ..Facts::default() };
        for below in term.arguments.iter().map(|&argument| self.facts(argument)) {
            facts.oldest_field = facts.oldest_field.into_iter().chain(below.oldest_field).min();
            facts.aggregate = facts.aggregate.or(below.aggregate);
            facts.window = facts.window.or(below.window);
            facts.is_volatile |= below.is_volatile;
            facts.has_constant_column |= below.has_constant_column;
            facts.parameters.extend(&below.parameters);
            facts.size = facts.size.saturating_add(below.size);
            facts.height = facts.height.max(below.height + 1);
        }
        facts.parameters.sort_unstable();
        facts.parameters.dedup();
        match (&term.kind, term.arguments.split_last()) {
            (Kind::Field(..), _) => facts.oldest_field = Some(id),
            (Kind::Parameter(..), _) => facts.parameters.push(id),
            (Kind::Lambda, Some((_, own))) => {
                facts.parameters.retain(|parameter| !own.contains(parameter));
                facts.has_constant_column = true;
            }
            (Kind::Aggregate { .. }, _) => facts.aggregate = Some(id),
            (Kind::Window(_), _) => facts.window = Some(id),
            (Kind::Call(name), _) if is_unfolded(name) => facts.has_constant_column = true,
            (Kind::Call(name), _) if matches!(&**name, "coalesce" | "ifNull" | "caseWithExpression") => {
                facts.has_constant_column |= facts.oldest_field.is_some();
            }
            (Kind::Literal(literal), _) => facts.size = literal.0.elements(),
            (Kind::Constant(index), _) => facts.size = self.constants[*index].constant.as_ref().map_or(1, elements),
            _ => {}
        }
        // A type can double with each subquery or lambda, as in `(x, x) AS x`, so a mention costs what the type does.
        let data_type = match &term.kind {
            Kind::Field(_, data_type) | Kind::Parameter(_, data_type) => data_type,
            Kind::Constant(index) => &self.constants[*index].data_type,
            _ => return facts,
        };
        let (parts, height) = extent(data_type);
        Facts { size: facts.size + parts / PARTS_PER_ELEMENT, height, ..facts }
    }

    pub fn facts(&self, id: TermId) -> &Facts {
        &self.entries[id.0].1
    }

    /// A field that equals no other.
    pub fn field(&mut self, label: &str, data_type: DataType) -> TermId {
        let label = &label[..label.floor_char_boundary(LABEL_LENGTH)];
        self.add(Kind::Field(format!("{label}#{}", self.entries.len()), data_type), Vec::new())
    }

    pub fn literal(&mut self, literal: Literal) -> TermId {
        self.add(Kind::Literal(Spelled(literal)), Vec::new())
    }

    pub fn constant(&mut self, value: Typed) -> TermId {
        self.constants.push(value);
        self.add(Kind::Constant(self.constants.len() - 1), Vec::new())
    }

    /// Notes that a subquery's output is read as a column.
    pub fn mark_column(&mut self, output: TermId) {
        self.entries[output.0].1.has_constant_column |= matches!(self[output].kind, Kind::Constant(_));
    }

    pub fn apply(&mut self, function: &str, arguments: impl Into<Vec<TermId>>) -> TermId {
        self.add(Kind::Call(function.to_owned()), arguments.into())
    }

    pub fn cast(&mut self, term: TermId, data_type: &DataType) -> TermId {
        match &self[term].kind {
            Kind::Field(_, own) if own == data_type => term,
            _ => self.add(Kind::Cast(data_type.clone()), vec![term]),
        }
    }

    pub fn is_field(&self, id: TermId) -> bool {
        matches!(self[id].kind, Kind::Field(..))
    }

    /// The name in the plan and the type of a field.
    pub fn column(&self, field: TermId) -> (&str, &DataType) {
        match &self[field].kind {
            Kind::Field(name, data_type) | Kind::Parameter(name, data_type) => (name, data_type),
            other => unreachable!("{other:?} is not a field"),
        }
    }

    /// The start of the name of the column that a field was made for.
    pub fn label(&self, field: TermId) -> &str {
        self.column(field).0.rsplit_once('#').unwrap_or_default().0
    }

    pub fn reads_column(&self, id: TermId) -> bool {
        self.facts(id).oldest_field.is_some()
    }

    /// The name and arguments of a call of an ordinary function.
    pub fn call(&self, id: TermId) -> Option<(&str, &[TermId])> {
        match &self[id].kind {
            Kind::Call(name) => Some((name, &self[id].arguments)),
            _ => None,
        }
    }

    /// The elements of a tuple, or else the term itself.
    pub fn elements(&self, id: TermId) -> Vec<TermId> {
        match self.call(id) {
            Some(("tuple", elements)) => elements.to_vec(),
            _ => vec![id],
        }
    }

    /// The members of the right side of an `IN`.
    pub fn listed(&self, id: TermId) -> Vec<TermId> {
        match self.call(id) {
            Some(("array", members)) => members.to_vec(),
            _ => self.elements(id),
        }
    }

    /// The operands of a run of `and` or of `or`, however it is bracketed, each once.
    pub fn operands(&self, connective: &str, id: TermId) -> Vec<TermId> {
        self.find(&[id], |id| self.call(id).is_none_or(|(name, _)| name != connective))
    }

    /// One or more operands, joined by `and` or by `or`.
    pub fn connect(&mut self, connective: &str, operands: Vec<TermId>) -> TermId {
        if let [only] = operands[..] { only } else { self.apply(connective, operands) }
    }

    /// The largest parts of `roots` that `wanted` accepts, in order, each once.
    pub fn find(&self, roots: &[TermId], wanted: impl Fn(TermId) -> bool) -> Vec<TermId> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut pending: Vec<TermId> = roots.iter().rev().copied().collect();
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            if wanted(id) {
                found.push(id);
            } else {
                pending.extend(self[id].arguments.iter().rev());
            }
        }
        found
    }

    pub fn fields(&self, roots: &[TermId]) -> Vec<TermId> {
        self.find(roots, |id| self.is_field(id))
    }

    /// Whether the term reads a field, and none but those that `available` accepts.
    pub fn reads_only(&self, id: TermId, available: impl Fn(&TermId) -> bool) -> bool {
        self.reads_column(id) && self.fields(&[id]).iter().all(available)
    }

    /// The term with each key of `replacements` replaced. The map also remembers the parts done so far.
    pub fn substitute(&mut self, id: TermId, replacements: &mut HashMap<TermId, TermId>) -> TermId {
        if let Some(&replaced) = replacements.get(&id) {
            return replaced;
        }
        let arguments = self[id].arguments.clone();
        let arguments = arguments.into_iter().map(|argument| self.substitute(argument, replacements)).collect();
        let replaced = self.with_arguments(id, arguments);
        replacements.insert(id, replaced);
        replaced
    }

    pub fn with_arguments(&mut self, id: TermId, arguments: Vec<TermId>) -> TermId {
        if arguments == self[id].arguments { id } else { self.add(self[id].kind.clone(), arguments) }
    }
}

/// What a mention of a computed constant costs: a string or a list is copied, but not parsed or resolved again.
fn elements(value: &Value) -> usize {
    crate::parser::text_elements(rafthouse_functions::value_size(value, 1))
}

/// How many types a type is made of, itself included, and in how many levels.
fn extent(data_type: &DataType) -> (usize, usize) {
    let inner: Vec<&DataType> = match data_type.non_nullable() {
        DataType::Array(item) => vec![item],
        DataType::Map(key, value) => vec![key, value],
        DataType::Tuple(elements) | DataType::Nested(elements) => elements.iter().map(|it| &it.data_type).collect(),
        _ => Vec::new(),
    };
    inner.into_iter().map(extent).fold((1, 1), |(parts, height), own| (parts + own.0, height.max(own.1 + 1)))
}

impl Index<TermId> for Terms {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.entries[id.0].0
    }
}
