//! The stored bytes: ClickHouse's for a wide part, and unchanging ones for a small part.

use rafthouse_types::frame::read_frames;
use rafthouse_types::{Code, calendar::CivilDate};

use super::*;

fn birthdays(min_bytes_for_wide_part: u64) -> (TempDir, Arc<Table>) {
    let columns = columns(&[("Id", "UInt64"), ("Name", "String"), ("Birthday", "Date")]);
    let evaluate = Arc::new(|batch: &RecordBatch| -> Result<ArrayRef> {
        Value::UInt(200_002).to_array(&DataType::UInt32, batch.num_rows())
    });
    let month = KeyExpr { text: "toYYYYMM(Birthday)".into(), data_type: DataType::UInt32, columns: vec![2], evaluate };
    let sorting = vec![KeyExpr::column(&columns, 0), KeyExpr::column(&columns, 1)];
    let settings =
        Settings { index_granularity: 2, min_compress_block_size: 24, min_bytes_for_wide_part, ..Settings::default() };
    let dir = tempfile::tempdir().unwrap();
    let table = Table::open(dir.path(), Schema::new(columns, vec![month], sorting, 2, settings).unwrap()).unwrap();
    let people = [(12, "Lilei", 6), (3, "Lisa", 3), (31, "vincent", 8), (4, "Tom", 4), (6, "Meimei", 5)];
    let day = |day| CivilDate { year: 2000, month: 2, day }.to_days();
    let rows = people.map(|(id, name, birthday)| vec![id.into(), name.into(), day(birthday).into()]);
    table.commit(build(&table, &rows)).unwrap();
    (dir, table)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn a_wide_part_has_the_files_that_clickhouse_writes() {
    let (dir, table) = birthdays(WIDE);
    let file = |name| fs::read(dir.path().join("200002_1_1_0").join(name)).unwrap();
    let marks = |name| file(name).as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect::<Vec<_>>();
    assert_eq!(
        file("columns.txt"),
        b"columns format version: 1\n3 columns:\n`Id` UInt64\n`Name` String\n`Birthday` Date\n"
    );
    assert_eq!(
        ["count.txt", "partition.dat", "minmax_Birthday.idx"].map(|f| hex(&file(f))),
        ["35", "420d0300", "ee2af32a"]
    );
    assert_eq!(
        hex(&file("primary.idx")),
        "0300000000000000044c6973610600000000000000064d65696d6569\
         1f000000000000000776696e63656e741f000000000000000776696e63656e74"
    );
    assert_eq!(read_frames(&file("Id.bin")).unwrap(), [3_u64, 4, 6, 12, 31].map(u64::to_le_bytes).concat());
    let second_frame = file("Id.bin").len() as u64 - 34;
    assert_eq!(marks("Id.mrk2"), [0, 0, 2, 0, 16, 2, second_frame, 0, 1, second_frame, 8, 0]);
    assert_eq!(marks("Name.mrk2"), [0, 0, 2, 0, 9, 2, 0, 22, 1, 57, 0, 0]);
    assert_eq!(marks("Birthday.mrk2"), [0, 0, 2, 0, 4, 2, 0, 8, 1, 0, 10, 0]);
    assert_eq!(hex(&file("Birthday.bin")), "d0bf98baf2c6fd4df7433f761f38aa1082140000000a000000a0ee2aef2af02af12af32a");
    let part = &table.snapshot()[0];
    assert_eq!((part.marks(), part.data_uncompressed_bytes(), &part.partition_text()[..]), (4, 80, "200002"));
}

/// Replicas of different releases must still agree on a merge's bytes, and read what the other stored. The wide
/// part's checksum is the `hash_of_all_files` that ClickHouse gets for these rows.
#[test]
fn stored_parts_do_not_change() {
    let checksums = [SMALL, WIDE].map(|shape| format!("{:032x}", birthdays(shape).1.snapshot()[0].checksum()));
    assert_eq!(checksums, ["074f6fc81b5745517cfe0e4d0ba6d4b4", "4822cc0d5c2ffbca4097b51af968adf2"]);
}

#[test]
fn keys_that_clickhouse_refuses_are_refused() {
    let columns = columns(&[("n", "Nullable(Int8)"), ("f", "Float64")]);
    let key = |index| vec![KeyExpr::column(&columns, index)];
    for (partition, sorting, code) in [
        (key(0), vec![], Code::ILLEGAL_COLUMN),
        (vec![], key(0), Code::ILLEGAL_COLUMN),
        (key(1), vec![], Code::BAD_ARGUMENTS),
    ] {
        assert_eq!(Schema::new(columns.clone(), partition, sorting, 0, Settings::default()).err().unwrap().code, code);
    }
}
