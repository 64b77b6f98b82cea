//! TTL at times that the tests choose. A row is a key and the time at which it expires.

use std::time::Duration;

use arrow::compute::cast;

use super::*;

fn expiring(dir: &Path, rule: Rule, settings: Settings) -> Arc<Table> {
    let columns = columns(&[("key", "UInt32"), ("until", "UInt32")]);
    let evaluate = Arc::new(|arrays: Vec<ArrayRef>, _| Ok(cast(&arrays[0], &DataType::Int64.to_arrow())?));
    let ttl = Ttl { time: Formula { text: "until".into(), reads: vec![1], evaluate }, effect: Effect::Delete(None) };
    let key = vec![KeyExpr::column(&columns, 0)];
    let schema = Schema::new(columns, Vec::new(), key, 1, settings).unwrap();
    Table::open(dir, schema.with_rule(rule).with_ttl(vec![ttl])).unwrap()
}

fn rows(pairs: &[(u32, u32)]) -> Vec<Row> {
    pairs.iter().map(|&(key, until)| vec![key.into(), until.into()]).collect()
}

fn insert(table: &Table, parts: &[&[(u32, u32)]]) {
    parts.iter().for_each(|pairs| table.commit(build(table, &rows(pairs))).unwrap());
}

/// As if each part were as old as time.
fn choice(table: &Table, now: i64) -> TtlChoice {
    let parts = table.snapshot();
    let age = Duration::from_secs(now as u64);
    let candidates: Vec<_> = parts.iter().map(|part| MergeCandidate { age, ..part.candidate(false) }).collect();
    table.select_ttl_merge(&candidates, parts.iter().map(|part| part.deadline(table.schema())), now)
}

/// Runs the merges that are due. Returns how many seconds there are until the next.
fn expire(table: &Table, now: i64) -> Option<u64> {
    loop {
        let sources = match choice(table, now) {
            TtlChoice::Merge(range) => table.snapshot()[range].to_vec(),
            TtlChoice::Wait(delay) => return delay.map(|delay| delay.as_secs()),
        };
        let options = MergeOptions { now, expires: table.expires(sources[0].name()), ..MergeOptions::default() };
        let merged = table.merge(&sources, &options, &AtomicBool::new(false)).unwrap();
        let name = PartName::merged(sources.iter().map(|part| part.name())).unwrap();
        table.publish(vec![(name, Source::New(merged))]).unwrap();
    }
}

#[test]
fn parts_are_rewritten_in_rounds_and_dropped_at_once() {
    for min_bytes_for_wide_part in [SMALL, WIDE] {
        let dir = tempfile::tempdir().unwrap();
        let settings = Settings { merge_with_ttl_timeout: 100, min_bytes_for_wide_part, ..Settings::default() };
        let table = expiring(dir.path(), Rule::Plain, settings.clone());
        insert(&table, &[&[(1, 10), (2, 20), (3, 0)], &[(4, 30), (5, 40)], &[(6, 10), (7, 500)]]);
        table.close();
        let table = expiring(dir.path(), Rule::Plain, settings);
        assert_eq!(expire(&table, 9), Some(1));
        assert_eq!(expire(&table, 10), Some(30));
        assert_eq!(read(&table).unwrap(), rows(&[(2, 20), (3, 0), (4, 30), (5, 40), (7, 500)]));
        assert_eq!(expire(&table, 40), Some(70));
        assert_eq!(read(&table).unwrap(), rows(&[(2, 20), (3, 0), (7, 500)]));
        assert_eq!([expire(&table, 110), expire(&table, 500)], [Some(390), None]);
        assert_eq!(read(&table).unwrap(), rows(&[(3, 0)]));
    }
}

#[test]
fn an_expired_part_is_not_read() {
    let dir = tempfile::tempdir().unwrap();
    let settings = Settings { ttl_only_drop_parts: true, min_bytes_for_wide_part: WIDE, ..Settings::default() };
    let table = expiring(dir.path(), Rule::Plain, settings);
    insert(&table, &[&[(1, 10), (2, 20)], &[(3, 10), (4, 0)]]);
    fs::remove_file(table.snapshot()[0].path().join("key.bin")).unwrap();
    assert_eq!([expire(&table, 15), expire(&table, 20)], [Some(5), None]);
    assert_eq!(read(&table).unwrap(), rows(&[(3, 10), (4, 0)]));
}

#[test]
fn an_expired_row_does_not_bring_back_the_one_that_it_replaced() {
    let dir = tempfile::tempdir().unwrap();
    let table = expiring(dir.path(), Rule::Replacing { version: None, is_deleted: None }, Settings::default());
    insert(&table, &[&[(1, 0), (2, 0)], &[(1, 10)], &[(3, 0)]]);
    assert_eq!(Vec::from_iter(table.snapshot().iter().map(|part| table.expires(part.name()))), [true, false, false]);
    assert_eq!(expire(&table, 10), None);
    assert_eq!(names(&table), ["all_1_2_1", "all_3_3_0"]);
    assert_eq!(read(&table).unwrap(), rows(&[(2, 0), (3, 0)]));
}
