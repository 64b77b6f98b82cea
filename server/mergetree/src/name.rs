//! Names of parts and of stages.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use rafthouse_types::{Code, Error, Result};
use serde::{Deserialize, Serialize};

/// `<partition id>_<min block>_<max block>_<level>[_<mutation>]`. Names sort by partition, then by block.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartName {
    pub partition_id: String,
    pub min_block: u64,
    pub max_block: u64,
    pub level: u32,
    /// The last mutation applied, or 0.
    pub mutation: u64,
}

impl PartName {
    /// The name of a freshly inserted part.
    pub fn new(partition_id: impl Into<String>, block: u64) -> Self {
        Self { partition_id: partition_id.into(), min_block: block, max_block: block, level: 0, mutation: 0 }
    }

    /// Whether this part makes `other` redundant. Every part covers itself.
    pub fn covers(&self, other: &Self) -> bool {
        self.min_block <= other.min_block
            && self.max_block >= other.max_block
            && self.level >= other.level
            && self.mutation >= other.mutation
            && self.partition_id == other.partition_id
    }

    /// Whether the two have a block in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.min_block <= other.max_block
            && other.min_block <= self.max_block
            && self.partition_id == other.partition_id
    }

    /// The name of the merge of `sources`, or `None` unless there are some and they share a partition.
    pub fn merged<'a>(sources: impl IntoIterator<Item = &'a PartName>) -> Option<Self> {
        let mut sources = sources.into_iter();
        let mut merged = sources.next()?.clone();
        for source in sources {
            if source.partition_id != merged.partition_id {
                return None;
            }
            merged.min_block = merged.min_block.min(source.min_block);
            merged.max_block = merged.max_block.max(source.max_block);
            merged.level = merged.level.max(source.level);
            merged.mutation = merged.mutation.max(source.mutation);
        }
        merged.level = merged.level.saturating_add(1);
        Some(merged)
    }

    /// Whether some key could give this id. An IPv4 that is Nullable or LowCardinality is written in quotes.
    pub fn is_partition_id(id: &str) -> bool {
        let is_address = |text: &str| Some(text.strip_prefix('\'')?.strip_suffix('\'')?.parse::<Ipv4Addr>().is_ok());
        let is_element = |text: &str| is_address(text).unwrap_or(text.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        !id.is_empty() && id.split('-').all(is_element)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('_');
        let name = Self {
            partition_id: fields.next()?.to_owned(),
            min_block: fields.next()?.parse().ok()?,
            max_block: fields.next()?.parse().ok()?,
            level: fields.next()?.parse().ok()?,
            mutation: fields.next().map_or(Some(0), |field| field.parse().ok())?,
        };
        // Printing it back refuses signs, leading zeros and extra fields: one part has one name.
        (Self::is_partition_id(&name.partition_id) && name.min_block <= name.max_block && name.to_string() == text)
            .then_some(name)
    }
}

impl fmt::Display for PartName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}_{}", self.partition_id, self.min_block, self.max_block, self.level)?;
        if self.mutation != 0 {
            write!(f, "_{}", self.mutation)?;
        }
        Ok(())
    }
}

impl FromStr for PartName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| Error::new(Code::BAD_DATA_PART_NAME, format!("Unexpected part name: {text}")))
    }
}

/// Identifies the parts of one statement between staging and publishing. Printed as 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StageId(pub u128);

impl fmt::Display for StageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for StageId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let id = u128::from_str_radix(text, 16);
        id.map(Self).map_err(|_| Error::new(Code::BAD_ARGUMENTS, format!("Unexpected stage id: {text}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> PartName {
        text.parse().unwrap()
    }

    #[test]
    fn only_canonical_names_parse() {
        for text in ["all_1_1_0", "20220224-2--2_0_7_3", "200002_1_5_2_6", "'1.2.3.4'-1_1_1_0"] {
            assert_eq!(name(text).to_string(), text);
        }
        for text in ["", "all_1_1", "_1_1_0", "../x_1_1_0", "a_2_1_0", "a_01_1_0", "a_+1_1_0", "a_1_1_0_2_3"] {
            assert_eq!(text.parse::<PartName>().unwrap_err().code, Code::BAD_DATA_PART_NAME, "{text}");
        }
    }

    #[test]
    fn a_merge_covers_its_sources_and_nothing_else() {
        let sources = [name("a_1_3_2"), name("a_5_5_0")];
        let merged = PartName::merged(&sources).unwrap();
        assert_eq!(merged, name("a_1_5_3"));
        assert!(sources.iter().all(|source| merged.covers(source) && !source.covers(&merged)));
        assert!(["b_2_2_0", "a_5_6_1", "a_1_5_4", "a_1_5_3_9"].iter().all(|other| !merged.covers(&name(other))));
        assert_eq!(PartName::merged(&[name("a_1_1_0"), name("b_2_2_0")]), None);
    }
}
