//! A table's SETTINGS, under ClickHouse's names and with its defaults.

use std::ops::RangeInclusive;

use rafthouse_types::{Code, Error, Result, bail};

/// A frame is decoded whole, so this bounds the memory of each stream being read.
const MAX_FRAME_BYTES: u64 = 64 << 20;
/// A merge holds a granule of each source in memory.
const MAX_MERGE_SOURCES: u64 = 1_000;
/// ClickHouse's settings for the layout of parts, each with the one value that describes ours.
const FIXED: [(&str, &str); 9] = [
    ("auto_statistics_types", ""),
    ("compress_marks", "0"),
    ("compress_primary_key", "0"),
    ("default_compression_codec", "LZ4"),
    ("enable_adaptive_codec_selection", "0"),
    ("packed_skip_index_max_bytes", "0"),
    ("ratio_of_defaults_for_sparse_serialization", "1"),
    ("serialization_info_version", "basic"),
    ("use_minimalistic_part_header_in_zookeeper", "1"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub index_granularity: usize,
    /// 0 leaves the bytes of a granule unlimited.
    pub index_granularity_bytes: u64,
    pub min_index_granularity_bytes: u64,
    pub min_bytes_for_wide_part: u64,
    pub min_rows_for_wide_part: u64,
    pub min_compress_block_size: usize,
    pub max_compress_block_size: usize,
    pub allow_nullable_key: bool,
    pub allow_dimensions_outside_sorting_key: bool,
    pub allow_floating_point_partition_key: bool,
    pub max_parts_to_merge_at_once: usize,
    pub max_bytes_to_merge_at_max_space_in_pool: u64,
    /// In seconds.
    pub merge_with_ttl_timeout: u64,
    pub ttl_only_drop_parts: bool,
    pub storage_policy: String,
    pub replicated_deduplication_window: u64,
    pub replicated_deduplication_window_seconds: u64,
    pub replicated_can_become_leader: bool,
    /// For how many seconds a replica waits for the leader's result before it does a merge or a mutation itself.
    pub execute_merges_on_single_replica_time_threshold: u64,
    pub finished_mutations_to_keep: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            index_granularity: 8192,
            index_granularity_bytes: 10 << 20,
            min_index_granularity_bytes: 1024,
            min_bytes_for_wide_part: 10 << 20,
            min_rows_for_wide_part: 0,
            min_compress_block_size: 64 << 10,
            max_compress_block_size: 1 << 20,
            allow_nullable_key: false,
            allow_dimensions_outside_sorting_key: false,
            allow_floating_point_partition_key: false,
            max_parts_to_merge_at_once: 100,
            max_bytes_to_merge_at_max_space_in_pool: 150 << 30,
            merge_with_ttl_timeout: 14_400,
            ttl_only_drop_parts: false,
            storage_policy: crate::DEFAULT_STORAGE.into(),
            replicated_deduplication_window: 10_000,
            replicated_deduplication_window_seconds: 3_600,
            replicated_can_become_leader: true,
            execute_merges_on_single_replica_time_threshold: 0,
            finished_mutations_to_keep: 100,
        }
    }
}

impl Settings {
    /// Sets one setting from its unquoted text. A setting that is not carried out is refused.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let refuse = |expected: &str| {
            Error::new(Code::BAD_ARGUMENTS, format!("Setting {name} must be {expected}, not '{value}'"))
        };
        let within = |range: RangeInclusive<u64>| {
            let number = value.parse().ok().filter(|number| range.contains(number));
            number.ok_or_else(|| refuse(&format!("an integer from {} to {}", range.start(), range.end())))
        };
        let number = || within(0..=u64::MAX);
        let flag = || match value.to_ascii_lowercase().as_str() {
            "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err(refuse("0 or 1")),
        };
        // For these, 0 stands for the default.
        let size = |range, default| if value == "0" { Ok(default) } else { within(range).map(|size| size as usize) };
        let defaults = Self::default();
        match name {
            "index_granularity" => self.index_granularity = within(1..=u32::MAX.into())? as usize,
            "index_granularity_bytes" => self.index_granularity_bytes = number()?,
            "min_index_granularity_bytes" => self.min_index_granularity_bytes = number()?,
            // It matters only to a table with parts whose marks lack row counts, and such parts are converted.
            "enable_mixed_granularity_parts" => _ = flag()?,
            "min_bytes_for_wide_part" => self.min_bytes_for_wide_part = number()?,
            "min_rows_for_wide_part" => self.min_rows_for_wide_part = number()?,
            "min_compress_block_size" => {
                self.min_compress_block_size = size(1..=MAX_FRAME_BYTES, defaults.min_compress_block_size)?;
            }
            "max_compress_block_size" => {
                self.max_compress_block_size = size(1..=MAX_FRAME_BYTES, defaults.max_compress_block_size)?;
            }
            "allow_nullable_key" => self.allow_nullable_key = flag()?,
            "allow_dimensions_outside_sorting_key" => self.allow_dimensions_outside_sorting_key = flag()?,
            "allow_floating_point_partition_key" => self.allow_floating_point_partition_key = flag()?,
            "max_parts_to_merge_at_once" => {
                self.max_parts_to_merge_at_once = size(2..=MAX_MERGE_SOURCES, defaults.max_parts_to_merge_at_once)?;
            }
            "max_bytes_to_merge_at_max_space_in_pool" => self.max_bytes_to_merge_at_max_space_in_pool = number()?,
            "merge_with_ttl_timeout" => self.merge_with_ttl_timeout = number()?,
            "ttl_only_drop_parts" => self.ttl_only_drop_parts = flag()?,
            "storage_policy" => self.storage_policy = value.into(),
            "replicated_deduplication_window" => self.replicated_deduplication_window = number()?,
            "replicated_deduplication_window_seconds" => self.replicated_deduplication_window_seconds = number()?,
            "replicated_can_become_leader" => self.replicated_can_become_leader = flag()?,
            "execute_merges_on_single_replica_time_threshold" => {
                self.execute_merges_on_single_replica_time_threshold = number()?;
            }
            "finished_mutations_to_keep" => self.finished_mutations_to_keep = within(1..=10_000)? as usize,
            _ => match FIXED.iter().find(|(fixed, _)| *fixed == name) {
                Some((_, only)) if value == *only => {}
                Some((_, only)) => return Err(refuse(&format!("'{only}'"))),
                None => bail!(UNKNOWN_SETTING, "Unknown or unsupported table setting {name}"),
            },
        }
        Ok(())
    }

    /// Refuses settings that do not go together.
    pub fn check(&self) -> Result<()> {
        let (bytes, least) = (self.index_granularity_bytes, self.min_index_granularity_bytes);
        if (1..least).contains(&bytes) {
            bail!(BAD_ARGUMENTS, "index_granularity_bytes is {bytes}, below min_index_granularity_bytes of {least}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_names_and_values_are_refused_by_name() {
        let mut settings = Settings::default();
        for (name, value, code) in [
            ("disk", "cold", Code::UNKNOWN_SETTING),
            ("index_granularity", "0", Code::BAD_ARGUMENTS),
            ("min_bytes_for_wide_part", "-1", Code::BAD_ARGUMENTS),
            ("max_compress_block_size", "4294967296", Code::BAD_ARGUMENTS),
            ("allow_nullable_key", "maybe", Code::BAD_ARGUMENTS),
        ] {
            let error = settings.set(name, value).unwrap_err();
            assert!(error.code == code && error.message.contains(name), "{error}");
        }
        assert_eq!(settings, Settings::default());
    }
}
