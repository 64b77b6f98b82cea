//! Where a replica is in the keeper: the arguments of ReplicatedMergeTree, and their macros.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use rafthouse_common::random::{Random, SystemRandom};
use rafthouse_mergetree::escape_file_name;
use rafthouse_types::{Code, Error, Result, bail, error};

use super::family::{is_replicated, split_address};
use crate::catalog::{Table, TableId};
use crate::parser::{CreateTable, Expr, Literal};

const DEFAULT_PATH: &str = "/clickhouse/tables/{shard}/{database}/{table}";
const DEFAULT_NAME: &str = "{replica}";

pub(super) const NO_ELEMENTS_IN_CONFIG: Code = Code::new(139, "NO_ELEMENTS_IN_CONFIG", 500);

type Macros = BTreeMap<String, String>;

/// Where in the keeper a replica is registered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicaAddress {
    pub path: String,
    pub name: String,
}

impl ReplicaAddress {
    /// `None` for a table that is not replicated.
    pub fn of(create: &CreateTable) -> Option<Self> {
        let engine = create.engine.as_ref().filter(|engine| is_replicated(&engine.name))?;
        Self::from_arguments(&engine.arguments).ok()
    }

    pub(super) fn from_arguments(arguments: &[Expr]) -> Result<Self> {
        let text = |argument: &Expr| match argument {
            Expr::Literal(Literal::String(bytes)) => String::from_utf8(bytes.clone()).ok(),
            _ => None,
        };
        match split_address(arguments).0.iter().map(text).collect::<Option<Vec<_>>>().map(<[String; 2]>::try_from) {
            Some(Ok([path, name])) => Ok(Self { path, name }),
            _ => bail!(
                BAD_ARGUMENTS,
                "A replicated engine's arguments start with two strings, path and replica, or with none"
            ),
        }
    }
}

impl fmt::Display for ReplicaAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/replicas/{}", self.path, self.name)
    }
}

/// The engine's arguments, starting with the path and the replica's name, whose macros are expanded.
pub fn expand_arguments(arguments: &[Expr], id: &TableId, mut macros: Macros) -> Result<Vec<Expr>> {
    let (address, own) = split_address(arguments);
    let written = match address {
        [] => ReplicaAddress { path: DEFAULT_PATH.into(), name: DEFAULT_NAME.into() },
        arguments => ReplicaAddress::from_arguments(arguments)?,
    };
    macros.extend([("database".into(), path_component(&id.database)), ("table".into(), path_component(&id.table))]);
    let (path, name) = (expand_macros(&written.path, &macros)?, expand_macros(&written.name, &macros)?);
    if name.is_empty() {
        bail!(NO_REPLICA_NAME_GIVEN, "The replica's name is empty");
    }
    Ok([&[Expr::string(path.trim_end_matches('/')), Expr::string(name)], own].concat())
}

/// Keeps a name such as `t/log` or `..` from reaching into another table's nodes.
fn path_component(name: &str) -> String {
    let is_plain = name.chars().all(|character| character.is_alphanumeric() || "_-".contains(character));
    if is_plain { name.into() } else { escape_file_name(name) }
}

pub fn expand_macros(template: &str, macros: &Macros) -> Result<String> {
    let mut pieces = template.split('{');
    let mut expanded = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (name, rest) =
            piece.split_once('}').ok_or_else(|| error!(SYNTAX_ERROR, "Unbalanced {{ in '{template}'"))?;
        let Some(value) = macros.get(name) else {
            let known = Vec::from_iter(macros.keys().map(String::as_str)).join(", ");
            let message = format!(
                "No macro '{name}' in '{template}'; there are {known} and, in a path ON CLUSTER, uuid. --macro adds one"
            );
            return Err(Error::new(NO_ELEMENTS_IN_CONFIG, message));
        };
        expanded.extend([value, rest]);
    }
    Ok(expanded)
}

/// Gives a replicated table without a path one that none of `tables` has. A table keeps its path when it is
/// renamed and while it is being replaced, so the default path of a name may be taken: `.2`, `.3`... then follow it.
/// Nodes that have run the same statements choose alike.
pub fn choose_path(id: &TableId, create: &mut CreateTable, tables: &[Arc<Table>], macros: Macros) -> Result<()> {
    let replaces = create.mode.replaces();
    let Some(engine) =
        create.engine.as_mut().filter(|it| is_replicated(&it.name) && split_address(&it.arguments).0.is_empty())
    else {
        return Ok(());
    };
    let default = default_path(id, macros)?;
    let generation = |table: &Arc<Table>| generation_of(&table.address()?.path, &default);
    // ON CLUSTER, a node that lacks the table must join those that have it.
    let own = tables.iter().find(|table| table.id == *id && !replaces).and_then(generation);
    let next = || tables.iter().filter_map(generation).max().map_or(1, |last| last.saturating_add(1));
    if let chosen @ 2.. = own.unwrap_or_else(next) {
        engine.arguments.splice(..0, [Expr::string(format!("{DEFAULT_PATH}.{chosen}")), Expr::string(DEFAULT_NAME)]);
    }
    Ok(())
}

/// Whether the table's path is one that [`choose_path`] gave it.
pub fn has_default_path(table: &Table, macros: Macros) -> bool {
    let (Some(address), Some(place)) = (table.address(), &table.place) else { return false };
    default_path(&place.origin, macros).is_ok_and(|default| generation_of(&address.path, &default).is_some())
}

fn default_path(id: &TableId, macros: Macros) -> Result<String> {
    Ok(ReplicaAddress::from_arguments(&expand_arguments(&[], id, macros)?)?.path)
}

fn generation_of(path: &str, default: &str) -> Option<u64> {
    match path.strip_prefix(default)? {
        "" => Some(1),
        suffix => suffix.strip_prefix('.')?.parse().ok(),
    }
}

/// Expands `{uuid}`, which must be done once for all the nodes of an ON CLUSTER statement.
pub fn expand_uuid(create: &mut CreateTable) {
    let hex = format!("{:016x}{:016x}", SystemRandom.next_u64(), SystemRandom.next_u64());
    let uuid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
    if let Some(ReplicaAddress { path, name }) = ReplicaAddress::of(create)
        && let Some(engine) = &mut create.engine
    {
        engine.arguments.splice(..2, [path, name].map(|text| Expr::string(text.replace("{uuid}", &uuid))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(arguments: &[&str], table: &str) -> Result<String> {
        let arguments: Vec<_> = arguments.iter().map(|text| Expr::string(*text)).collect();
        let macros = Macros::from([("shard".into(), "2".into()), ("replica".into(), "r1".into())]);
        let arguments = expand_arguments(&arguments, &TableId::new("d", table), macros)?;
        Ok(ReplicaAddress::from_arguments(&arguments)?.to_string())
    }

    #[test]
    fn macros_are_expanded_once() {
        assert_eq!(expanded(&[], "my-t").unwrap(), "/clickhouse/tables/2/d/my-t/replicas/r1");
        assert_eq!(expanded(&["/{shard}{table}/", "{replica}_x"], "t").unwrap(), "/2t/replicas/r1_x");
        assert_eq!(expanded(&["/a/{table}", "r"], "{shard}").unwrap(), "/a/%7Bshard%7D/replicas/r");
    }

    #[test]
    fn a_table_name_stays_one_path_component() {
        assert_eq!(expanded(&["/a/{table}", "r"], "t/log").unwrap(), "/a/t%2Flog/replicas/r");
        assert_eq!(expanded(&["/a/{table}", "r"], "..").unwrap(), "/a/%2E%2E/replicas/r");
    }

    #[test]
    fn bad_arguments_have_clickhouses_codes() {
        for (arguments, code) in [(&["/a"][..], 36), (&["/{x}", "r"], 139), (&["/{shard", "r"], 62), (&["/a", ""], 237)]
        {
            assert_eq!(expanded(arguments, "t").unwrap_err().code.number, code, "{arguments:?}");
        }
    }
}
