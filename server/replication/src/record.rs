//! The text in our znodes: lines of `key: value`, as ClickHouse writes them, the first giving the format's version.

use std::fmt::{Display, Write};
use std::str::FromStr;

use rafthouse_keeper::Tree;
use rafthouse_types::{Error, Result, bail, error};

const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

/// Builds a record. Values may hold any text. The default one continues another.
#[derive(Default)]
pub struct RecordWriter(String);

impl RecordWriter {
    pub fn new(version: u32) -> Self {
        Self(format!("format version: {version}\n"))
    }

    pub fn field(mut self, key: &str, value: impl Display) -> Self {
        let value = value.to_string().replace('\\', "\\\\").replace('\n', "\\n");
        writeln!(self.0, "{key}: {value}").expect("a String takes any text");
        self
    }

    pub fn finish(self) -> String {
        self.0
    }
}

pub struct Record<'a>(&'a str);

impl<'a> Record<'a> {
    pub fn parse(data: &'a [u8], version: u32) -> Result<Self> {
        let record = Self(str::from_utf8(data).map_err(|_| malformed("is not text", &String::from_utf8_lossy(data)))?);
        let found: u32 = record.field("format version")?;
        if found != version {
            bail!(UNKNOWN_FORMAT_VERSION, "A znode has format version {found}, and this release reads {version}");
        }
        Ok(record)
    }

    pub fn lines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.0.split_terminator('\n')
    }

    pub fn optional(&self, key: &str) -> Option<String> {
        let escaped = self.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))?;
        Some(escaped.split("\\\\").map(|piece| piece.replace("\\n", "\n")).collect::<Vec<_>>().join("\\"))
    }

    pub fn field<T: FromStr>(&self, key: &str) -> Result<T> {
        self.optional(key).and_then(|value| value.parse().ok()).ok_or_else(|| self.lacks(key))
    }

    /// In Unix seconds.
    pub fn time(&self, key: &str) -> Result<i64> {
        let time = chrono::NaiveDateTime::parse_from_str(&self.field::<String>(key)?, TIME_FORMAT);
        Ok(time.map_err(|_| self.lacks(key))?.and_utc().timestamp())
    }

    pub fn lacks(&self, what: &str) -> Error {
        malformed(&format!("has no valid {what}"), self.0)
    }
}

fn malformed(fault: &str, text: &str) -> Error {
    error!(UNEXPECTED_NODE_IN_ZOOKEEPER, "A znode {fault}: {text:?}")
}

pub fn time_text(unix_seconds: i64) -> impl Display {
    chrono::DateTime::from_timestamp(unix_seconds, 0).unwrap_or_default().format(TIME_FORMAT)
}

/// The number that a znode holds, if it holds one.
pub fn number_at<T: FromStr>(tree: &Tree, path: &str) -> Option<T> {
    str::from_utf8(tree.get(path)?.0).ok()?.parse().ok()
}

/// The number at the end of a sequential node's name.
pub fn sequence_number(name: &str) -> Option<u64> {
    name.rsplit_once('-')?.1.parse().ok()
}

#[cfg(test)]
mod tests {
    use rafthouse_types::Code;

    use super::*;

    #[test]
    fn any_text_comes_back_and_cannot_forge_a_field() {
        for value in ["", "a\nport: 1", "\\n", "\\\n\\\\n\\", "é: \r"] {
            let text = RecordWriter::new(1).field("table", value).field("port", 2).finish();
            let record = Record::parse(text.as_bytes(), 1).unwrap();
            assert_eq!(record.field::<String>("table").unwrap(), value);
            assert_eq!(record.field::<u16>("port").unwrap(), 2);
        }
    }

    #[test]
    fn another_version_is_refused() {
        assert_eq!(Record::parse(b"format version: 2\n", 1).err().unwrap().code, Code::UNKNOWN_FORMAT_VERSION);
        assert_eq!(Record::parse(b"", 1).err().unwrap().code, Code::UNEXPECTED_NODE_IN_ZOOKEEPER);
    }
}
