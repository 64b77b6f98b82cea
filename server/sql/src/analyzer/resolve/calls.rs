//! Calls of functions, and the lambdas that they take.

use rafthouse_functions::{canonical_name, is_aggregate, is_higher_order, is_window_only, lambda_parameters};
use rafthouse_types::{DataType, Result, bail};

use super::{Local, Named, Resolver, names_of, terms_of};
use crate::analyzer::lower::membership;
use crate::analyzer::terms::{Kind, Spelled, TermId};
use crate::parser::{Expr, Function, Literal, Matched, text_elements};

impl<'a> Resolver<'a, '_> {
    pub(super) fn function(&mut self, function: &'a Function) -> Result<Named> {
        let name = function.name.as_str();
        let parameters = self.list(&function.parameters)?;
        let arguments = match &function.arguments[..] {
            _ if function.as_lambda().is_some() => bail!(BAD_ARGUMENTS, "The lambda {function} is not an argument"),
            [Expr::Subquery(select)] if name.eq_ignore_ascii_case("exists") => return self.exists(select),
            [subject, list] if membership(name).is_some() => self.membership(subject, list)?,
            [first, arrays @ ..] if self.is_function(name, first) => self.higher_order(name, first, arrays)?,
            _ => self.arguments(function)?,
        };
        self.call(name, parameters, arguments)
    }

    /// `count(*)` is `count()`.
    pub(super) fn arguments(&mut self, function: &'a Function) -> Result<Vec<Named>> {
        let counts = ["count", "countIf"].iter().any(|name| name.eq_ignore_ascii_case(&function.name));
        match &function.arguments[..] {
            [Expr::Asterisk(all), rest @ ..] if counts && all.qualifier.is_empty() && all.columns == Matched::All => {
                self.list(rest)
            }
            arguments => self.list(arguments),
        }
    }

    pub(super) fn call(&mut self, written: &str, parameters: Vec<Named>, arguments: Vec<Named>) -> Result<Named> {
        self.binder.charge(text_elements(written.len()) - 1)?;
        let term = match self.aliased(written) {
            Some((home, alias, inner)) if let Some((names, body)) = inner.as_lambda() => {
                self.at_home(home, alias, |resolver| {
                    resolver.inside_alias(written, |resolver| resolver.body(&names, arguments.clone(), body))
                })?
                .term
            }
            _ => self.built_in(written, terms_of(&parameters), terms_of(&arguments))?,
        };
        Ok(self.called(term, || match written {
            "array" | "tuple" if self.is_literal(term) => {
                call_name(written, &parameters, &self.as_numbers(written, arguments))
            }
            _ if written.eq_ignore_ascii_case("grouping") => call_name("grouping", &parameters, &arguments),
            _ if self.aliased(written).is_none()
                && let Some(branch) = self.binder.terms.sole_branch(term) =>
            {
                arguments[branch].name.clone()
            }
            _ => call_name(written, &parameters, &arguments),
        }))
    }

    /// Whether a term is literals in arrays and tuples.
    fn is_literal(&self, term: TermId) -> bool {
        match self.binder.terms.call(term) {
            Some(("array" | "tuple", items)) => items.iter().all(|&item| self.is_literal(item)),
            _ => matches!(self.binder.terms[term].kind, Kind::Literal(_)),
        }
    }

    /// In the name of such a term `true` is 1, and one float in an array makes every number a float.
    fn as_numbers(&self, function: &str, mut items: Vec<Named>) -> Vec<Named> {
        let literal = |item: &Named| match &self.binder.terms[item.term].kind {
            Kind::Literal(Spelled(literal)) if literal.to_string() == item.name => Some(literal),
            _ => None,
        };
        let has_float = items.iter().any(|item| matches!(literal(item), Some(Literal::Float(_))));
        let point = if has_float && function == "array" { "." } else { "" };
        for item in &mut items {
            match literal(item) {
                Some(&Literal::Bool(truth)) => item.name = format!("{}{point}", u8::from(truth)),
                Some(Literal::UInt(_) | Literal::Int(_)) => item.name.push_str(point),
                _ => {}
            }
        }
        items
    }

    fn built_in(&mut self, written: &str, parameters: Vec<TermId>, mut arguments: Vec<TermId>) -> Result<TermId> {
        let known = canonical_name(written);
        let name =
            known.as_deref().unwrap_or(if written.eq_ignore_ascii_case("grouping") { "grouping" } else { written });
        if is_window_only(name) {
            bail!(BAD_ARGUMENTS, "The function {name} is a window function, and needs OVER");
        }
        if is_aggregate(name) {
            for facts in parameters.iter().chain(&arguments).map(|&id| self.binder.terms.facts(id)) {
                if facts.aggregate.or(facts.window).is_some() {
                    bail!(
                        ILLEGAL_AGGREGATION,
                        "An aggregate or window function is inside the aggregate function {name}"
                    );
                }
                if !facts.parameters.is_empty() {
                    bail!(NOT_FOUND_COLUMN_IN_BLOCK, "The aggregate function {name} reads a lambda's parameter");
                }
            }
            arguments.iter_mut().for_each(|term| *term = self.counted(name, *term));
            return self.add(Kind::Aggregate { name: name.to_owned(), parameters }, arguments);
        }
        if !parameters.is_empty() {
            match known {
                Some(_) => bail!(FUNCTION_CANNOT_HAVE_PARAMETERS, "The function {name} takes no parameters"),
                None => bail!(UNKNOWN_FUNCTION, "There is no aggregate function named `{name}`"),
            }
        }
        let call = self.apply(name, arguments)?;
        Ok(self.on_shards(call).unwrap_or(call))
    }

    /// An argument of a distinct count, without the calls around it that keep different values apart. ClickHouse takes
    /// them off, which changes the hashes and so the estimate.
    fn counted(&self, aggregate: &str, mut term: TermId) -> TermId {
        let terms = &self.binder.terms;
        if !matches!(aggregate, "uniq" | "uniqExact" | "uniqHLL12" | "uniqCombined" | "uniqCombined64") {
            return term;
        }
        let has_one_spelling = |own: DataType| {
            let own = own.non_nullable();
            own.is_integer()
                || own.is_decimal()
                || matches!(own, DataType::String | DataType::Date | DataType::Uuid | DataType::Ipv4 | DataType::Ipv6)
        };
        while let Some((name, &[inner])) = terms.call(term)
            && matches!(name, "toString" | "hex" | "bin" | "reverse" | "negate" | "bitNot" | "materialize")
            && terms.lower(term).is_ok()
            && terms.type_of(inner).is_ok_and(has_one_spelling)
        {
            term = inner;
        }
        term
    }

    /// Whether the first argument of a call is a lambda, an alias of one, or the name of a function.
    fn is_function(&self, callee: &str, argument: &Expr) -> bool {
        let Some(name) = argument.as_name() else { return argument.as_lambda().is_some() };
        if let Some((.., inner)) = self.aliased(name) {
            return inner.as_lambda().is_some();
        }
        let is_value = || {
            let inputs = self.env.chain().filter_map(|env| env.enclosing).chain([self.input]);
            self.locals.iter().any(|local| local.name == name)
                || inputs.into_iter().any(|input| !matches!(input.unqualified(name), Ok(None)))
        };
        is_higher_order(callee) && canonical_name(name).is_some() && !is_value()
    }

    /// The arguments of a function whose first is a function, whose parameters have the types of the others' items.
    fn higher_order(&mut self, callee: &str, function: &'a Expr, arrays: &'a [Expr]) -> Result<Vec<Named>> {
        if !is_higher_order(callee) {
            match canonical_name(callee) {
                Some(_) => bail!(ILLEGAL_TYPE_OF_ARGUMENT, "The function {callee} takes no lambda"),
                None => bail!(UNKNOWN_FUNCTION, "Function with name `{callee}` does not exist"),
            }
        }
        let mut arguments = self.list(arrays)?;
        let types = lambda_parameters(callee, &self.binder.terms.lower_all(&terms_of(&arguments))?)?;
        let lambda = function.as_lambda();
        let aliased = function.as_name().and_then(|name| self.aliased(name)?.2.as_lambda());
        let names: Vec<String> = match lambda.as_ref().or(aliased.as_ref()) {
            Some((names, _)) => names.iter().map(|name| (*name).to_owned()).collect(),
            None => (0..types.len()).map(|index| format!("__function_ref_arg_{index}")).collect(),
        };
        // The parameters may stand for the elements of one array's tuples.
        let unpacks = names.len() > 1 && matches!(&types[..], [DataType::Tuple(all)] if all.len() == names.len());
        if names.len() != types.len() && !unpacks {
            bail!(ILLEGAL_TYPE_OF_ARGUMENT, "The lambda of {callee} must have {} parameters", types.len());
        }
        let mut parameters = Vec::new();
        for (name, data_type) in names.iter().cloned().zip(types) {
            let shadowed = self.binder.open_parameters.iter().filter(|open| **open == name).count();
            let term = self.add(Kind::Parameter(format!("{name}'{shadowed}"), data_type), Vec::new())?;
            self.binder.open_parameters.push(name.clone());
            parameters.push(Named { term, name });
        }
        let mut values = parameters.clone();
        if unpacks {
            let element = |(index, name)| Ok(Named { term: self.element(parameters[0].term, index)?, name });
            values = names.into_iter().enumerate().map(element).collect::<Result<_>>()?;
        }
        let body = match (lambda, function.as_name()) {
            (Some((names, body)), _) => self.body(&names, values.clone(), body)?,
            (None, name) => self.call(name.unwrap_or_default(), Vec::new(), values.clone())?,
        };
        self.binder.open_parameters.truncate(self.binder.open_parameters.len() - parameters.len());
        let term = self.add(Kind::Lambda, [terms_of(&parameters), vec![body.term]].concat())?;
        let lambda = self.called(term, || match aliased {
            Some(_) => function.to_string(),
            None => format!("lambda(tuple({}), {})", names_of(&values), body.name),
        });
        arguments.insert(0, lambda);
        Ok(arguments)
    }

    /// A lambda's body, in which its parameters stand for `values`.
    pub(super) fn body(&mut self, names: &[&'a str], values: Vec<Named>, body: &'a Expr) -> Result<Named> {
        if names.len() != values.len() {
            bail!(BAD_ARGUMENTS, "A lambda of {} parameters is given {} arguments", names.len(), values.len());
        }
        let outer = self.locals.len();
        for (&name, value) in names.iter().zip(values) {
            if self.locals[outer..].iter().any(|local| local.name == name) {
                bail!(BAD_ARGUMENTS, "A lambda has two parameters named {name}");
            }
            self.locals.push(Local { name, value });
        }
        let body = self.deeper(|resolver| resolver.named(body))?;
        self.locals.truncate(outer);
        Ok(body)
    }
}

pub(super) fn call_name(function: &str, parameters: &[Named], arguments: &[Named]) -> String {
    let arguments = names_of(arguments);
    match function {
        "tuple" => format!("({arguments})"),
        "array" => format!("[{arguments}]"),
        name if parameters.is_empty() => format!("{name}({arguments})"),
        name => format!("{name}({})({arguments})", names_of(parameters)),
    }
}
