//! The tables of functions, by family and by name.

use std::sync::LazyLock;

use foldhash::HashMap;
use rafthouse_types::{DataType, Result, Value, bail};

use crate::{
    Context, Typed, aggregate,
    call::Call,
    labels,
    parameter::{self, Parameter},
    scalar,
    supertype::{computed, low_cardinality},
    udf::refusal_in,
};

pub type Resolver = Box<dyn Fn(Call) -> Result<Typed> + Send + Sync>;

pub static SCALARS: LazyLock<Registry<Resolver>> = LazyLock::new(|| Registry::new(scalar::FAMILIES));

/// A function, of which `R` is the code that resolves a call.
pub struct Function<R> {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// Its entry in the reference.
    pub summary: String,
    /// Other names, matched exactly.
    pub aliases: &'static [&'static str],
    /// Other names, matched in any case: those of standard SQL and of other databases.
    pub sql_aliases: &'static [&'static str],
    pub any_case: bool,
    pub sees_nulls: bool,
    pub sees_wrappers: bool,
    pub deterministic: bool,
    /// For which types of the first argument the result never falls as that argument grows.
    pub monotonic: Option<fn(&DataType) -> bool>,
    pub resolve: R,
}

impl<R> Function<R> {
    pub fn aliases(&mut self, names: &'static [&'static str]) -> &mut Self {
        self.aliases = names;
        self
    }

    pub fn sql_aliases(&mut self, names: &'static [&'static str]) -> &mut Self {
        self.sql_aliases = names;
        self
    }

    /// The name may be written in any case.
    pub fn any_case(&mut self) -> &mut Self {
        self.any_case = true;
        self
    }

    /// A Nullable argument does not make the result Nullable: the function decides.
    pub fn sees_nulls(&mut self) -> &mut Self {
        self.sees_nulls = true;
        self
    }

    /// The arguments keep LowCardinality and SimpleAggregateFunction, and the result is given neither.
    pub fn sees_wrappers(&mut self) -> &mut Self {
        self.sees_wrappers = true;
        self
    }

    /// The result may differ between statements or nodes.
    pub fn not_deterministic(&mut self) -> &mut Self {
        self.deterministic = false;
        self
    }

    pub fn monotonic(&mut self, over: fn(&DataType) -> bool) -> &mut Self {
        self.monotonic = Some(over);
        self
    }
}

/// The functions of one file, and one section of the reference.
pub struct Family<R> {
    #[cfg_attr(not(test), expect(dead_code))]
    pub title: &'static str,
    pub functions: Vec<Function<R>>,
}

/// A family's title, and what fills it.
pub type Section<R> = (&'static str, fn(&mut Family<R>));

impl<R> Family<R> {
    pub fn push(&mut self, name: &str, parameters: &[Parameter], summary: &str, resolve: R) -> &mut Function<R> {
        self.functions.push_mut(Function {
            name: name.into(),
            parameters: parameters.to_vec(),
            summary: summary.into(),
            aliases: &[],
            sql_aliases: &[],
            any_case: false,
            sees_nulls: false,
            sees_wrappers: false,
            deterministic: true,
            monotonic: None,
            resolve,
        })
    }
}

impl Family<Resolver> {
    pub fn add(
        &mut self,
        name: &str,
        parameters: &[Parameter],
        summary: &str,
        resolve: impl Fn(Call) -> Result<Typed> + Send + Sync + 'static,
    ) -> &mut Function<Resolver> {
        self.push(name, parameters, summary, Box::new(resolve))
    }
}

pub struct Registry<R> {
    pub families: Vec<Family<R>>,
    /// The values are the indexes of a family and of a function in it.
    exact: HashMap<String, (usize, usize)>,
    lowercase: HashMap<String, (usize, usize)>,
}

impl<R> Registry<R> {
    pub fn new(sections: &[Section<R>]) -> Self {
        let mut registry = Self { families: Vec::new(), exact: HashMap::default(), lowercase: HashMap::default() };
        for &(title, register) in sections {
            let mut family = Family { title, functions: Vec::new() };
            register(&mut family);
            for (index, function) in family.functions.iter().enumerate() {
                let place = (registry.families.len(), index);
                let own = function.name.as_str();
                for name in function.aliases.iter().copied().chain([own]) {
                    assert!(registry.exact.insert(name.into(), place).is_none(), "two functions are named {name}");
                }
                for name in function.sql_aliases.iter().copied().chain(function.any_case.then_some(own)) {
                    let earlier = registry.lowercase.insert(name.to_ascii_lowercase(), place);
                    assert!(earlier.is_none(), "two functions are named {name}");
                }
            }
            registry.families.push(family);
        }
        registry
    }

    pub fn find(&self, name: &str) -> Option<&Function<R>> {
        let &(family, index) = self.exact.get(name).or_else(|| self.lowercase.get(&name.to_ascii_lowercase()))?;
        Some(&self.families[family].functions[index])
    }

    fn names(&'static self, is_aggregate: bool) -> impl Iterator<Item = FunctionName> {
        self.families.iter().flat_map(|family| &family.functions).flat_map(move |function| {
            let (own, summary) = (function.name.as_str(), function.summary.as_str());
            let alias = move |any_case| move |&name| (name, Some(own), any_case);
            let aliases = function.aliases.iter().map(alias(false)).chain(function.sql_aliases.iter().map(alias(true)));
            let names = [(own, None, function.any_case)].into_iter().chain(aliases);
            names.map(move |(name, alias_to, any_case)| FunctionName {
                name,
                alias_to,
                any_case,
                is_aggregate,
                summary,
            })
        })
    }

    /// A function whose name differs only in case, as a hint.
    fn similar(&self, name: &str) -> Option<&str> {
        self.exact.keys().find(|known| known.eq_ignore_ascii_case(name)).map(String::as_str)
    }
}

/// One of the names that a function answers to.
pub struct FunctionName {
    pub name: &'static str,
    pub alias_to: Option<&'static str>,
    pub any_case: bool,
    pub is_aggregate: bool,
    pub summary: &'static str,
}

/// Every name, without combinators.
pub fn function_names() -> Vec<FunctionName> {
    SCALARS.names(false).chain(aggregate::AGGREGATES.names(true)).chain(aggregate::WINDOWS.names(true)).collect()
}

/// Resolves a call of a scalar function or operator.
pub fn resolve_scalar(name: &str, args: Vec<Typed>, context: &Context) -> Result<Typed> {
    let Some(function) = SCALARS.find(name) else {
        let similar = SCALARS.similar(name).or_else(|| aggregate::AGGREGATES.similar(name));
        let hint = similar.map(|known| format!(". Maybe you meant {known}")).unwrap_or_default();
        bail!(UNKNOWN_FUNCTION, "Function with name `{name}` does not exist{hint}");
    };
    let function =
        scalar::for_collections(&function.name, &args).and_then(|name| SCALARS.find(name)).unwrap_or(function);
    parameter::check(&function.name, &function.parameters, &args)?;
    let mut refusal = None;
    if function.may_drop_arguments(&args) {
        refusal = args.iter().find_map(|arg| refusal_in(&arg.expr).transpose()).transpose()?;
    }
    let result = resolve_checked(function, args, context)?;
    match refusal {
        Some(refusal) => Call::new(&function.name, Vec::new(), context).volatile().refused(result.data_type, refusal),
        None => Ok(result),
    }
}

impl Function<Resolver> {
    /// Whether the call may fold to an expression without some argument that ClickHouse still looks at. There, only a
    /// lone condition that is a constant number takes a branch away.
    fn may_drop_arguments(&self, args: &[Typed]) -> bool {
        match &*self.name {
            "if" | "multiIf" => args.len() > 3 || args[0].truth().is_none(),
            "coalesce" | "ifNull" | "caseWithExpression" => true,
            _ => false,
        }
    }
}

fn resolve_checked(function: &Function<Resolver>, args: Vec<Typed>, context: &Context) -> Result<Typed> {
    if !function.sees_nulls && args.iter().any(Typed::is_null_literal) {
        return Ok(Typed::literal(Value::Null));
    }
    let resolve = |args| {
        let mut call = Call::new(&function.name, args, context);
        call.propagates_nulls = !function.sees_nulls;
        (function.resolve)(call)
    };
    let labelled = args.iter().any(|arg| labels::has_label(&arg.data_type)).then(|| args.clone());
    let mut result = if function.sees_wrappers { resolve(args) } else { without_wrappers(args, resolve) }?;
    if let Some(args) = labelled {
        result.data_type = labels::of_call(&function.name, &args, result.data_type);
    }
    Ok(computed(&function.name, result))
}

/// Resolves a call on plain arguments. As in ClickHouse, the result is LowCardinality if an argument is, and at most
/// that one is not a constant.
pub fn without_wrappers(args: Vec<Typed>, resolve: impl FnOnce(Vec<Typed>) -> Result<Typed>) -> Result<Typed> {
    let is_low = |arg: &Typed| arg.data_type.is_low_cardinality();
    let mut columns = args.iter().filter(|arg| arg.constant.is_none());
    let stays_low = args.iter().any(is_low) && columns.next().is_none_or(is_low) && columns.next().is_none();
    let result = resolve(args.into_iter().map(|arg| Typed { data_type: arg.data_type.plain(), ..arg }).collect())?;
    Ok(if stays_low { Typed { data_type: low_cardinality(result.data_type), ..result } } else { result })
}

/// A scalar or aggregate function's own name, given an alias or another case.
pub fn canonical_name(name: &str) -> Option<String> {
    SCALARS.find(name).map(|function| function.name.clone()).or_else(|| aggregate::canonical_name(name))
}

/// False of a function whose result may differ between statements or nodes, such as `now`. Keys cannot use those.
pub fn is_deterministic(name: &str) -> bool {
    SCALARS.find(name).is_none_or(|function| function.deterministic)
}

/// Whether a call's result never falls as its first argument grows, all the others being constants.
///
/// Then `x >= c` implies `f(x) >= f(c)`, so a condition on a column can use an index on a function of it.
pub fn is_monotonic(name: &str, args: &[Typed], context: &Context) -> bool {
    let Some(over) = SCALARS.find(name).and_then(|function| function.monotonic) else { return false };
    let Some((first, rest)) = args.split_first() else { return false };
    let call = Call::new(name, args.to_vec(), context);
    // If there is a zone among the arguments, it is the last, and the only string.
    let zone = args.iter().rposition(|arg| *arg.data_type.non_nullable() == DataType::String).unwrap_or(args.len());
    over(first.data_type.non_nullable())
        && rest.iter().all(|arg| arg.constant.as_ref().is_some_and(|value| !value.is_null()))
        && (!parameter::is_time(call.type_of(0))
            || call.zone(0, zone).is_ok_and(|zone| scalar::days_never_repeat(zone, call.type_of(0))))
}
