//! A wide part's `checksums.txt`, in ClickHouse's format 4.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};

use rafthouse_types::frame::{Method, read_frames, write_frame};
use rafthouse_types::hash::{FileHasher, sip_hash_128};
use rafthouse_types::row_binary::{read_array, read_string, read_varint, write_string, write_varint};
use rafthouse_types::{Result, bail, error};

const HEADER: &[u8] = b"checksums format version: 4\n";
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Digest {
    pub bytes: u64,
    pub hash: u128,
}

impl Digest {
    pub fn of(content: &[u8]) -> Self {
        Self { bytes: content.len() as u64, hash: FileHasher::hash(content) }
    }

    pub fn of_file(file: File) -> io::Result<Self> {
        let (mut file, mut hasher) = (BufReader::with_capacity(BUFFER_BYTES, file), FileHasher::new());
        while let chunk @ [_, ..] = file.fill_buf()? {
            hasher.update(chunk);
            file.consume(file.buffer().len());
        }
        Ok(Self::from_hasher(&hasher))
    }

    pub fn from_hasher(hasher: &FileHasher) -> Self {
        Self { bytes: hasher.bytes(), hash: hasher.finish() }
    }

    fn write(self, out: &mut Vec<u8>) {
        write_varint(out, self.bytes);
        out.extend(self.hash.to_le_bytes());
    }

    fn read(input: &mut &[u8]) -> Result<Self> {
        Ok(Self { bytes: read_varint(input)?, hash: u128::from_le_bytes(read_array(input)?) })
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub stored: Digest,
    /// For a file made of frames.
    pub decoded: Option<Digest>,
}

#[derive(Default)]
pub struct Checksums(pub BTreeMap<String, Entry>);

impl Checksums {
    pub fn entry(&self, name: &str) -> Result<Entry> {
        self.0.get(name).copied().ok_or_else(|| error!(NO_FILE_IN_DATA_PART, "The part has no file {name}"))
    }

    /// ClickHouse's `hash_of_all_files`.
    pub fn total(&self) -> u128 {
        let mut listing = Vec::new();
        for (name, entry) in &self.0 {
            listing.extend((name.len() as u64).to_le_bytes());
            listing.extend(name.as_bytes());
            listing.extend(entry.stored.hash.to_le_bytes());
        }
        sip_hash_128(&listing)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut listing = Vec::new();
        write_varint(&mut listing, self.0.len() as u64);
        for (name, entry) in &self.0 {
            write_string(&mut listing, name.as_bytes());
            entry.stored.write(&mut listing);
            listing.push(entry.decoded.is_some().into());
            entry.decoded.into_iter().for_each(|decoded| decoded.write(&mut listing));
        }
        let mut file = HEADER.to_vec();
        write_frame(&mut file, Method::Lz4, &listing);
        file
    }

    pub fn decode(file: &[u8]) -> Result<Self> {
        let Some(frames) = file.strip_prefix(HEADER) else {
            bail!(CORRUPTED_DATA, "checksums.txt is not of version 4")
        };
        let listing = read_frames(frames)?;
        let input = &mut &listing[..];
        let entries = (0..read_varint(input)?).map(|_| {
            let name = String::from_utf8_lossy(read_string(input)?).into_owned();
            let stored = Digest::read(input)?;
            let decoded = (read_array(input)? != [0]).then(|| Digest::read(input)).transpose()?;
            Ok((name, Entry { stored, decoded }))
        });
        entries.collect::<Result<_>>().map(Self)
    }
}
