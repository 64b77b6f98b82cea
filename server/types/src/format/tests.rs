use std::sync::Arc;

use arrow::{array::RecordBatch, compute::concat_batches};
use fastrand::Rng;

use super::*;
use crate::{Column, DataType, TimeZone, Value, arrow_schema, testing};

const TABLE: &str = "id UInt8, s String, d Date";
const ROWS: &str = "(1,'a','2024-01-02'),(2,'b','2024-01-03')";

/// Parses `CSV name=value name=value`.
fn configure(format: &str) -> (Format, FormatSettings) {
    let mut words = format.split(' ');
    let (format, mut settings) = (Format::parse(words.next().unwrap()).unwrap(), FormatSettings::new(TimeZone::UTC));
    for (name, text) in words.map(|word| word.split_once('=').unwrap()) {
        assert!(settings.set(name, text).unwrap(), "{name}");
    }
    (format, settings)
}

/// Knows `Type(number)`, in place of SQL.
fn evaluate(text: &[u8]) -> Result<(Value, DataType)> {
    let text = String::from_utf8_lossy(text);
    let call = text.trim().strip_suffix(')').and_then(|call| call.split_once('('));
    let parsed = call.and_then(|(name, number)| Some((Value::UInt(number.parse().ok()?), name.parse().ok()?)));
    parsed.ok_or_else(|| error!(UNKNOWN_IDENTIFIER, "Unknown {text}"))
}

fn decoder(format: &str, columns: &[Column]) -> Decoder {
    let (format, settings) = configure(format);
    Decoder::new(format, columns, &settings, Some(Arc::new(evaluate))).unwrap()
}

fn decode_pieces(mut decoder: Decoder, data: &[u8], piece_bytes: usize) -> Result<Vec<Rows>> {
    let mut chunks = Vec::new();
    for piece in data.chunks(piece_bytes) {
        chunks.extend(decoder.push(piece)?);
    }
    chunks.extend(decoder.finish()?);
    chunks.into_iter().map(Chunk::decode).collect()
}

/// Also checks that the outcome does not depend on how the data arrives or is cut.
fn decode(format: &str, columns: &[Column], data: &[u8]) -> Result<RecordBatch> {
    let outcomes = [(1 << 20, 1 << 20), (1, 1), (7, 3), (1000, 333)].map(|(chunk_bytes, piece_bytes)| {
        let rows = decode_pieces(decoder(format, columns).with_limits(chunk_bytes, 1 << 20), data, piece_bytes)?;
        Ok(concat_batches(&arrow_schema(columns), rows.iter().map(|rows| &rows.batch))?)
    });
    let essence = |outcome: &Result<RecordBatch>| match outcome {
        Ok(batch) => Ok(encode("Values", columns, batch)),
        Err(error) => Err(error.message.split([':', ',']).next().unwrap().to_owned()),
    };
    for outcome in &outcomes[1..] {
        assert_eq!(essence(outcome), essence(&outcomes[0]), "{format} {}", data.escape_ascii());
    }
    let [whole, ..] = outcomes;
    whole
}

fn encode(format: &str, columns: &[Column], batch: &RecordBatch) -> Vec<u8> {
    let (format, settings) = configure(format);
    let (mut encoder, mut out) = (Encoder::new(format, columns, &settings).unwrap(), Vec::new());
    let half = batch.num_rows() / 2;
    encoder.write(&batch.slice(0, half), &mut out).unwrap();
    encoder.write(&batch.slice(half, batch.num_rows() - half), &mut out).unwrap();
    encoder.finish(&mut out).unwrap();
    out
}

fn convert(from: &str, to: &str, structure: &str, data: &str) -> String {
    let columns = testing::columns(structure);
    let batch = decode(from, &columns, data.as_bytes()).unwrap_or_else(|error| panic!("{data:?}: {error}"));
    String::from_utf8(encode(to, &columns, &batch)).unwrap()
}

fn read(format: &str, structure: &str, data: &str) -> String {
    convert(format, "Values", structure, data)
}

#[test]
fn every_type_survives_every_format() {
    let plain = Format::all().filter(|format| !matches!(format.family, Family::PrettyCompact | Family::Null));
    let configured = [
        "CSV format_csv_delimiter=; output_format_csv_crlf_end_of_line=1 format_csv_null_representation=NA",
        "CSV format_csv_delimiter=\t format_csv_null_representation=",
        "TSV output_format_tsv_crlf_end_of_line=1 format_tsv_null_representation=NULL",
        "JSONEachRow output_format_json_quote_64bit_integers=1 output_format_json_escape_forward_slashes=0",
    ];
    for (format, seed) in plain.map(Format::name).chain(configured).zip(0..) {
        let (columns, batch) = testing::random_batch(seed, 150);
        assert_eq!(decode(format, &columns, &encode(format, &columns, &batch)).unwrap(), batch, "{format}");
    }
}

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    for (format, data) in [
        ("CSV", "1,a,2024-01-02\n2,b,2024-01-03"),
        ("CSV", "\u{feff}\"ID\",S,d\r\n1,a,2024-01-02\r\n\r\n2,b,2024-01-03\r\n \r\n"),
        ("CSV", "1,a,2024-01-02\r2,b,2024-01-03\r"),
        ("CSV", "\n 1.0 , \"a\" ,2024-01-02T00:00:00Z,\n\"2\",b,2024/1/3,\n"),
        ("CSV", ",d,s,id\n0,2024-01-02,a,1\n1,2024-01-03,b,2\n"),
        ("CSV", "id,s,d\nUInt8,String,Date\n1,a,2024-01-02\n2,b,2024-01-03\n"),
        ("CSV format_csv_delimiter=;", "1;a;02.01.2024\n2;b;03.01.2024\n"),
        ("CSVWithNames input_format_csv_skip_first_lines=2", "A \"title\r\n,,\nid,s,d\n1,a,20240102\n2,b,20240103"),
        ("CSVWithNames input_format_with_names_use_header=0", "x,y,z\n1,a,2024-01-02\n2,b,2024-01-03\n"),
        ("TSV", "\u{feff}id \t s\td\r\n1\ta\t2024-01-02\r\n\r\n2\tb\t2024-01-03\r\n\n"),
        (
            "JSONEachRow",
            "\u{feff} [\r\n{\"id\":1,\"s\":\"a\",\"d\":19724},\n{\"d\":\"2024-01-03\",\"S\":\"b\",\"id\":2.0}]\n",
        ),
        ("Values", " -- it's\n(1, 'a' /* ) /* ' */ */, Date(19724),) (UInt64(2),'b',DateTime(1704243600)) ; -- end"),
    ] {
        assert_eq!(read(format, TABLE, data), ROWS, "{data:?}");
    }
}

#[test]
fn a_refusal_names_the_place_the_cause_and_the_remedy() {
    let columns = testing::columns(TABLE);
    for (format, data, code, words) in [
        ("CSV", "1,a,\n300,a,\n", 321, "At row 2, column `id`: Cannot parse '300' as UInt8"),
        ("CSV", "1,a,2023-02-31\nx,a,\n1", 38, "At row 1, column `d`"),
        ("CSV", "1,a,1950-01-01", 321, "1970-01-01 to 2149-06-06"),
        ("CSV", "1,a,01/02/2024", 38, "date_time_input_format"),
        ("CSV", "1,a,\n\nNA,a,", 27, "At row 3, column `id`"),
        ("CSV", "NA,a,", 27, "format_csv_null_representation='NA'"),
        ("CSV", "1.000,a,", 27, "thousands"),
        ("CSV", "1.5,a,", 27, "'1.5'"),
        ("CSV", "1;a;2024-01-02", 27, "format_csv_delimiter=';'"),
        ("CSV", "\"1\";\"a\";\"\"", 117, "format_csv_delimiter=';'"),
        ("CSV", "Key,Name,Day\n1,a,", 27, "input_format_csv_skip_first_lines"),
        ("CSV", "1,a,\n,,\n", 117, "At row 2: Every field is empty"),
        ("CSV", "1,a,,x", 117, "Expected 3 fields and found more"),
        ("CSV", "1,\"a,\n2,b,\n", 26, "never closed"),
        ("CSV", "PK\x03\x04", 117, "spreadsheet"),
        ("CSV input_format_null_as_default=0", "\\N,a,", 349, "input_format_null_as_default"),
        ("CSVWithNames", "id;s;d\n1;a;", 117, "format_csv_delimiter=';'"),
        ("CSVWithNames", "1,a,\n2,b,", 117, "without WithNames"),
        ("CSVWithNames", "I D,s\n1,a", 117, "'I D' where the column is `id`"),
        ("CSVWithNames", "id,id\n", 117, "twice"),
        ("CSV", "NA,a,", 27, "in a URL, format_csv_null_representation=NA)"),
        ("CSVWithNames", "id,x1,Ann,Rome2,Bob,Oslo", 117, "--data-binary"),
        ("JSONEachRow", r#"{"data":[{"id":1}]}"#, 117, "No key of the object"),
        ("JSONEachRow", r#"{"id":1,"I d":1} {"x":1,"I d":2}"#, 117, "'I d' where the column is `id`"),
        ("CSVWithNames input_format_skip_unknown_fields=0", "id,x\n", 117, "Unknown field 'x'"),
        ("CSVWithNamesAndTypes", "id\nInt8\n", 117, "input_format_with_types_use_header"),
        ("TSVWithNames", "\"id\"\t\"s\"\n", 117, r"format_csv_delimiter='\t'"),
        ("CSV", "1,a,45293", 38, "day number"),
        ("TSV", "1,a,2024-01-02", 27, "use the format CSV"),
        ("TSV", "\ta\t2024-01-02", 27, "input_format_tsv_empty_as_default"),
        ("TSV", "1\t\\xZZ\t", 25, "column `s`"),
        ("TSVWithNames", "id\ts\r1\ta\r", 117, "carriage return"),
        ("JSONEachRow", "{}{\"id\":-1}", 321, "At row 2, column `id`"),
        ("JSONEachRow", "{\"id\":'x'}", 27, "At row 1, column `id`"),
        ("JSONEachRow", "{\"id\":1,\"id\":null}", 117, "twice"),
        ("JSONEachRow", "{\"id\":1", 33, "end of the data"),
        ("JSONEachRow", "[{},{}", 33, "']'"),
        ("JSONEachRow", "[{}] [{}]", 27, "At row 2"),
        ("Values", "(1,'a')", 62, "column `d`: Expected 3 values and found 2"),
        ("Values", "(1,'a',0,4)", 62, "')' after 3 values"),
        ("Values", "(1,'a',0); (2,'b',0)", 62, "At row 2"),
        ("Values", "(1,'a',0) /* (2,'b',0)", 62, "comment"),
        ("Values", "(UInt16(300),'a',0)", 321, "'300'"),
        ("Values", "('','a',0)", 6, "column `id`"),
        ("Values", "(1,nope,0)", 47, "At row 1, column `s`"),
    ] {
        let error = decode(format, &columns, data.as_bytes()).expect_err(data);
        assert_eq!((error.code.number, error.code.http_status), (code, 400), "{data:?}: {error}");
        assert!(error.message.contains(words), "{data:?}: {error}");
    }
}

#[test]
fn a_null_is_told_from_a_value_left_out() {
    let columns = testing::columns("n UInt8, m Nullable(UInt8)");
    for (format, data) in [
        ("CSV", "0,0\n\\N,\\N\n,"),
        ("TSV input_format_tsv_empty_as_default=1", "0\t0\n\\N\t\\N\n\t"),
        ("JSONEachRow", r#"{"n":0,"m":0} {"n":null,"m":null} {}"#),
        ("Values", "(0,0),(NULL,null),(DEFAULT,DEFAULT)"),
    ] {
        let format = format!("{format} input_format_csv_empty_as_default=1");
        let [rows] = &decode_pieces(decoder(&format, &columns), data.as_bytes(), 99).unwrap()[..] else { panic!() };
        let absent: Vec<Vec<_>> = rows.absent.iter().flatten().map(|absent| absent.iter().collect()).collect();
        assert_eq!(absent, [[false, true, true], [false, false, true]], "{format}");
        assert_eq!(encode("Values", &columns, &rows.batch), b"(0,0),(0,NULL),(0,NULL)");
    }
}

#[test]
fn a_blank_line_is_a_row_only_where_it_can_be_the_one_value() {
    assert_eq!(read("CSV", "s String", "\nS\n\n"), "(''),('S'),('')");
    assert_eq!(read("TSV", "n Nullable(UInt8)", "1\n\n2\n"), "(1),(NULL),(2)");
    assert_eq!(read("CSV", "n UInt8", "1\n\n2\n\n"), "(1),(2)");
    assert_eq!(read("CSVWithNames", TABLE, ""), "");
}

#[test]
fn computed_values_take_the_columns_type() {
    let structure = "s String, n UInt32, t DateTime('Asia/Tokyo'), f Float32";
    let data = "(Date(1),Date(1),Date(1),Bool(1)),(Bool(1),true,DateTime(1),-1e-3)";
    assert_eq!(
        read("Values", structure, data),
        "('1970-01-02',1,'1970-01-02 00:00:00',1),('true',1,'1970-01-01 09:00:01',-0.001)"
    );
}

#[test]
fn damaged_data_has_one_outcome_however_it_is_cut() {
    let columns = testing::columns("n Nullable(Int8), s String");
    let batch = decode("Values", &columns, br#"(1,'a"b\n'),(NULL,''),(-3,'{(\\'),(4,'longer than a view')"#).unwrap();
    let (mut random, mut loaded) = (Rng::with_seed(1), 0);
    for format in ["CSV", "CSVWithNames", "TSV", "TSVWithNamesAndTypes", "JSONEachRow", "Values"] {
        for _ in 0..1000 {
            let mut data = encode(format, &columns, &batch);
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..data.len());
                let noise = random.choice(b"\"'\\,;:\t\r\n ()[]{}-/*1e.\xff").copied();
                data.splice(at..at + random.usize(..2), noise.filter(|_| random.u8(..4) > 0));
            }
            loaded += usize::from(decode(format, &columns, &data).is_ok());
        }
    }
    assert!((500..5500).contains(&loaded), "{loaded}");
}

#[test]
fn memory_is_bounded_for_a_long_row_and_for_a_wide_table() {
    let endless = [b"1,\"".as_slice(), &[b'x'; 5000]].concat();
    let error = decoder("CSV", &testing::columns(TABLE)).with_limits(100, 1000).push(&endless).err().unwrap();
    assert!(error.message.contains("over the limit of 1000 bytes"), "{error}");

    let wide: Vec<_> = (0..4096).map(|index| Column::new(format!("c{index}"), DataType::UInt8)).collect();
    let mut decoder = decoder("JSONEachRow", &wide);
    assert!(decoder.push("{}".repeat(2000).as_bytes()).unwrap().is_empty());
    assert_eq!(decoder.finish().unwrap().len(), 5);
}

#[test]
fn a_header_is_written_without_rows() {
    let (format, settings) = configure("csvwithnamesandtypes");
    let mut out = Vec::new();
    Encoder::new(format, &testing::columns("a UInt8"), &settings).unwrap().finish(&mut out).unwrap();
    assert_eq!((format.name(), &out[..]), ("CSVWithNamesAndTypes", &b"\"a\"\n\"UInt8\"\n"[..]));
}

#[test]
fn json_has_no_words_for_nan_unless_asked() {
    assert_eq!(convert("TSV", "JSONEachRow", "f Float32", "nan"), "{\"f\":null}\n");
    let quoting = "JSONEachRow output_format_json_quote_denormals=1";
    assert_eq!(convert("JSONEachRow", quoting, "f Float32", "{\"f\":-Infinity}"), "{\"f\":\"-inf\"}\n");
}

#[test]
fn pretty_compact_aligns_and_stops_at_its_limit() {
    let data = r"(1,'é日本'),(NULL,'a\e\nb'),(3,'unseen')";
    let table = "   ┌────n─┬─s─────┐
1. │    1 │ é日本 │
2. │ ᴺᵁᴸᴸ │ a␛   ↴│
   │      │↳b     │
   └──────┴───────┘
Showed 2 out of 3 rows.
";
    let structure = "n Nullable(UInt8), s String";
    assert_eq!(convert("Values", "PrettyCompact output_format_pretty_max_rows=2", structure, data), table);
    assert_eq!(convert("Values", "PrettyCompact", structure, ""), "");
    assert_eq!(convert("Values", "Null", structure, data), "");
}

#[test]
fn bad_settings_and_formats_are_refused() {
    let (null, mut settings) = configure("Null");
    assert_eq!(settings.set("format_csv_allow_single_quotes", "1"), Ok(false));
    assert_eq!(settings.set("format_csv_delimiter", "||").unwrap_err().code.number, 36);
    assert_eq!(Format::parse("Parquet").unwrap_err().code.number, 73);
    assert_eq!(Decoder::new(null, &testing::columns(TABLE), &settings, None).err().unwrap().code.number, 85);
}

#[test]
fn the_manual_lists_every_format_and_setting() {
    let manual = include_str!("../../../../docs/formats.md");
    for name in Format::all().map(Format::name).chain(FormatSettings::NAMES.iter().copied()) {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
