//! The one place that turns values into bytes, for peers and for disk.
//!
//! The encoding (bincode's standard one: little-endian, variable-length integers) does not describe itself. A stored
//! type may gain enum variants at the end; any other change to it needs a new format version.

use std::io::{self, Write};

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most that decoding one value may allocate, so that a damaged length cannot exhaust memory.
pub const DECODED_SIZE_MAX: usize = 1 << 30;

const CONFIG: Configuration<LittleEndian, Varint, Limit<DECODED_SIZE_MAX>> = bincode::config::standard().with_limit();

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("malformed record: {0}")]
    Malformed(String),
    #[error("{format} has format version {found}, and this release reads version {supported}: run a newer release")]
    Version { format: &'static str, found: u8, supported: u8 },
}

impl From<DecodeError> for io::Error {
    fn from(error: DecodeError) -> Self {
        let kind = match error {
            DecodeError::Malformed(_) => io::ErrorKind::InvalidData,
            DecodeError::Version { .. } => io::ErrorKind::Unsupported,
        };
        io::Error::new(kind, error)
    }
}

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

/// Appends the value to an in-memory buffer.
pub fn encode_into<T: Serialize + ?Sized>(value: &T, buffer: &mut impl Write) {
    bincode::serde::encode_into_std_write(value, buffer, CONFIG).expect("plain data encodes into memory");
}

/// Decodes a value that fills `bytes` exactly.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    match decode_prefix(bytes)? {
        (value, []) => Ok(value),
        (_, rest) => Err(DecodeError::Malformed(format!("{} bytes follow its end", rest.len()))),
    }
}

/// Decodes a value from the start of `bytes`, and returns what follows it.
pub fn decode_prefix<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8]), DecodeError> {
    let (value, size) =
        bincode::serde::decode_from_slice(bytes, CONFIG).map_err(|error| DecodeError::Malformed(error.to_string()))?;
    Ok((value, &bytes[size..]))
}

/// A stored format: each record is its version byte, then the value.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What the record is, for messages: "the Raft log".
    pub name: &'static str,
    pub version: u8,
}

impl Format {
    pub fn encode<T: Serialize + ?Sized>(self, value: &T) -> Vec<u8> {
        let mut bytes = vec![self.version];
        encode_into(value, &mut bytes);
        bytes
    }

    pub fn decode<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<T, DecodeError> {
        match bytes.split_first() {
            Some((&found, value)) if found == self.version => decode(value),
            Some((&found, _)) => Err(DecodeError::Version { format: self.name, found, supported: self.version }),
            None => Err(DecodeError::Malformed(format!("{} is empty", self.name))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format { name: "the test record", version: 1 };

    #[test]
    fn stored_bytes_do_not_change() {
        let value = (300_u64, "ab".to_string(), Some(-1_i32));
        let bytes = FORMAT.encode(&value);
        assert_eq!(bytes, [1, 251, 44, 1, 2, b'a', b'b', 1, 1]);
        assert_eq!(FORMAT.decode::<(u64, String, Option<i32>)>(&bytes).unwrap(), value);
    }

    #[test]
    fn a_newer_version_is_refused_by_name() {
        let error = FORMAT.decode::<u8>(&[2, 0]).unwrap_err();
        assert!(error.to_string().starts_with("the test record has format version 2"), "{error}");
    }

    #[test]
    fn damaged_records_are_errors() {
        assert!(decode::<u8>(&[1, 2]).is_err());
        assert!(decode::<String>(&[5, b'a']).is_err());
        assert!(decode::<String>(&[253, 255, 255, 255, 255, 255, 255, 255, 127]).is_err());
    }
}
