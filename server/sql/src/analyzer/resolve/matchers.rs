//! Expressions that stand for several: `*`, `COLUMNS` and `untuple`.

use rafthouse_types::{DataType, Element, Result, bail, error};
use regex::Regex;

use super::names::element_name;
use super::{Named, Resolver};
use crate::parser::{Expr, Matched, Matcher, Transformer};

/// A matched column: its own name, by which transformers know it, and what it has become.
type Match = (String, Named);

impl<'a> Resolver<'a, '_> {
    /// `None` for an expression that stands for one.
    pub(super) fn several(&mut self, expr: &'a Expr) -> Result<Option<Vec<Named>>> {
        let (inner, alias) = if let Expr::Alias(inner, alias) = expr { (&**inner, Some(alias)) } else { (expr, None) };
        match (inner, alias) {
            (Expr::Asterisk(matcher), None) => self.deeper(|resolver| resolver.matcher(matcher)).map(Some),
            (Expr::Function(function), _) if function.name == "untuple" => {
                let [tuple] = &function.arguments[..] else { bail!(UNSUPPORTED_METHOD, "untuple takes 1 argument") };
                self.deeper(|resolver| resolver.untuple(tuple, alias)).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn untuple(&mut self, tuple: &'a Expr, alias: Option<&String>) -> Result<Vec<Named>> {
        let tuple = self.named(tuple)?;
        let name = |element: &str| match alias {
            Some(alias) => format!("{alias}.{element}"),
            None => format!("tupleElement({}, '{element}')", tuple.name),
        };
        Ok(self.elements(&tuple, name)?.into_iter().map(|(_, element)| element).collect())
    }

    fn elements(&mut self, tuple: &Named, name: impl Fn(&str) -> String) -> Result<Vec<Match>> {
        let data_type = self.binder.terms.type_of(tuple.term)?;
        let DataType::Tuple(elements) = data_type.non_nullable() else {
            bail!(UNSUPPORTED_METHOD, "Only a Tuple has elements to list, and not {data_type}");
        };
        let element = |(index, element): (usize, &Element)| {
            let (own, tuple) = (element_name(index, element), self.mention(tuple.clone())?);
            Ok((own.clone(), Named { term: self.element(tuple.term, index)?, name: name(&own) }))
        };
        elements.iter().enumerate().map(element).collect()
    }

    fn matcher(&mut self, matcher: &'a Matcher) -> Result<Vec<Named>> {
        let mut matches = self.matches(matcher)?;
        for transformer in &matcher.transformers {
            self.transform(&mut matches, transformer)?;
        }
        Ok(matches.into_iter().map(|(_, value)| value).collect())
    }

    fn matches(&mut self, Matcher { qualifier, columns, transformers }: &'a Matcher) -> Result<Vec<Match>> {
        let pattern = match columns {
            Matched::All => None,
            Matched::Pattern(pattern) => Some(self.compile(pattern)?),
            Matched::Listed(columns) => {
                let column = |column: &Expr| {
                    let Expr::Identifier(parts) = column else { bail!(SYNTAX_ERROR, "{column} is not a column") };
                    Ok((parts.join("."), self.identifier(&[&qualifier[..], parts].concat())?))
                };
                return columns.iter().map(column).collect();
            }
        };
        let is_wanted = |name: &str| pattern.as_ref().is_none_or(|pattern| pattern.is_match(name));
        let (input, table) = (self.input, self.input.table(qualifier));
        if !qualifier.is_empty() && table.is_none() {
            let unknown = || error!(UNKNOWN_IDENTIFIER, "`{}.*` names no table or tuple", qualifier.join("."));
            let tuple = self.look_up(qualifier)?.ok_or_else(unknown)?;
            let mut elements = self.elements(&tuple, |element| format!("{}.{element}", tuple.name))?;
            elements.retain(|(name, _)| is_wanted(name));
            return Ok(elements);
        }
        self.binder.charge(input.columns.len() / 16)?;
        let mut matches = Vec::new();
        for (index, column) in input.columns.iter().enumerate() {
            let is_in_scope = if table.is_some() { column.table == table } else { !column.is_merged };
            if !is_in_scope || column.is_virtual || !is_wanted(&column.name) || !(column.is_listed || pattern.is_some())
            {
                continue;
            }
            if self.is_naming
                && transformers.is_empty()
                && input.clashes(index)
                && input.qualified_name(index).is_none()
            {
                bail!(ALIAS_REQUIRED, "* gives several columns named `{}`: give their tables aliases", column.name);
            }
            matches.push((column.name.clone(), self.column(input, index, true)?));
        }
        Ok(matches)
    }

    fn transform(&mut self, matches: &mut Vec<Match>, transformer: &'a Transformer) -> Result<()> {
        let require = |matches: &[Match], name: &str, strict: bool| -> Result<()> {
            if strict && matches.iter().all(|(own, _)| own != name) {
                bail!(BAD_ARGUMENTS, "STRICT expects a column `{name}`, and there is none");
            }
            Ok(())
        };
        match transformer {
            Transformer::Except { strict, names } => {
                names.iter().try_for_each(|name| require(matches, name, *strict))?;
                matches.retain(|(own, _)| !names.contains(own));
            }
            Transformer::ExceptPattern(pattern) => {
                let pattern = self.compile(pattern)?;
                matches.retain(|(own, _)| !pattern.is_match(own));
            }
            Transformer::Replace { strict, replacements } => {
                for replacement in replacements {
                    let Expr::Alias(_, name) = replacement else { continue };
                    require(matches, name, *strict)?;
                    for (_, value) in matches.iter_mut().filter(|(own, _)| own == name) {
                        *value = self.named(replacement)?;
                    }
                }
            }
            Transformer::Apply(function) => {
                for (_, value) in matches {
                    *value = self.applied(function, value.clone())?;
                }
            }
        }
        Ok(())
    }

    fn applied(&mut self, function: &'a Expr, value: Named) -> Result<Named> {
        match (function, function.as_lambda()) {
            (_, Some((names, body))) => self.body(&names, vec![value], body),
            (Expr::Function(call), _) => {
                let parameters = self.list(&call.arguments)?;
                self.call(&call.name, parameters, vec![value])
            }
            _ => self.call(function.as_name().unwrap_or_default(), Vec::new(), vec![value]),
        }
    }

    fn compile(&mut self, pattern: &str) -> Result<Regex> {
        // Compiling takes as long as resolving this many elements.
        self.binder.charge(100)?;
        Regex::new(pattern).map_err(|cause| error!(CANNOT_COMPILE_REGEXP, "Cannot compile `{pattern}`: {cause}"))
    }
}
