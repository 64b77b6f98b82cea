//! ADD INDEX and DROP INDEX, on a table's list of indexes.

use rafthouse_types::{Result, bail, error};

use crate::parser::{ColumnPosition, IndexDefinition, quote_identifier};

pub fn add(
    indexes: &mut Vec<IndexDefinition>,
    index: &IndexDefinition,
    if_not_exists: bool,
    position: Option<&ColumnPosition>,
) -> Result<()> {
    let at = match position {
        _ if if_not_exists && find(indexes, &index.name).is_ok() => return Ok(()),
        _ if find(indexes, &index.name).is_ok() => {
            bail!(ILLEGAL_COLUMN, "There is an index {} already", quote_identifier(&index.name))
        }
        None => indexes.len(),
        Some(ColumnPosition::First) => 0,
        Some(ColumnPosition::After(name)) => find(indexes, name)? + 1,
    };
    indexes.insert(at, index.clone());
    Ok(())
}

pub fn remove(indexes: &mut Vec<IndexDefinition>, name: &str, if_exists: bool) -> Result<()> {
    match find(indexes, name) {
        Err(_) if if_exists => Ok(()),
        found => found.map(|at| drop(indexes.remove(at))),
    }
}

fn find(indexes: &[IndexDefinition], name: &str) -> Result<usize> {
    let found = indexes.iter().position(|index| index.name == name);
    found.ok_or_else(|| error!(BAD_ARGUMENTS, "There is no index {}", quote_identifier(name)))
}
