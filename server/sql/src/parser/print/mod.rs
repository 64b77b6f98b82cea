//! The syntax tree as canonical SQL, laid out as ClickHouse lays it out. Stored definitions are this text, so it must
//! always parse back to the tree it came from.

mod alter;
mod cluster;
mod create;
mod index;
mod partition;
mod query;
mod select;
mod statement;
mod ttl;

use std::fmt::{self, Display, Formatter};

pub use self::select::window_text;
use super::Literal;
use super::cursor::{is_one_of, is_reserved};
use super::literal::write_quoted;

/// Names that are not reserved, but that some place in the grammar would take for a keyword.
const AMBIGUOUS: &[&str] = &[
    "BOTH",
    "CASE",
    "DATABASE",
    "DISTINCT",
    "FUNCTION",
    "INTERVAL",
    "LEADING",
    "RECURSIVE",
    "TABLE",
    "TOP",
    "TRAILING",
    "VALUES",
];

fn is_word(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && Literal::named_float(name).is_none()
}

/// A name as SQL: in backquotes unless it is a plain word that cannot be misread.
pub fn quote_identifier(name: &str) -> String {
    Name(name).to_string()
}

struct Name<'a>(&'a str);

impl Display for Name<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Name(name) = *self;
        if is_word(name) && !is_reserved(name) && !is_one_of(name, AMBIGUOUS) && Literal::named(name).is_none() {
            return out.write_str(name);
        }
        write_quoted(out, name.as_bytes(), '`')
    }
}

fn string(text: &str) -> impl Display {
    fmt::from_fn(move |out| write_quoted(out, text.as_bytes(), '\''))
}

fn joined<T: Display>(items: impl IntoIterator<Item = T> + Clone, separator: &str) -> impl Display {
    fmt::from_fn(move |out| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(index, item)| write!(out, "{}{item}", if index == 0 { "" } else { separator }))
    })
}

fn list<T: Display>(items: &[T]) -> Option<impl Display> {
    (!items.is_empty()).then(|| joined(items, ", "))
}

/// `keywords` and `value`, or nothing.
fn clause(keywords: &str, value: Option<impl Display>) -> impl Display {
    fmt::from_fn(move |out| value.as_ref().map_or(Ok(()), |value| write!(out, "{keywords}{value}")))
}

fn flag(keywords: &str, present: bool) -> &str {
    if present { keywords } else { "" }
}
