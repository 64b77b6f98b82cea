//! Turns resolved terms into typed DataFusion expressions. What each function means is up to `rafthouse-functions`.

use datafusion::common::Column as FieldName;
use datafusion::logical_expr::Expr as PlanExpr;
use rafthouse_functions::{
    Lambda, Typed, cast, in_list, resolve_aggregate, resolve_higher_order, resolve_scalar, resolve_window, value_bytes,
};
use rafthouse_types::{Column, DataType, Result, Value, bail, error};

use super::kernel;
use super::terms::{Kind, Over, Term, TermId, Terms};
use crate::parser::Literal;

/// The most bytes of constants that a statement may hold. Their items may be too small for its account to see.
const MAX_CONSTANT_BYTES: usize = 1 << 30;

/// The name of a value whose step has not been laid out yet. No field or parameter has it.
const PENDING: &str = "pending";

/// Whether the function is a form of `IN`, and then whether it is negated. Every `IN` is `GLOBAL`.
pub(super) fn membership(name: &str) -> Option<bool> {
    match name {
        "in" | "globalIn" => Some(false),
        "notIn" | "globalNotIn" => Some(true),
        _ => None,
    }
}

/// Whether a constant passes as a condition. `None` for anything that is not a constant number or NULL.
pub fn truth(typed: &Typed) -> Option<bool> {
    match typed.constant.as_ref()? {
        Value::Null => Some(false),
        value => Some(value.as_f64()? != 0.0),
    }
}

/// A reference to a field of a plan. The name is taken as it is, never parsed.
pub fn reference(name: &str) -> PlanExpr {
    PlanExpr::Column(FieldName::new_unqualified(name))
}

impl Terms {
    pub fn lower(&self, id: TermId) -> Result<Typed> {
        self.lower_given(id, &[])
    }

    pub fn lower_all(&self, ids: &[TermId]) -> Result<Vec<Typed>> {
        let mut held = 0;
        ids.iter().map(|&id| self.lower_counted(id, &[], &mut held)).collect()
    }

    pub fn type_of(&self, id: TermId) -> Result<DataType> {
        Ok(self.lower(id)?.data_type)
    }

    /// The term's value, if it is the same for every row.
    pub fn value_of(&self, id: TermId) -> Option<Typed> {
        (!self.reads_column(id)).then(|| self.lower(id).ok())?.filter(|typed| typed.constant.is_some())
    }

    /// Lowers a term in which some parts have the `given` values.
    pub fn lower_given(&self, id: TermId, given: &[(TermId, Typed)]) -> Result<Typed> {
        self.lower_counted(id, given, &mut 0)
    }

    /// The same, adding the bytes of the result's constants to `held`.
    pub(super) fn lower_counted(&self, id: TermId, given: &[(TermId, Typed)], held: &mut usize) -> Result<Typed> {
        check_constants(*held)?;
        if let Some((_, value)) = given.iter().find(|(part, _)| *part == id) {
            return Ok(value.clone());
        }
        // Apart from the rest, so that only this small frame is on the stack once a level.
        let (mut lowered, before) = (Vec::new(), *held);
        for operand in self.inputs(id) {
            lowered.push(self.lower_counted(operand, given, held));
        }
        check_constants(*held)?;
        let typed = self.combine(id, lowered)?;
        if let Some(value) = &typed.constant {
            *held = before + value_bytes(value);
        }
        Ok(typed)
    }

    /// The position of the one branch that is left of a choice whose others are in error. It names the column.
    pub(super) fn sole_branch(&self, id: TermId) -> Option<usize> {
        let (name @ ("if" | "multiIf"), terms) = self.call(id)? else { return None };
        self.lower(*terms.first()?).ok()?.constant?;
        let mut held = 0;
        let arguments: Vec<_> = terms.iter().map(|&term| self.lower_counted(term, &[], &mut held)).collect();
        if let [only] = reachable_branches(name, &arguments)?[..] { Some(only) } else { None }
    }

    /// The terms whose values make this one's: the list of an `IN` is spread out, and a lambda is its body.
    fn inputs(&self, id: TermId) -> Vec<TermId> {
        let Term { kind, arguments } = &self[id];
        match (kind, &arguments[..]) {
            (Kind::Call(name), &[subject, list]) if membership(name).is_some() => match self[list].kind {
                Kind::Members(_) => vec![subject],
                _ => [vec![subject], self.listed(list)].concat(),
            },
            (Kind::Lambda, &[.., body]) => vec![body],
            _ => arguments.clone(),
        }
    }

    fn combine(&self, id: TermId, mut inputs: Vec<Result<Typed>>) -> Result<Typed> {
        match &self[id].kind {
            Kind::Field(name, data_type) | Kind::Parameter(name, data_type) => {
                Ok(Typed::new(reference(name), data_type.clone()))
            }
            Kind::Literal(literal) => lower_literal(&literal.0),
            Kind::Constant(index) => Ok(self.constants[*index].clone()),
            Kind::Call(name) => self.lower_call(name, &self[id].arguments, inputs),
            Kind::Cast(data_type) => cast(inputs.remove(0)?, data_type, &self.context),
            Kind::Lambda => inputs.remove(0),
            Kind::Rank { nan_is_high } => Ok(kernel::rank(inputs.remove(0)?, *nan_is_high)),
            Kind::Measure => kernel::measure(inputs.remove(0)?),
            Kind::Members(_) => Err(error!(LOGICAL_ERROR, "The rows of a subquery are not a value")),
            // Only a step of their own kind can evaluate these two. Anywhere else, only their type is of use.
            Kind::Aggregate { name, parameters } => {
                let arguments = inputs.into_iter().collect::<Result<_>>()?;
                resolve_aggregate(name, self.lower_all(parameters)?, arguments, &self.context)
            }
            Kind::Window(over) => {
                let own = inputs.len() - over.partition_keys - over.directions.len();
                let arguments = inputs.into_iter().take(own).collect::<Result<_>>()?;
                self.lower_window(over, arguments)
            }
        }
    }

    fn lower_call(&self, name: &str, terms: &[TermId], mut arguments: Vec<Result<Typed>>) -> Result<Typed> {
        if let Some(reachable) = reachable_branches(name, &arguments) {
            let kept = arguments.into_iter().enumerate().filter(|(index, _)| reachable.binary_search(index).is_ok());
            arguments = kept.map(|(_, argument)| argument).collect();
            if arguments.len() == 1 {
                return arguments.remove(0);
            }
        }
        let mut arguments = arguments.into_iter().collect::<Result<Vec<Typed>>>()?;
        if let Some(negated) = membership(name) {
            let &[_, list] = terms else { bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "{name} takes 2 arguments") };
            return self.lower_membership(arguments.remove(0), list, arguments, negated);
        }
        match (name, terms.first()) {
            (_, Some(&lambda)) if self[lambda].kind == Kind::Lambda => {
                let lambda = self.lower_lambda(lambda, arguments.remove(0));
                resolve_higher_order(name, lambda, arguments, &self.context)
            }
            // A step takes the place of these, so only their type is of use.
            ("arrayJoin", _) => Ok(Typed::new(reference(PENDING), item_of(&arguments)?)),
            ("grouping", _) => Ok(Typed::new(reference(PENDING), DataType::UInt64)),
            _ => self.lower_scalar(name, terms, arguments),
        }
    }

    /// Whether a result is LowCardinality depends on which arguments are columns, and some constants count as such.
    fn lower_scalar(&self, name: &str, terms: &[TermId], arguments: Vec<Typed>) -> Result<Typed> {
        let is_column =
            |(&term, own): (&TermId, &Typed)| own.constant.is_some() && self.facts(term).has_constant_column;
        let may_be_low =
            matches!(name, "if" | "multiIf") || arguments.iter().any(|it| it.data_type.is_low_cardinality());
        if !may_be_low || terms.len() != arguments.len() || !terms.iter().zip(&arguments).any(is_column) {
            return resolve_scalar(name, arguments, &self.context);
        }
        let as_column = |(term, own): (&TermId, &Typed)| match is_column((term, own)) {
            true => Typed::new(reference(PENDING), own.data_type.clone()),
            false => own.clone(),
        };
        let of_columns = resolve_scalar(name, terms.iter().zip(&arguments).map(as_column).collect(), &self.context);
        let result = resolve_scalar(name, arguments, &self.context)?;
        Ok(match of_columns {
            Ok(Typed { data_type, .. }) if data_type.plain() == result.data_type.plain() => {
                Typed { data_type, ..result }
            }
            _ => result,
        })
    }

    fn lower_membership(&self, subject: Typed, list: TermId, mut members: Vec<Typed>, negated: bool) -> Result<Typed> {
        let is_array = |value: &Typed| matches!(value.data_type.non_nullable(), DataType::Array(_));
        let is_tuple = |value: &Typed| matches!(value.data_type.non_nullable(), DataType::Tuple(_));
        if let Kind::Members(index) = self[list].kind {
            return self.members[index].test(subject, negated);
        }
        let is_bracketed = matches!(self.call(list), Some(("array", _)));
        if is_array(&subject) && is_bracketed && !members.iter().any(is_array) {
            members = vec![resolve_scalar("array", members, &self.context)?];
        } else if is_tuple(&subject) && matches!(self.call(list), Some(("tuple", _))) && !members.iter().any(is_tuple) {
            members = vec![resolve_scalar("tuple", members, &self.context)?];
        } else if matches!(&members[..], [only] if is_array(only) && only.constant.is_none()) && !is_array(&subject) {
            let found = resolve_scalar("has", vec![members.remove(0), subject], &self.context)?;
            let found = if negated { resolve_scalar("not", vec![found], &self.context)? } else { found };
            return cast(found, &DataType::UInt8.nullable(), &self.context);
        }
        in_list(subject, members, negated, &self.context)
    }

    fn lower_lambda(&self, lambda: TermId, body: Typed) -> Lambda {
        let column = |&id: &TermId| {
            let (name, data_type) = self.column(id);
            Column::new(name, data_type.clone())
        };
        let arguments = &self[lambda].arguments;
        let parameters = arguments[..arguments.len() - 1].iter().map(column).collect();
        let (facts, read) = (self.facts(lambda), body.expr.column_refs());
        let accumulates = body.constant.is_none() && facts.aggregate.or(facts.window).is_some();
        if accumulates || read.iter().any(|read| read.name == PENDING) {
            return pending_lambda(parameters, body.data_type);
        }
        let outside = [self.fields(&[lambda]), facts.parameters.clone()].concat();
        let captured = outside.iter().map(column).filter(|column| read.iter().any(|read| read.name == column.name));
        let captures =
            captured.map(|column| (column.name.clone(), Typed::new(reference(&column.name), column.data_type)));
        Lambda { parameters, captures: captures.collect(), body }
    }

    fn lower_window(&self, over: &Over, arguments: Vec<Typed>) -> Result<Typed> {
        let parameters = over.parameters.iter().map(|&parameter| self.value_of(parameter)?.constant);
        let Some(parameters) = parameters.collect::<Option<Vec<_>>>() else {
            bail!(BAD_ARGUMENTS, "The parameters of the function {} must be constants", over.name);
        };
        resolve_window(&over.name, &parameters, arguments, &self.context)
    }
}

/// Stands for a lambda that reads `arrayJoin`, `grouping`, an aggregate or a window function. Its body cannot be
/// compiled until a step has made a field of that, so only its type is of use.
fn pending_lambda(parameters: Vec<Column>, result: DataType) -> Lambda {
    let pending = Typed::new(reference(PENDING), DataType::UInt8);
    let refuse = |_| Err(error!(LOGICAL_ERROR, "A lambda ran before the step that it reads"));
    let body = kernel::apply(PENDING, pending.clone(), result, refuse);
    Lambda { parameters, captures: vec![(PENDING.to_owned(), pending)], body }
}

fn check_constants(bytes: usize) -> Result<()> {
    if bytes > MAX_CONSTANT_BYTES {
        bail!(MEMORY_LIMIT_EXCEEDED, "The constants of the query would take more than {MAX_CONSTANT_BYTES} bytes");
    }
    Ok(())
}

fn lower_literal(literal: &Literal) -> Result<Typed> {
    Ok(match literal {
        Literal::Null => Typed::literal(Value::Null),
        Literal::Bool(truth) => Typed::constant(*truth, DataType::Bool)?,
        Literal::UInt(number) => Typed::literal(*number),
        Literal::Int(number) => Typed::literal(*number),
        Literal::Float(number) => Typed::literal(*number),
        Literal::String(bytes) => Typed::literal(bytes.as_slice()),
    })
}

/// The type of `arrayJoin`'s result.
fn item_of(arguments: &[Typed]) -> Result<DataType> {
    let [array] = arguments else { bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "arrayJoin takes 1 argument") };
    match array.data_type.item_type() {
        Some(item) => Ok(item.into_owned()),
        None => bail!(ILLEGAL_TYPE_OF_ARGUMENT, "arrayJoin takes an Array or a Map, not {}", array.data_type),
    }
}

/// For a choice with an argument in error, the positions of those that constant conditions do not rule out. Constants
/// fold early, so `intDiv(1, 0)` in such a branch is already an error, though it would never be evaluated.
fn reachable_branches(name: &str, arguments: &[Result<Typed>]) -> Option<Vec<usize>> {
    if !matches!(name, "if" | "multiIf") || arguments.len().is_multiple_of(2) || arguments.iter().all(Result::is_ok) {
        return None;
    }
    let (mut reachable, mut last) = (Vec::new(), arguments.len() - 1);
    for condition in (0..last).step_by(2) {
        match arguments[condition].as_ref().ok().and_then(truth) {
            Some(false) => {}
            Some(true) => {
                last = condition + 1;
                break;
            }
            None => reachable.extend([condition, condition + 1]),
        }
    }
    reachable.push(last);
    Some(reachable)
}
