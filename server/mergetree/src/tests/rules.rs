//! The engines' rules against plain models. In tests a merge's window is short, so keys span many.

use std::collections::BTreeMap;

use super::*;

const STRUCTURE: [(&str, &str); 7] = [
    ("key", "String"),
    ("sign", "Int8"),
    ("version", "Int16"),
    ("deleted", "UInt8"),
    ("amount", "Float32"),
    ("xMap.id", "Array(UInt8)"),
    ("xMap.n", "Array(Int8)"),
];

fn open_with(dir: &Path, rule: Rule) -> Arc<Table> {
    let (columns, settings) = (columns(&STRUCTURE), Settings { index_granularity: 5, ..Settings::default() });
    let key = vec![KeyExpr::column(&columns, 0)];
    Table::open(dir, Schema::new(columns, vec![], key, 1, settings).unwrap().with_rule(rule)).unwrap()
}

/// A third of the rows have one key.
fn random_change(rng: &mut Rng) -> Row {
    let key = if rng.u8(..3) == 0 { 50 } else { rng.u8(..120) };
    let entries = rng.usize(..3);
    vec![
        format!("a key that is long, {key}").into(),
        rng.choice([-1_i8, 1]).unwrap().into(),
        rng.i16(-2..3).into(),
        rng.u8(..2).into(),
        rng.choice([0.0, 1.0, -1.0, 16_777_216.0]).unwrap().into(),
        Value::List((0..entries).map(|_| rng.u8(..4).into()).collect()),
        Value::List((0..entries).map(|_| rng.choice([-1_i8, 1, 127]).unwrap().into()).collect()),
    ]
}

fn store_unreduced(table: &Table, rows: &[Row]) {
    let (mut builder, mut prepared) = (table.builder(), prepare(table, rows));
    prepared.applies_rule = false;
    builder.push(prepared).unwrap();
    table.commit(builder.finish().unwrap()).unwrap();
}

fn read_final(table: &Table, columns: &[usize], filter: &ScanFilter, threads: usize) -> Vec<Row> {
    let tasks = table
        .scan_final(columns, filter, FinalOptions { threads, by_partition: false, now: 0, prewhere: None })
        .unwrap();
    let rows = |batch: RecordBatch| {
        (0..batch.num_rows()).map(move |row| batch.columns().iter().map(|it| Value::from_array(it, row)).collect())
    };
    tasks.into_iter().flatten().map(Result::unwrap).flat_map(rows).collect()
}

/// `model` gives what stays of a key's rows, in a part or with FINAL.
fn check(rule: Rule, model: impl Fn(Vec<Row>, bool) -> Vec<Row>) {
    let rng = &mut Rng::with_seed(7);
    let rows: Vec<_> = (0..1500).map(|_| random_change(rng)).collect();
    let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
    rows.iter().for_each(|row| by_key.entry(row[0].clone()).or_default().push(row.clone()));
    let [stored, answer] = [false, true].map(|it| Vec::from_iter(by_key.values().flat_map(|of| model(of.clone(), it))));

    let dir = tempfile::tempdir().unwrap();
    let table = open_with(dir.path(), rule);
    rows.chunks(400).for_each(|rows| store_unreduced(&table, rows));
    let (all, everything) = (Vec::from_iter(0..STRUCTURE.len()), ScanFilter::default());
    assert!(
        table
            .scan_final(&[], &everything, FinalOptions { threads: 9, by_partition: false, now: 0, prewhere: None })
            .unwrap()
            .len()
            > 9
    );
    for threads in [1, 9] {
        assert_eq!(read_final(&table, &all, &everything, threads), answer);
    }
    assert_eq!(read_final(&table, &[], &everything, 2).len(), answer.len());
    let projected = Vec::from_iter(answer.iter().map(|row| vec![row[6].clone(), row[2].clone()]));
    assert_eq!(read_final(&table, &[6, 2], &everything, 2), projected);
    for key in by_key.keys().step_by(7) {
        let filter = ScanFilter { primary: KeyCondition::equals(0, key.clone()), ..ScanFilter::default() };
        let found = read_final(&table, &all, &filter, 3);
        assert!(found.iter().filter(|row| row[0] == *key).eq(answer.iter().filter(|row| row[0] == *key)));
    }

    // One insert, whether it spills or not, gives the bytes of the merge.
    let merged = merge_all(&table);
    assert_eq!(build(&table, &rows)[0].checksum(), merged.checksum());
    let mut spilling = table.builder();
    spilling.memory_bytes_max = 1;
    rows.chunks(30).for_each(|rows| spilling.push(prepare(&table, rows)).unwrap());
    assert_eq!(spilling.finish().unwrap()[0].checksum(), merged.checksum());
    table.optimize(None, true).unwrap();
    assert_eq!(read(&table).unwrap(), stored);
}

#[test]
fn replacing_keeps_the_last_of_the_newest() {
    check(Rule::Replacing { version: Some(2), is_deleted: Some(3) }, |rows, is_final| {
        let newest = rows.into_iter().max_by_key(|row| row[2].clone());
        Vec::from_iter(newest.filter(|row| !is_final || row[3].as_u64() == Some(0)))
    });
}

#[test]
fn collapsing_keeps_the_first_cancel_and_the_last_state() {
    check(Rule::Collapsing { sign: 1 }, |rows, is_final| {
        let (states, cancels): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row[1].as_i64() == Some(1));
        if states.len() == cancels.len() && rows[rows.len() - 1][1].as_i64() == Some(-1) {
            return Vec::new();
        }
        let cancel = cancels.first().filter(|_| cancels.len() >= states.len() && !is_final);
        cancel.into_iter().chain(states.last().filter(|_| states.len() >= cancels.len())).copied().cloned().collect()
    });
}

#[test]
fn versioned_collapsing_cancels_pairs() {
    check(Rule::VersionedCollapsing { sign: 1 }, |rows, _| {
        let mut left: Vec<Row> = Vec::new();
        for row in rows {
            if left.pop_if(|last| last[1] != row[1]).is_none() {
                left.push(row);
            }
        }
        left
    });
}

fn summed(rows: &[Row]) -> Row {
    let mut map = BTreeMap::new();
    for (id, n) in rows.iter().flat_map(|row| row[5].as_list().unwrap().iter().zip(row[6].as_list().unwrap())) {
        let sum: &mut i8 = map.entry(id.clone()).or_default();
        *sum = sum.wrapping_add(n.as_i64().unwrap() as i8);
    }
    let (ids, sums) = map.into_iter().filter(|(_, sum)| *sum != 0).map(|(id, sum)| (id, Value::from(sum))).unzip();
    let amount = rows.iter().fold(0.0, |sum, row| sum + row[4].as_f64().unwrap() as f32);
    [&rows[0][..4], &[f64::from(amount).into(), Value::List(ids), Value::List(sums)]].concat()
}

#[test]
fn summing_adds_numbers_and_maps_in_the_order_of_the_rows() {
    let columns = columns(&STRUCTURE);
    let folds = vec![Fold::sum(&columns, 4).unwrap(), Fold::sum_map(&columns, &[5], &[6]).unwrap()];
    check(Rule::Folding { folds, drops_zeros: false }, |rows, _| vec![summed(&rows)]);
}

#[test]
fn a_zero_sum_is_not_stored() {
    let folds = vec![Fold::sum(&columns(&STRUCTURE), 1).unwrap()];
    check(Rule::Folding { folds, drops_zeros: true }, |rows, is_final| {
        let (sum, mut row) = (rows.iter().map(|row| row[1].as_i64().unwrap()).sum::<i64>() as i8, rows[0].clone());
        row[1] = sum.into();
        Vec::from_iter((sum != 0 || is_final).then_some(row))
    });
}

#[test]
fn a_part_without_rows_is_kept_sent_and_merged() {
    let (dir, rule) = (tempfile::tempdir().unwrap(), Rule::Collapsing { sign: 1 });
    let table = open_with(dir.path(), rule.clone());
    let [mut state, mut cancel] = [0, 0].map(|seed| random_change(&mut Rng::with_seed(seed)));
    (state[1], cancel[1]) = (1_i8.into(), (-1_i8).into());
    table.commit(build(&table, &[state.clone(), cancel.clone()])).unwrap();
    assert!(names(&table).is_empty());
    [&state, &cancel].into_iter().for_each(|row| store_unreduced(&table, std::slice::from_ref(row)));
    table.optimize(None, true).unwrap();
    table.close();

    let table = open_with(dir.path(), rule);
    assert_eq!((names(&table), read(&table).unwrap()), (vec!["all_1_2_1".to_owned()], vec![]));
    assert_eq!(import(&table, &exported(table.snapshot()[0].export().unwrap()), 9).unwrap().rows(), 0);
    store_unreduced(&table, std::slice::from_ref(&state));
    table.optimize(None, false).unwrap();
    assert_eq!((names(&table), read(&table).unwrap()), (vec!["all_1_3_2".to_owned()], vec![state]));
}

#[test]
fn a_rollup_depends_on_the_time_that_it_is_given() {
    let columns = columns(&[("path", "String"), ("time", "UInt32"), ("value", "Float64"), ("version", "UInt8")]);
    let pattern = Pattern {
        matches: Box::new(|path| path != b"raw"),
        is_default: false,
        function: Some(Fold::sum(&columns, 2).unwrap().function),
        retentions: vec![Retention { age: 100, precision: 7 }, Retention { age: 499, precision: 300 }],
    };
    let zone = rafthouse_types::TimeZone::parse("UTC").unwrap();
    let rule =
        Rule::Graphite(Arc::new(Rollup { path: 0, time: 1, value: 2, version: 3, patterns: vec![pattern], zone }));
    let (dir, key) = (tempfile::tempdir().unwrap(), Vec::from_iter((0..2).map(|it| KeyExpr::column(&columns, it))));
    let schema = Schema::new(columns, vec![], key, 2, Settings::default()).unwrap().with_rule(rule);
    let table = Table::open(dir.path(), schema).unwrap();
    let row =
        |path: &str, time: u32, value: f64, version: u8| vec![path.into(), time.into(), value.into(), version.into()];
    let paths = ["cpu", "raw", "swap"];
    for (value, version) in [(1.0, 2), (9.0, 1)] {
        let points = paths.iter().flat_map(|path| (0..1000).map(move |time| row(path, time, value, version)));
        store_unreduced(&table, &Vec::from_iter(points));
    }
    let merged = table.merge(&table.snapshot(), &MergeOptions { now: 799, ..Default::default() }, &false.into());
    table.publish(vec![(name("all_1_2_1"), Source::New(merged.unwrap()))]).unwrap();

    let mut expected = Vec::new();
    for path in paths {
        let precision = |time: u32| {
            if path == "raw" || time > 699 {
                1
            } else if time > 300 {
                7
            } else {
                300
            }
        };
        let times = Vec::from_iter((0..1000).map(|time| time - time % precision(time)));
        expected.extend(times.chunk_by(|a, b| a == b).map(|same| row(path, same[0], same.len() as f64, 2)));
    }
    assert_eq!(read(&table).unwrap(), expected);
}
