//! Inserts, merges and scans give the rows that sorting and filtering a list gives.

use std::ops::{Bound, RangeBounds};

use super::*;

fn random_condition(rng: &mut Rng, depth: u32, key_of: &dyn Fn(&Row) -> Row) -> KeyCondition {
    let key = rng.usize(..key_of(&random_row(&mut Rng::with_seed(0), 1)).len());
    let value = |rng: &mut Rng| loop {
        let value = key_of(&random_row(rng, 4)).swap_remove(key);
        if !value.is_null() && !value.is_nan() {
            break value;
        }
    };
    let bound = |rng: &mut Rng| match rng.u8(..3) {
        0 => Bound::Included(value(rng)),
        1 => Bound::Excluded(value(rng)),
        _ => Bound::Unbounded,
    };
    let operand = |rng: &mut Rng| random_condition(rng, depth - 1, key_of);
    match rng.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => KeyCondition::equals(key, value(rng)),
        1 => KeyCondition::Range { key, low: bound(rng), high: bound(rng) },
        2 => KeyCondition::Set { key, values: (0..rng.u8(..4)).map(|_| value(rng)).collect() },
        3 => KeyCondition::IsNull { key },
        4 => KeyCondition::Not(operand(rng).into()),
        5 => KeyCondition::Or(vec![operand(rng), operand(rng)]),
        _ => KeyCondition::And(vec![operand(rng), operand(rng)]),
    }
}

fn holds(condition: &KeyCondition, row: &[Value]) -> bool {
    match condition {
        KeyCondition::Unknown => true,
        KeyCondition::And(operands) => operands.iter().all(|operand| holds(operand, row)),
        KeyCondition::Or(operands) => operands.iter().any(|operand| holds(operand, row)),
        KeyCondition::Not(operand) => !holds(operand, row),
        KeyCondition::Range { key, low, high } => {
            !row[*key].is_null() && !row[*key].is_nan() && (low.as_ref(), high.as_ref()).contains(&row[*key])
        }
        KeyCondition::Set { key, values } => values.contains(&row[*key]),
        KeyCondition::IsNull { key } => row[*key].is_null(),
        other => unreachable!("{other:?} is never drawn"),
    }
}

#[test]
fn a_scan_has_every_row_that_a_naive_filter_keeps() {
    type KeyOf = fn(&Row) -> Row;
    type Slot = fn(&mut ScanFilter) -> &mut KeyCondition;
    let keys: [(KeyOf, Slot); 3] = [
        (|row| row[..3].to_vec(), |filter| &mut filter.primary),
        (|row| vec![partition_of(row)], |filter| &mut filter.partition),
        (|row| vec![row[3].clone()], |filter| &mut filter.minmax),
    ];
    for (seed, shape) in [(1, SMALL), (2, WIDE)] {
        let ((_dir, table), mut rng) = (create(shape), Rng::with_seed(seed));
        let rows = random_rows(&mut rng, 600, 3);
        table.commit(build(&table, &rows)).unwrap();
        let rows = sorted(rows);
        for (key_of, slot) in keys {
            let mut skipped = 0;
            for _ in 0..60 {
                let (condition, mut filter) = (random_condition(&mut rng, 2, &key_of), ScanFilter::default());
                *slot(&mut filter) = condition.clone();
                let found = run(plan(&table, &filter)).unwrap();
                skipped += rows.len() - found.len();
                let keep = |row: &&Row| holds(&condition, &key_of(row));
                assert!(found.iter().filter(keep).eq(rows.iter().filter(keep)), "{condition:?}");
            }
            assert!(skipped > 10 * rows.len(), "{skipped}");
        }
    }
}

#[test]
fn a_merge_is_a_stable_sort_and_gives_the_bytes_of_one_insert() {
    // The largest case needs several passes.
    for (seed, shape, inserts) in [(1, SMALL, 9), (2, WIDE, 5), (3, 5_000, 12), (4, SMALL, 200)] {
        let ((_dir, table), mut rng, mut rows) = (create(shape), Rng::with_seed(seed), Vec::new());
        for block in 0..inserts {
            let count = rng.usize(1..120);
            let inserted = random_rows(&mut rng, count, 1);
            table.publish(vec![(PartName::new("0", block), Source::New(build(&table, &inserted).remove(0)))]).unwrap();
            rows.extend(inserted);
        }
        let merged = merge_all(&table);
        assert_eq!(merged.is_small(), shape == SMALL);
        assert_eq!(exported(merged.export().unwrap()), exported(build(&table, &rows)[0].export().unwrap()));
        table.publish(vec![(name("0_0_999_1"), Source::New(merged))]).unwrap();
        assert_eq!(read(&table).unwrap(), sorted(rows));
    }
}

#[test]
fn an_insert_that_spills_gives_the_same_rows() {
    let ((dir, table), mut rng) = (create(SMALL), Rng::with_seed(1));
    let rows = random_rows(&mut rng, 2_000, 5);
    let mut builder = table.builder();
    builder.memory_bytes_max = 30_000;
    rows.chunks(70).for_each(|rows| builder.push(prepare(&table, rows)).unwrap());
    builder.push(prepare(&table, &[])).unwrap();
    assert_eq!(entries(dir.path()), ["parts.log"]);
    let parts = builder.finish().unwrap();
    assert_eq!(parts.iter().map(NewPart::partition_id).collect::<Vec<_>>(), ["0", "1", "2", "3", "4"]);
    assert!(parts[0].is_small() && !parts[4].is_small(), "finished parts are held in memory only up to the limit");
    table.commit(parts).unwrap();
    assert_eq!(read(&table).unwrap(), sorted(rows));
}

#[test]
fn an_insert_that_is_stopped_while_it_merges_its_runs_leaves_nothing() {
    let ((dir, table), mut rng) = (create(WIDE), Rng::with_seed(1));
    let mut builder = table.builder();
    builder.memory_bytes_max = 30_000;
    random_rows(&mut rng, 2_000, 1).chunks(70).for_each(|rows| builder.push(prepare(&table, rows)).unwrap());
    let (checks, late) = (std::sync::atomic::AtomicUsize::new(0), rafthouse_types::error!(TIMEOUT_EXCEEDED, "Late"));
    let check = || match checks.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
        ..3 => Ok(()),
        _ => Err(late.clone()),
    };
    assert_eq!(builder.finish_while(&check).err().map(|error| error.code), Some(late.code));
    assert_eq!(entries(dir.path()), ["parts.log"]);
}

#[test]
fn a_large_scan_is_dealt_into_tasks_that_give_each_row_once() {
    for min_bytes_for_wide_part in [SMALL, WIDE] {
        let (dir, columns) = (tempfile::tempdir().unwrap(), columns(&[("n", "UInt32")]));
        let evaluate = Arc::new(|batch: &RecordBatch| -> Result<ArrayRef> {
            Ok(Arc::new(batch.column(0).as_primitive::<UInt32Type>().unary::<_, UInt32Type>(|n| !n)))
        });
        let key = KeyExpr { text: "bitNot(n)".into(), data_type: DataType::UInt32, columns: vec![0], evaluate };
        let settings = Settings { min_bytes_for_wide_part, index_granularity: 10_000, ..Settings::default() };
        let table = Table::open(dir.path(), Schema::new(columns, vec![], vec![key], 1, settings).unwrap()).unwrap();
        for parity in 0..2 {
            let rows: Vec<Row> = (0..75_000_u32).map(|n| vec![(2 * n + parity).into()]).collect();
            table.commit(build(&table, &rows)).unwrap();
        }
        table.optimize(None, false).unwrap();
        assert_eq!(names(&table), ["all_1_2_1"]);

        let tasks = plan(&table, &ScanFilter::default());
        assert_eq!(tasks.iter().map(ScanTask::rows).collect::<Vec<_>>(), [70_000, 70_000, 10_000]);
        assert!(run(tasks).unwrap().iter().map(|row| row[0].as_u64().unwrap()).eq((0..150_000).rev()));

        let filter = ScanFilter { primary: KeyCondition::equals(0, (!12_345_u32).into()), ..ScanFilter::default() };
        assert_eq!(run(plan(&table, &filter)).unwrap()[0], [Value::UInt(19_999)]);
        let counted = table.scan(&[], &filter, 1).unwrap().into_iter().flatten().map(|batch| batch.unwrap().num_rows());
        assert_eq!(counted.sum::<usize>(), 10_000);
    }
}

#[test]
fn a_table_without_keys_keeps_rows_in_their_order() {
    for min_bytes_for_wide_part in [SMALL, WIDE] {
        let dir = tempfile::tempdir().unwrap();
        let open = || {
            let settings = Settings { min_bytes_for_wide_part, ..Settings::default() };
            Table::open(dir.path(), Schema::new(columns(&[("n", "Int8")]), vec![], vec![], 0, settings).unwrap())
        };
        let (table, rows) = (open().unwrap(), [3, 1, 2, 0].map(|n| vec![Value::Int(n)]));
        rows.chunks(2).for_each(|rows| table.commit(build(&table, rows)).unwrap());
        table.optimize(None, true).unwrap();
        assert_eq!(read(&open().unwrap()).unwrap(), rows);
    }
}
