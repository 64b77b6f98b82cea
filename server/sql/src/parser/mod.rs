//! ClickHouse's SQL, from bytes to a syntax tree and back to canonical text.
//!
//! Parsing takes time in proportion to the statement alone: an insert's data is never tokenized. Trees are no deeper
//! than [`MAX_DEPTH`], so code that walks them may recurse. Valid ClickHouse that rafthouse does not carry out fails
//! with `NOT_IMPLEMENTED` and its name; nothing is read and then dropped.

mod alter;
mod ast;
mod cluster;
mod codec;
mod create;
mod cursor;
mod ddl;
mod expression;
mod from;
#[cfg(test)]
mod fuzz;
mod index;
mod keywords;
mod lexer;
mod literal;
mod matcher;
mod materialized;
mod operand;
mod parameter;
mod partition;
mod print;
mod select;
mod show;
mod special;
mod split;
mod statement;
#[cfg(test)]
mod tests;
mod ttl;
mod window;

pub use ast::*;
use cursor::Parser;
pub use keywords::KEYWORDS;
pub(crate) use literal::text_elements;
pub use parameter::Parameters;
pub use print::{quote_identifier, window_text};
use rafthouse_types::{Code, Error, Result};
pub use split::{Boundary, Mark, find_infile};

/// The default of the setting `max_query_size`. An insert's data does not count.
pub const DEFAULT_MAX_QUERY_SIZE: usize = 256 * 1024;

/// How many bytes past `max_query_size` [`parse`] may look at.
pub const LOOKAHEAD: usize = 1024;

/// The most levels an expression may have, with its aliases expanded. DataFusion recurses once a level.
pub const MAX_DEPTH: usize = 128;

/// The most subqueries that may enclose one another in a statement's text.
pub const MAX_SUBQUERY_DEPTH: usize = 32;

/// The most elements a query may have, with its aliases and `*` expanded.
pub const MAX_ELEMENTS: usize = 100_000;

/// Parses the statement that `input` starts with. `input` is the whole request, or at least its first
/// `max_query_size + LOOKAHEAD` bytes.
pub fn parse(input: &[u8], max_query_size: usize) -> Result<Parsed> {
    Parser::new(input, max_query_size).request()
}

/// As [`parse`], for a client's statement.
pub fn parse_with(input: &[u8], max_query_size: usize, parameters: Parameters) -> Result<Parsed> {
    Parser::new(input, max_query_size).with(Some(parameters)).request()
}

pub fn parse_expression(input: &[u8]) -> Result<Expr> {
    parse_expression_with(input, None)
}

/// Parses a text that is one expression.
pub fn parse_expression_with(input: &[u8], parameters: Option<Parameters>) -> Result<Expr> {
    let mut parser = Parser::new(input, DEFAULT_MAX_QUERY_SIZE).with(parameters);
    let expr = parser.aliased_expression()?;
    parser.end()?;
    Ok(expr)
}

/// Parses a text that is one command of an ALTER.
pub fn parse_alter_command(input: &str) -> Result<AlterCommand> {
    let mut parser = Parser::new(input.as_bytes(), input.len());
    let command = parser.bracketed_command()?;
    parser.end()?;
    Ok(command)
}

/// Parses the value of a setting that is a map: `{'key': 'value', ...}`.
pub fn parse_map(input: &str) -> Result<Vec<(String, String)>> {
    let mut parser = Parser::new(input.as_bytes(), input.len());
    let entries = parser.string_map()?;
    parser.end()?;
    Ok(entries)
}

/// The error for valid ClickHouse that rafthouse does not carry out.
pub(crate) fn unsupported(what: &str) -> Error {
    Error::new(Code::NOT_IMPLEMENTED, format!("{what} is not supported"))
}

pub(crate) fn too_deep() -> Error {
    Error::new(Code::TOO_DEEP_AST, format!("An expression has more than {MAX_DEPTH} levels"))
}

pub(crate) fn too_big() -> Error {
    Error::new(Code::TOO_BIG_AST, format!("The query expands to more than {MAX_ELEMENTS} elements"))
}
