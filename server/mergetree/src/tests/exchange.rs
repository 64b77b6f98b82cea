//! Parts as plain directories. The layouts that only ClickHouse writes are built here by hand, for the fuzzer;
//! `tests/blackbox/test_part_exchange.py` has real ones.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use rafthouse_types::frame::{Codec, Method, read_frames, write_frame};
use rafthouse_types::hash::city_hash_128;
use rafthouse_types::{Code, frame};

use super::*;
use crate::part::checksums::{Checksums, Digest, Entry};
use crate::part::{Directory, Home, PartReader, small, wide};

type Contents = BTreeMap<String, Vec<u8>>;

/// A column that the part lacks gets its type's default.
fn convert(table: &Table, dir: &Path) -> Result<Option<NewPart>> {
    table.convert(dir, &|arrays, rows| {
        let types = table.schema().columns().iter().map(|column| &column.data_type);
        types.zip(arrays).map(|(it, array)| array.map_or_else(|| it.default_value().to_array(it, rows), Ok)).collect()
    })
}

fn contents(dir: &Path) -> Contents {
    entries(dir).into_iter().map(|name| (name.clone(), fs::read(dir.join(name)).unwrap())).collect()
}

/// A file that is cut and written again would be synced by the file system, which is slow.
fn rewrite(path: &Path, content: &[u8]) {
    _ = fs::remove_file(path);
    fs::write(path, content).unwrap();
}

/// Writes the files with a `checksums.txt` that is true of them, and returns the part's checksum.
fn store(dir: &Path, files: &Contents) -> u128 {
    let mut checksums = Checksums::default();
    fs::create_dir_all(dir).unwrap();
    for (name, content) in files {
        if fs::read(dir.join(name)).ok().as_ref() != Some(content) {
            rewrite(&dir.join(name), content);
        }
        let decoded = name.ends_with(".bin").then(|| Digest::of(&read_frames(content).unwrap_or_default()));
        if !name.starts_with("columns") && name != "checksums.txt" {
            checksums.0.insert(name.clone(), Entry { stored: Digest::of(content), decoded });
        }
    }
    rewrite(&dir.join("checksums.txt"), &checksums.encode());
    checksums.total()
}

#[test]
fn a_part_of_either_shape_leaves_as_the_same_directory_and_comes_back() {
    let rows = random_rows(&mut Rng::with_seed(1), 100, 1);
    let written = [SMALL, WIDE].map(|shape| {
        let (dir, table) = create(shape);
        table.commit(build(&table, &rows)).unwrap();
        let (part, target) = (&table.snapshot()[0], dir.path().join("out"));
        let write = || part.write_directory(&part.content.home, &target, &|| false);
        write().unwrap();
        assert_eq!(write().unwrap_err().code, Code::DIRECTORY_ALREADY_EXISTS);
        assert_eq!(fs::metadata(target.join("id.bin")).unwrap().nlink(), if shape == WIDE { 2 } else { 1 });
        assert_eq!(convert(&table, &target).unwrap().unwrap().checksum(), part.checksum());
        assert!(entries(dir.path()).iter().all(|name| !name.starts_with("tmp_")));
        contents(&target)
    });
    assert_eq!(written[0], written[1]);
}

#[test]
fn a_part_that_does_not_suit_the_table_is_refused() {
    let ((dir, table), own) = (create(WIDE), schema(WIDE));
    table.commit(build(&table, &random_rows(&mut Rng::with_seed(2), 100, 1))).unwrap();
    let (part, mut retyped) = (table.snapshot()[0].path(), own.columns().to_vec());
    retyped[2].data_type = DataType::UInt16;
    let key = |index| vec![KeyExpr::column(own.columns(), index)];
    for (columns, partition, sorting, code) in [
        (retyped, vec![], vec![], Code::INCOMPATIBLE_COLUMNS),
        (columns(&[("other", "Int16")]), vec![], vec![], Code::INCOMPATIBLE_COLUMNS),
        (own.columns().to_vec(), key(2), vec![], Code::INVALID_PARTITION_VALUE),
        (own.columns().to_vec(), vec![], key(2), Code::INCORRECT_DATA),
    ] {
        let (home, schema) =
            (dir.path().join("other"), Schema::new(columns, partition, sorting, 0, own.settings().clone()));
        let error = convert(&Table::open(&home, schema.unwrap()).unwrap(), &part).err().unwrap();
        assert!(error.code == code && error.message.contains("0_1_1_0"), "{error}");
        assert_eq!(entries(&home), ["parts.log"]);
    }
    for (name, intact) in contents(&part) {
        fs::write(part.join(&name), [&[!intact[0]], &intact[1..]].concat()).unwrap();
        let error = convert(&table, &part).err().unwrap();
        assert!(error.message.contains("0_1_1_0") && error.message.contains(&name), "{error}");
        fs::write(part.join(name), intact).unwrap();
    }
}

#[test]
fn a_codec_applies_to_values_and_only_its_general_part_to_the_other_streams() {
    let codec = |names: &[&str]| Some(Codec::new(names.iter().map(|&name| (name.into(), vec![])).collect()).unwrap());
    let codecs =
        [codec(&["ZSTD"]), codec(&["Gorilla"]), codec(&["Delta", "T64", "LZ4HC"]), codec(&["DoubleDelta"]), None];
    let (dir, rows) = (tempfile::tempdir().unwrap(), random_rows(&mut Rng::with_seed(3), 300, 1));
    let table = Table::open(dir.path(), schema(WIDE).with_codecs(&codecs).unwrap()).unwrap();
    rows.chunks(100).for_each(|rows| table.commit(build(&table, rows)).unwrap());
    table.optimize(None, true).unwrap();
    assert_eq!(read(&table).unwrap(), sorted(rows));
    let files = contents(&table.snapshot()[0].path());
    let methods = ["site.null", "site", "score", "id", "time", "note"].map(|name| files[&format!("{name}.bin")][16]);
    assert_eq!(methods, [0x90, 0x90, 0x95, 0x91, 0x94, 0x82]);
}

fn framed(pieces: &[&[u8]]) -> Vec<u8> {
    let mut frame = Vec::new();
    write_frame(&mut frame, Method::None, &pieces.concat());
    frame
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

const FOREIGN_COLUMNS: [(&str, &str); 3] = [
    ("s", "String"),
    ("l", "LowCardinality(Nullable(String))"),
    ("a", "Array(Tuple(Enum8('x' = 1), Nullable(String)))"),
];

/// Four rows, of which the third is deleted.
fn foreign_part(is_compact: bool) -> Contents {
    let ends_granule = [0x81, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x40];
    let (version, keys) = (words(&[1]), [&words(&[2])[..], b"\0\x01k"].concat());
    let own_keys = [&words(&[0x600, 3])[..], b"\0\x01k\x01e"].concat();
    let extra_keys = [&words(&[0x700, 1])[..], b"\x01e"].concat();
    let indexes = [&if is_compact { own_keys } else { extra_keys }[..], &words(&[4]), &[1, 0, 1, 2]].concat();
    let streams: [&[(&str, &[u8])]; 4] = [
        &[("s.sparse.idx", &[&[1, 0], &ends_granule[..]].concat()), ("s.size", &words(&[2, 1])), ("s", b"abc")],
        &[("l.dict", &[&version[..], if is_compact { &[] } else { &keys }].concat()), ("l", &indexes)],
        &[
            ("a.size0", &words(&[0, 0, 0, 2])),
            ("a%2E1", &[1, 1]),
            ("a%2E2.null", &[1, 0]),
            ("a%2E2.size", &words(&[0, 1])),
            ("a%2E2", b"z"),
        ],
        &[("_row_exists", &[1, 1, 0, 1])],
    ];
    let listed = FOREIGN_COLUMNS.map(|(name, data_type)| format!("`{name}` {data_type}\n")).concat();
    let serialization = r#"{"columns":[{"kind":"Sparse","name":"s"}],"version":1,
        "propagate_types_serialization_versions_to_nested_types":true,"types_serialization_versions":{"string":1}}"#;
    let mut files = Contents::from([
        ("columns.txt".into(), format!("columns format version: 1\n4 columns:\n{listed}`_row_exists` UInt8\n").into()),
        ("serialization.json".into(), serialization.into()),
        ("count.txt".into(), "4".into()),
    ]);
    if !is_compact {
        files.extend(streams.concat().into_iter().map(|(name, bytes)| (format!("{name}.bin"), framed(&[bytes]))));
        files.insert("s.sparse.idx.cmrk2".into(), framed(&[&words(&[0, 0, 2, 0, 1, 2, 0, 0, 0])]));
        return files;
    }
    let (mut data, mut marks, mut listing) = (Vec::new(), Vec::new(), "version\n4 columns:\n".to_owned());
    for column in streams {
        marks.extend([data.len() as u64, 0].repeat(column.len()));
        listing += &format!("column:\n{}", "\tstream\n".repeat(column.len()));
        data.extend(framed(&column.iter().map(|stream| stream.1).collect::<Vec<_>>()));
    }
    files.insert("data.cmrk4".into(), framed(&[&words(&marks), &words(&[4])]));
    files.extend([("data.bin".into(), data), ("columns_substreams.txt".into(), listing.into())]);
    files
}

fn foreign_table(dir: &Path) -> Arc<Table> {
    Table::open(dir, Schema::new(columns(&FOREIGN_COLUMNS), vec![], vec![], 0, Settings::default()).unwrap()).unwrap()
}

#[test]
fn sparse_columns_string_sizes_shared_keys_and_deleted_rows_are_read() {
    for is_compact in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        let (table, part) = (foreign_table(dir.path()), dir.path().join("in"));
        store(&part, &foreign_part(is_compact));
        table.commit(vec![convert(&table, &part).unwrap().unwrap()]).unwrap();
        let pairs = [Value::Null, "z".into()].map(|string| Value::List(vec![Value::Int(1), string]));
        let none = || Value::List(Vec::new());
        let expected = [
            ["".into(), "k".into(), none()],
            ["ab".into(), Value::Null, none()],
            ["".into(), "e".into(), Value::List(pairs.into())],
        ];
        assert_eq!(read(&table).unwrap(), expected);
    }
}

/// Changes a few bytes, and then gives each frame the hash of what it holds now.
fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>, first_frame: Option<usize>) {
    for _ in 0..rng.usize(1..3) {
        let at = rng.usize(..bytes.len().max(1));
        match (rng.u8(..12), bytes.get_mut(at)) {
            (0, _) | (_, None) => bytes.insert(at, rng.u8(..)),
            (1, _) => bytes.truncate(at),
            (2..=5, Some(byte)) => *byte = rng.choice([0, 1, 2, 0x7f, 0x80, 0xff]).unwrap(),
            (_, Some(byte)) => *byte ^= 1 << rng.u8(..8),
        }
    }
    let mut rest = first_frame.and_then(|start| bytes.get_mut(start..)).unwrap_or_default();
    while let Some(frame) = frame::Header::parse(rest).ok().and_then(|header| rest.split_off_mut(..header.frame_bytes))
    {
        let hash = city_hash_128(&frame[16..]);
        frame[..16].copy_from_slice(&hash.to_le_bytes());
    }
}

fn read_content(content: Arc<crate::part::Content>) -> Result<()> {
    for first in [0, content.layout.granules() / 2] {
        let (columns, granules) =
            ((0..content.home.schema.columns().len()).collect(), first..content.layout.granules());
        let mut reader = PartReader::new(&content.home, content.clone(), columns, granules, 4096);
        while let Some((arrays, _)) = reader.next_batch()? {
            arrays.iter().for_each(|array| array.to_data().validate_full().unwrap());
        }
    }
    Ok(())
}

/// Every hash is put right after each change, so that the readers see it. `FUZZ_ROUNDS` makes a longer run.
#[test]
fn a_changed_part_never_panics() {
    let rounds: u64 = std::env::var("FUZZ_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    let dirs = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let (table, foreign) = (types::open(dirs[0].path(), SMALL), foreign_table(dirs[1].path()));
    let rows: Vec<_> = (0..12).map(|at| types::row(|_, values| at % values)).collect();
    table.commit(build(&table, &rows)).unwrap();
    let (part, out) = (&table.snapshot()[0], dirs[2].path().join("out"));
    part.write_directory(&part.content.home, &out, &|| false).unwrap();
    let (home, packed): (&Arc<Home>, _) = (&part.content.home, part.content.packed().unwrap());
    let parts = [contents(&out), foreign_part(false), foreign_part(true)];
    let mut outcomes = [[0; 2]; 4];
    for seed in 0..rounds {
        let (rng, kind) = (&mut Rng::with_seed(seed), seed as usize % 4);
        let outcome = if let Some(mut files) = parts.get(kind).cloned() {
            let (name, content) = rng.choice(&mut files).unwrap();
            mutate(rng, content, (name.ends_with(".bin") || name.contains(".cmrk")).then_some(0));
            let path = dirs[2].path().join(kind.to_string());
            let checksum = store(&path, &files);
            if kind == 0 {
                let directory = Directory::adopt(dirs[2].path(), crate::part::Token::random(), path.clone());
                _ = wide::load(home, directory, checksum).and_then(read_content);
            }
            convert(if kind == 0 { &table } else { &foreign }, &path).map(drop)
        } else {
            let mut packed = packed.to_vec();
            mutate(rng, &mut packed, Some(part.content.layout.streams[0].start as usize));
            let checksum = city_hash_128(&packed);
            small::load(home, packed.into(), checksum).and_then(read_content)
        };
        outcomes[kind][usize::from(outcome.is_ok())] += 1;
    }
    assert!(outcomes.as_flattened().iter().all(|&count| count > rounds / 100), "{outcomes:?}");
}

/// An entry's frame and marks are checked by their hashes, so this gives the probes the bytes that pass those.
#[test]
fn a_changed_index_entry_never_panics() {
    let rounds: u64 = std::env::var("FUZZ_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    let text = |terms| IndexKind::Text(TextFilter::new(terms, 16, 2, 0).unwrap());
    let [set, bloom] = [IndexKind::Set { rows_max: 0 }, IndexKind::Bloom(Bloom::with_rate(0.01))];
    let words = ["", "a b", "longer than a view holds"].map(Value::from);
    let lists = words.clone().map(|word| Value::List(vec![word, Value::Null]));
    let for_words = [IndexKind::MinMax, set, bloom, text(Terms::Tokens), text(Terms::Grams(2))];
    let cases = for_words.map(|kind| (kind, "LowCardinality(String)", &words)).into_iter();
    for (kind, data_type, values) in
        cases.chain([IndexKind::MinMax, set].map(|it| (it, "Array(Nullable(String))", &lists)))
    {
        let (data_type, mut entry): (DataType, _) = (data_type.parse().unwrap(), Vec::new());
        let array = array_from_values(&data_type, values).unwrap();
        let formula = Formula { text: "c".into(), reads: vec![0], evaluate: Arc::new(|it, _| Ok(it[0].clone())) };
        let elements = vec![IndexElement { data_type, formula }];
        let index = SkipIndex { name: "i".into(), kind, granularity: 1, elements };
        let (mut builder, condition) = (index.builder(), KeyCondition::equals(0, values[1].clone()));
        builder.add(&[array]).and_then(|()| builder.finish(&mut entry)).unwrap();
        let probe = index.probe(&condition).unwrap();
        assert!(probe(&entry).unwrap(), "{}", kind.name());
        let refused = (0..rounds).filter(|&seed| {
            let mut changed = entry.clone();
            mutate(&mut Rng::with_seed(seed), &mut changed, None);
            probe(&changed).is_err()
        });
        assert!(refused.count() > 0, "{}", kind.name());
    }
}
