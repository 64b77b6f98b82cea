//! From a name such as `uniqArrayIfState` to a plan, one suffix at a time from the last, as in ClickHouse.

use std::sync::Arc;

use datafusion_expr::col;
use rafthouse_types::{
    AggregateSignature, DataType, Result, Value, bail,
    state_layout::{Combinator, NullRule, is_never_null, mapped_arrays, takes_null},
};

use super::{AGGREGATES, Call, Plan, Resolver, distinct, flagged, layers, per_key, stored, sums};
use crate::{
    Typed,
    parameter::{self, CONDITION},
    registry::Function,
};

/// An aggregate function with its combinators and parameters.
#[derive(Clone)]
pub struct Aggregate {
    base: &'static Function<Resolver>,
    /// Innermost first.
    combinators: Vec<Combinator>,
    pub parameters: Vec<Value>,
    /// Whether a combinator further out reads or writes ClickHouse's states.
    stored: bool,
}

impl Aggregate {
    pub fn find(name: &str, parameters: &[Value]) -> Result<Self> {
        let Some((base, combinators)) = Combinator::split(name, |name| AGGREGATES.find(name)) else {
            bail!(UNKNOWN_AGGREGATE_FUNCTION, "There is no aggregate function named `{name}`");
        };
        Ok(Self { base, combinators, parameters: parameters.to_vec(), stored: false })
    }

    pub fn base_name(&self) -> &'static str {
        &self.base.name
    }

    pub fn name(&self) -> String {
        self.combinators.iter().fold(self.base.name.clone(), |name, combinator| format!("{name}{combinator:?}"))
    }

    /// Whether the last argument is only ever a condition.
    pub fn is_conditional(&self) -> bool {
        self.combinators.iter().rfind(|combinator| **combinator != Combinator::State) == Some(&Combinator::If)
    }

    pub fn for_stored_states(self) -> Self {
        Self { stored: true, ..self }
    }

    pub fn last_combinator(&self) -> Option<Combinator> {
        self.combinators.last().copied()
    }

    /// The function without its last combinator.
    pub fn inner(&self) -> Self {
        let mut inner = self.clone();
        inner.combinators.pop();
        inner
    }

    pub fn plan(&self, types: &[DataType]) -> Result<Plan> {
        let types: Vec<_> = types.iter().map(DataType::plain).collect();
        let values = &types[..types.len().saturating_sub(self.is_conditional().into())];
        if values.iter().any(|value| *value.non_nullable() == DataType::Nothing) {
            return self.of_nothing(&types);
        }
        match self.combinators[..] {
            [.., a, b] if a == b && a != Combinator::Array => {
                bail!(ILLEGAL_AGGREGATION, "Function {} has the same combinator twice", self.name())
            }
            // These keep what the inner function does about NULLs.
            [.., Combinator::State] => self.state(types),
            [.., Combinator::SimpleState] => self.simple_state(&types),
            // A row that fails its condition is no row, even to the flag that a Nullable result has.
            [.., Combinator::If] if let [values @ .., condition] = &types[..] => {
                CONDITION.check(&self.name(), values.len(), &column_of(condition))?;
                Ok(layers::conditional(self.without_nulls(self.inner().plan(&non_nullable(values))?, &types)))
            }
            _ => Ok(self.without_nulls(self.plan_values(&non_nullable(&types))?, &types)),
        }
    }

    fn without_nulls(&self, plan: Plan, types: &[DataType]) -> Plan {
        if !types.iter().any(DataType::is_nullable) {
            return plan;
        }
        let rule = NullRule::of(self.base_name(), &self.combinators, types, takes_null(&plan.result));
        flagged::without_nulls(plan, rule)
    }

    /// For arguments that are not Nullable.
    fn plan_values(&self, types: &[DataType]) -> Result<Plan> {
        let (name, inner) = (self.name(), self.inner());
        let Some(last) = self.combinators.last() else { return self.plan_base(types) };
        match (last, types) {
            (Combinator::Array, []) => bail!(TOO_FEW_ARGUMENTS_FOR_FUNCTION, "Function {name} needs an array"),
            (Combinator::Array, [DataType::Array(_), ..]) if let Some(items) = mapped_arrays(types) => {
                Ok(layers::over_items(inner.plan(&items)?))
            }
            (Combinator::Map, [DataType::Map(key, value)]) => Ok(per_key::plan(key, inner.plan(&[(**value).clone()])?)),
            (Combinator::Distinct, _) if !self.stored && inner.name() == "count" => {
                Self::find("uniqExact", &self.parameters)?.plan(types)
            }
            (Combinator::Distinct, [_, ..]) => Ok(distinct::plan(types, inner.plan(types)?)),
            (Combinator::OrNull, _) if inner.combinators.last() == Some(&Combinator::State) => {
                bail!(NOT_IMPLEMENTED, "Function {name} is not supported: put OrNull before State")
            }
            // Here too, a row that fails its condition is no row.
            (Combinator::OrNull | Combinator::OrDefault, [values @ .., condition])
                if inner.combinators.last() == Some(&Combinator::If) =>
            {
                CONDITION.check(&name, values.len(), &column_of(condition))?;
                Ok(layers::conditional(flagged::or_else(inner.inner().plan(values)?, *last == Combinator::OrNull)))
            }
            (Combinator::OrNull | Combinator::OrDefault, _) => {
                Ok(flagged::or_else(inner.plan(types)?, *last == Combinator::OrNull))
            }
            (Combinator::Merge, [DataType::AggregateFunction(signature)]) => inner.merge(signature),
            (Combinator::Array, _) | (Combinator::Merge, [_]) => {
                bail!(ILLEGAL_TYPE_OF_ARGUMENT, "Illegal type {} of an argument of function {name}", types[0])
            }
            (Combinator::Map, [_, _, ..]) => bail!(NOT_IMPLEMENTED, "Function {name} is supported only for one Map"),
            _ => bail!(NUMBER_OF_ARGUMENTS_DOESNT_MATCH, "Function {name} cannot take {} arguments", types.len()),
        }
    }

    fn plan_base(&self, types: &[DataType]) -> Result<Plan> {
        let name = self.base_name();
        // `sumMap` is a function of its own for arrays, and otherwise `sum` with a combinator.
        if let Some(base) = name.strip_suffix("Map").and_then(|name| AGGREGATES.find(name))
            && !matches!(types, [DataType::Array(_) | DataType::Tuple(_), ..])
        {
            return Self { base, combinators: vec![Combinator::Map], ..self.clone() }.plan(types);
        }
        if !self.parameters.is_empty() && self.base.resolve.parameters.is_empty() {
            bail!(AGGREGATE_FUNCTION_DOESNT_ALLOW_PARAMETERS, "The aggregate function {name} takes no parameters");
        }
        parameter::check(name, &self.base.parameters, &types.iter().map(column_of).collect::<Vec<_>>())?;
        (self.base.resolve.plan)(&Call { name, parameters: &self.parameters, types, stored: self.stored })
    }

    /// For an argument that never has a value: a bare NULL, or an item of `[]`.
    fn of_nothing(&self, types: &[DataType]) -> Result<Plan> {
        let is_count = is_never_null(self.base_name()) && !self.base_name().starts_with("quantiles");
        if self.combinators.is_empty() {
            parameter::check(
                self.base_name(),
                &self.base.parameters,
                &types.iter().map(column_of).collect::<Vec<_>>(),
            )?;
        }
        if !is_count && (types.contains(&DataType::Nothing) || is_never_null(self.base_name())) {
            bail!(ILLEGAL_TYPE_OF_ARGUMENT, "Illegal type Nothing of an argument of function {}", self.name());
        }
        let plan = flagged::without_nulls(sums::count(), NullRule::Skip);
        let null = DataType::Nothing.nullable();
        let plan = if is_count { plan } else { layers::constant(plan, Value::Null, null) };
        Ok(plan.unstored())
    }

    fn state(&self, types: Vec<DataType>) -> Result<Plan> {
        let inner = self.inner().for_stored_states();
        let plan = inner.plan(&types)?;
        let signature = match (inner.combinators.last(), &types[..]) {
            (Some(Combinator::Merge), [DataType::AggregateFunction(signature)]) => signature.clone(),
            _ => Arc::new(inner.signature(types, &plan)?),
        };
        Ok(layers::to_states(plan, stored::form_of(&signature), DataType::AggregateFunction(signature)))
    }

    /// The type of the states of `plan`, which is this function's for these arguments.
    pub fn signature(&self, arguments: Vec<DataType>, plan: &Plan) -> Result<AggregateSignature> {
        let is_state = |combinator: &Combinator| matches!(combinator, Combinator::State | Combinator::SimpleState);
        let Some(version) = plan.version.filter(|_| !self.combinators.iter().any(is_state)) else {
            bail!(NOT_IMPLEMENTED, "States of the aggregate function {} are not supported", self.name());
        };
        let version = (version > 0).then_some(version);
        Ok(AggregateSignature { name: self.name(), parameters: self.parameters.clone(), arguments, version })
    }

    fn simple_state(&self, types: &[DataType]) -> Result<Plan> {
        let inner = self.inner();
        let mut plan = inner.plan(types)?;
        let arguments = vec![plan.result.clone()];
        let call = AggregateSignature { name: inner.name(), parameters: inner.parameters, arguments, version: None };
        // The type knows which functions have their result for a state.
        plan.result = DataType::parse(&format!("SimpleAggregateFunction({call})"))?;
        Ok(plan)
    }

    /// The plan that takes states of this function for its rows.
    pub fn merge(self, signature: &AggregateSignature) -> Result<Plan> {
        let function = self.for_stored_states();
        let plan = function.plan(&signature.arguments)?;
        if !function.has_states_of(&Self::find(&signature.name, &signature.parameters)?) {
            bail!(
                ILLEGAL_TYPE_OF_ARGUMENT,
                "States of {} cannot be merged by {} with these parameters",
                signature.name,
                function.name()
            );
        }
        stored::check_version(&function.signature(Vec::new(), &plan)?, signature.version)?;
        Ok(layers::from_states(plan, stored::form_of(signature)))
    }

    /// A quantile's state serves any levels.
    fn has_states_of(&self, other: &Self) -> bool {
        let method = |function: &Self| {
            let rest = function.base_name().strip_prefix("quantile")?;
            Some(rest.trim_start_matches('s'))
        };
        self.combinators == other.combinators
            && match method(self) {
                Some(own) => Some(own) == method(other),
                None => self.base_name() == other.base_name() && self.parameters == other.parameters,
            }
    }
}

fn non_nullable(types: &[DataType]) -> Vec<DataType> {
    types.iter().map(|data_type| data_type.non_nullable().clone()).collect()
}

fn column_of(data_type: &DataType) -> Typed {
    Typed::new(col("argument"), data_type.clone())
}
