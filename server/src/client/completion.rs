//! The line editor's knowledge of SQL: what Tab offers, and whether Enter ends the input.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::time::Duration;

use arrow::array::AsArray;
use rafthouse_protocol::Block;
use rafthouse_sql::{ClientState, KEYWORDS, quote_identifier};
use rafthouse_types::{Result, error};
use rustyline::completion::{Completer, extract_word};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::connection::{Address, Connection};
use crate::terminal::printable;

/// The prompt takes no keys meanwhile.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// The system tables whose column `name` holds words of the language.
const VOCABULARY: &[&str] =
    &["functions", "table_functions", "table_engines", "data_type_families", "formats", "settings"];
/// Those where it holds names that users chose.
const OBJECTS: &[&str] = &["databases", "tables", "columns"];

pub struct Completion {
    address: Address,
    state: ClientState,
    /// Fetched at the first Tab of each input, so they are never stale.
    names: OnceCell<Vec<Name>>,
}

struct Name {
    text: String,
    /// As it is written in SQL.
    written: String,
}

impl Completion {
    pub fn new(address: Address, state: ClientState) -> Self {
        Self { address, state, names: OnceCell::new() }
    }

    fn names(&self) -> &[Name] {
        self.names.get_or_init(|| {
            let names =
                Handle::current().block_on(async { timeout(LOOKUP_TIMEOUT, fetch(self.address.clone())).await });
            // Keywords are still offered, and the next statement will say what is wrong.
            names.ok().and_then(Result::ok).unwrap_or_default()
        })
    }
}

/// On a connection of its own, which the session's settings do not limit.
async fn fetch(address: Address) -> Result<Vec<Name>> {
    let opened = spawn_blocking(move || Connection::open(&address, "system")).await;
    let mut connection = opened.map_err(|cause| error!(LOGICAL_ERROR, "{cause}"))??;
    let mut names = Vec::new();
    for table in VOCABULARY.iter().chain(OBJECTS) {
        let sql = format!("SELECT DISTINCT name FROM {table} SETTINGS log_queries = 0");
        for Block { batch, .. } in connection.ask(sql).await? {
            let values = batch.columns().iter().filter_map(|column| column.as_binary_view_opt()).flatten().flatten();
            // The editor would show a name as it is.
            let texts = values.filter_map(|value| Some(printable(value)).filter(|text| text.as_bytes() == value));
            names.extend(texts.map(|text| {
                let written = if OBJECTS.contains(table) { quote_identifier(&text).to_string() } else { text.clone() };
                Name { text, written }
            }));
        }
    }
    Ok(names)
}

/// Words that match in case too are preferred. A keyword takes the case that it was begun in.
fn candidates(typed: &str, names: &[Name]) -> Vec<String> {
    let in_case = |word: &str| if typed.contains(char::is_uppercase) { word.into() } else { word.to_lowercase() };
    let keywords: Vec<_> =
        KEYWORDS.split(' ').map(|word| Name { text: in_case(word), written: in_case(word) }).collect();
    let matching = |matches: &dyn Fn(&str) -> bool| -> BTreeSet<_> {
        keywords.iter().chain(names).filter(|name| matches(&name.text)).map(|name| name.written.clone()).collect()
    };
    let (exact, lowered) = (matching(&|text| text.starts_with(typed)), typed.to_lowercase());
    Vec::from_iter(if exact.is_empty() { matching(&|text| text.to_lowercase().starts_with(&lowered)) } else { exact })
}

impl Completer for Completion {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let (start, word) =
            extract_word(line, cursor, None, |character| !character.is_alphanumeric() && character != '_');
        Ok((start, if word.is_empty() { Vec::new() } else { candidates(word, self.names()) }))
    }
}

impl Validator for Completion {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_complete = super::is_exit(context.input()) || self.state.is_complete(context.input().as_bytes());
        Ok(if is_complete { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Hinter for Completion {
    type Hint = String;
}
impl Highlighter for Completion {}
impl Helper for Completion {}
