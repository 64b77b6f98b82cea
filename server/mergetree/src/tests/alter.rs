//! Revisions and mutations, with a compiler of a toy language.

use std::os::unix::fs::MetadataExt;

use arrow::array::BooleanArray;
use arrow::compute::{CastOptions, cast_with_options};
use rafthouse_types::{Code, error};

use super::*;
use crate::Descent::{Added, Converted, Kept};

/// A definition is `shape name:type ...`, sorted by its first column. Every UInt32 column defaults to the key.
///
/// A command is `delete m` or `double m column`, of the rows whose key is a multiple of `m`; `fail`; or else a tidying.
struct Toy;

fn formula(reads: Vec<usize>, evaluate: impl Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync + 'static) -> Formula {
    Formula { text: String::new(), reads, evaluate: Arc::new(move |arrays, _| evaluate(&arrays[0])) }
}

fn multiples(of: &str) -> Formula {
    let of: u32 = of.parse().unwrap();
    formula(vec![0], move |keys| {
        Ok(Arc::new(BooleanArray::from_unary(keys.as_primitive::<UInt32Type>(), |key| key % of == 0)))
    })
}

impl Compiler for Toy {
    fn schema(&self, definition: &str) -> Result<Schema> {
        let (shape, structure) = definition.split_once(' ').unwrap();
        let columns = columns(&Vec::from_iter(structure.split(' ').map(|column| column.split_once(':').unwrap())));
        let min_bytes_for_wide_part = shape.parse().unwrap();
        let settings = Settings { index_granularity: 7, min_bytes_for_wide_part, ..Settings::default() };
        let key = vec![KeyExpr::column(&columns, 0)];
        Ok(Schema::new(columns, Vec::new(), key, 1, settings)?.defined_by(definition.into(), Arc::new(Toy)))
    }

    fn defaults(&self, definition: &str) -> Result<Vec<Option<Formula>>> {
        let default = |(at, column): (usize, &Column)| {
            (at > 0 && column.data_type == DataType::UInt32).then(|| formula(vec![0], |keys| Ok(keys.clone())))
        };
        Ok(self.schema(definition)?.columns().iter().enumerate().map(default).collect())
    }

    fn actions(&self, _: &str, mutation: &Mutation) -> Result<Vec<Action>> {
        let action = |command: &Command| match Vec::from_iter(command.text.split(' '))[..] {
            ["delete", of] => Action::Delete(multiples(of)),
            ["double", of, column] => {
                let column = column.parse().unwrap();
                let doubled =
                    formula(vec![column], |values| Ok(arrow::compute::kernels::numeric::add(values, values)?));
                let assignments = vec![(column, doubled)];
                Action::Update { condition: multiples(of), assignments, consequences: vec![], now: 0 }
            }
            ["fail"] => Action::Delete(formula(vec![0], |_| Err(error!(BAD_ARGUMENTS, "as asked")))),
            _ => Action::Tidy,
        };
        Ok(mutation.commands.iter().map(action).collect())
    }

    fn conversion(&self, _: &DataType, to: &Column) -> Result<Conversion> {
        let (to, strictly) = (to.data_type.to_arrow(), CastOptions { safe: false, ..CastOptions::default() });
        Ok(Box::new(move |values| Ok(cast_with_options(values, &to, &strictly)?)))
    }
}

const CREATED: &str = "k:UInt32 a:UInt32 b:UInt32";

fn toy(dir: &Path, shape: u64) -> Arc<Table> {
    Table::open(dir, Toy.schema(&format!("{shape} {CREATED}")).unwrap()).unwrap()
}

/// Every column of a row has its key.
fn rows_of(table: &Table, keys: std::ops::Range<u32>) -> Vec<NewPart> {
    build(table, &Vec::from_iter(keys.map(|key| vec![key.into(); table.schema().columns().len()])))
}

fn insert(table: &Table, keys: std::ops::Range<u32>) {
    table.commit(rows_of(table, keys)).unwrap();
}

fn start(table: &Table, text: &str) -> u64 {
    let commands = vec![Command { text: text.into(), partition_id: None }];
    table.mutate(Mutation { commands, ..Mutation::default() }).unwrap()
}

fn finish(table: &Table) {
    table.finish_mutations(u64::MAX, &|| false).unwrap();
}

fn next_schema(table: &Table, structure: &str, descents: &[Descent]) -> Schema {
    let shape = table.schema().settings().min_bytes_for_wide_part;
    Toy.schema(&format!("{shape} {structure}")).unwrap().succeeding(table.schema(), descents).unwrap()
}

fn commit(revising: Revising) -> Result<Arc<Table>> {
    let mut next = None;
    revising.commit(vec!["alter".into()], |table| next = Some(table))?;
    Ok(next.unwrap())
}

fn alter(table: &Table, structure: &str, descents: &[Descent]) -> Result<Arc<Table>> {
    commit(table.revise(next_schema(table, structure, descents), &|| false)?)
}

fn numbers(table: &Table) -> Vec<Vec<u64>> {
    let mut rows =
        Vec::from_iter(read(table).unwrap().iter().map(|row| Vec::from_iter(row.iter().filter_map(Value::as_u64))));
    rows.sort();
    rows
}

fn inode(table: &Table, file: &str) -> u64 {
    fs::metadata(table.snapshot()[0].path().join(file)).unwrap().ino()
}

#[test]
fn only_the_columns_that_change_are_written() {
    let dir = tempfile::tempdir().unwrap();
    let table = toy(dir.path(), WIDE);
    insert(&table, 1..20_000);
    // Held, so that no inode is used again.
    let _first = table.snapshot();
    let [k, a, b] = ["k.bin", "a.bin", "b.bin"].map(|file| inode(&table, file));
    start(&table, "delete 100000");
    start(&table, "double 100000 2");
    start(&table, "double 3 1");
    finish(&table);
    assert_eq!(names(&table), ["all_1_1_0_4"]);
    assert!([inode(&table, "k.bin"), inode(&table, "b.bin")] == [k, b] && inode(&table, "a.bin") != a);

    let added = alter(&table, "k:UInt32 c:UInt32 a:UInt32 b:UInt32", &[Kept(0), Added, Kept(1), Kept(2)]).unwrap();
    assert_eq!(names(&added), ["all_1_1_0_4"]);
    let renamed =
        alter(&added, "k:UInt32 c:UInt32 a:UInt64 z:UInt32", &[Kept(0), Kept(1), Converted(2), Kept(3)]).unwrap();
    assert_eq!([inode(&renamed, "k.bin"), inode(&renamed, "z.bin")], [k, b]);
    let expected = (1..20_000).map(|key| vec![key, key, if key % 3 == 0 { 2 * key } else { key }, key]);
    assert_eq!(numbers(&renamed), Vec::from_iter(expected));
}

#[test]
fn mutations_apply_in_order_to_the_parts_before_them_and_keep_merges_off() {
    for shape in [SMALL, WIDE] {
        let dir = tempfile::tempdir().unwrap();
        let table = toy(dir.path(), shape);
        insert(&table, 1..3);
        start(&table, "double 1 1");
        insert(&table, 3..5);
        start(&table, "double 1 1");
        // It is bound to the columns that it was written against.
        let table = alter(&table, "k:UInt32 b:UInt32 a:UInt32", &[Kept(0), Kept(2), Kept(1)]).unwrap();
        insert(&table, 5..6);
        table.close();
        let table = toy(dir.path(), shape);
        assert_eq!(Vec::from_iter(table.mutations().iter().map(|status| status.parts_to_do.len())), [1, 2]);
        table.optimize(None, true).unwrap();
        assert_eq!(numbers(&table), [[1, 1, 4], [2, 2, 8], [3, 3, 6], [4, 4, 8], [5, 5, 5]]);
        assert_eq!(names(&table), ["all_1_5_1_4"]);

        // The numbers of a table that has lost all its parts go on from its mutations'.
        start(&table, "delete 1");
        finish(&table);
        table.close();
        let table = toy(dir.path(), shape);
        insert(&table, 1..2);
        assert_eq!(names(&table), ["all_7_7_0"]);
    }
}

#[test]
fn a_failing_mutation_holds_up_later_ones_until_it_is_killed() {
    let dir = tempfile::tempdir().unwrap();
    let table = toy(dir.path(), SMALL);
    insert(&table, 1..3);
    let (failing, next) = (start(&table, "fail"), start(&table, "delete 2"));
    assert_eq!(table.await_mutation(next, &|| false).unwrap_err().code, Code::UNFINISHED);
    assert_eq!(table.mutations()[0].failure.as_ref().unwrap().cause.code, Code::BAD_ARGUMENTS);
    assert_eq!(numbers(&table).len(), 2);
    table.kill_mutation(failing).unwrap();
    assert_eq!(table.await_mutation(failing, &|| false).unwrap_err().code, Code::UNFINISHED);
    table.close();
    let table = toy(dir.path(), SMALL);
    table.await_mutation(next, &|| false).unwrap();
    assert_eq!(numbers(&table), [[1, 1, 1]]);
}

#[test]
fn inserts_and_reads_that_overlap_a_change_of_type_stay_right() {
    for shape in [SMALL, WIDE] {
        let dir = tempfile::tempdir().unwrap();
        let old = toy(dir.path(), shape);
        insert(&old, 1..2);
        let (structure, descents) = ("k:UInt32 a:UInt8", [Kept(0), Converted(1)]);

        // A value that does not fit comes last of all.
        let revising = old.revise(next_schema(&old, structure, &descents), &|| false).unwrap();
        insert(&old, 300..301);
        assert!(commit(revising).is_err());
        assert_eq!(numbers(&old), [[1, 1, 1], [300, 300, 300]]);
        assert!(entries(dir.path()).iter().all(|entry| !entry.starts_with("tmp_")));

        start(&old, "delete 300");
        let revising = old.revise(next_schema(&old, structure, &descents), &|| false).unwrap();
        insert(&old, 2..3);
        let (fits, too_large) = (rows_of(&old, 3..4), rows_of(&old, 256..257));
        let new = commit(revising).unwrap();
        old.commit(fits).unwrap();
        assert!(old.commit(too_large).is_err());
        assert_eq!(numbers(&old), [[1, 1, 1], [2, 2, 2]]);
        assert_eq!(numbers(&new), [[1, 1], [2, 2], [3, 3]]);
    }
}

#[test]
fn a_compacted_log_keeps_the_revisions_and_mutations_that_are_of_use() {
    let dir = tempfile::tempdir().unwrap();
    let first = toy(dir.path(), SMALL);
    insert(&first, 1..2);
    let second = alter(&first, "k:UInt32 a:UInt32 b:UInt32 c:UInt32", &[Kept(0), Kept(1), Kept(2), Added]).unwrap();
    let late = rows_of(&second, 2..3);
    let table = alter(&second, "k:UInt32 c:UInt32", &[Kept(0), Kept(3)]).unwrap();
    drop((first, second));
    start(&table, "double 1 1");
    let log_inode = || fs::metadata(dir.path().join("parts.log")).unwrap().ino();
    let before = log_inode();
    table.stage(StageId(1), &rows_of(&table, 0..30_000)).unwrap();
    table.discard(StageId(1));
    table.sync().unwrap();
    assert_ne!(log_inode(), before);
    table.commit(late).unwrap();
    table.close();
    let table = toy(dir.path(), SMALL);
    finish(&table);
    assert_eq!(numbers(&table), [[1, 2], [2, 2]]);
}

type Outcome = (String, Vec<Vec<u64>>);

/// What a table has once it has finished its mutations.
fn outcome(table: &Table) -> Outcome {
    finish(table);
    (table.schema().revision().definition.clone(), numbers(table))
}

/// A crash keeps the files as they were before a step or as they are after it, with any prefix of the log between.
#[test]
fn a_crash_at_any_step_leaves_the_table_as_before_it_or_as_after() {
    type Step = fn(&Arc<Table>) -> Option<Arc<Table>>;
    fn same<T>(_: T) -> Option<Arc<Table>> {
        None
    }
    let steps: [Step; 13] = [
        |table| same(start(table, "double 2 1")),
        |table| same(table.commit(rows_of(table, 20..30))),
        |table| alter(table, "k:UInt32 a:UInt32 b:UInt32 c:UInt32", &[Kept(0), Kept(1), Kept(2), Added]).ok(),
        |table| same(table.finish_mutations(u64::MAX, &|| false)),
        |table| same(start(table, "double 3 3")),
        |table| same(table.finish_mutations(u64::MAX, &|| false)),
        |table| alter(table, "k:UInt32 b:UInt32 a:UInt32", &[Kept(0), Kept(1), Kept(3)]).ok(),
        |table| same(table.finish_mutations(u64::MAX, &|| false)),
        |table| alter(table, "k:UInt32 b:UInt8 a:UInt64", &[Kept(0), Converted(1), Converted(2)]).ok(),
        |table| same(start(table, "delete 7")),
        |table| same(table.finish_mutations(u64::MAX, &|| false)),
        |table| same(table.kill_mutation(start(table, "delete 100"))),
        |table| same(table.optimize(None, true)),
    ];
    for shape in [SMALL, WIDE] {
        let dir = tempfile::tempdir().unwrap();
        let mut table = toy(dir.path(), shape);
        insert(&table, 7..8);
        insert(&table, 10..20);
        let recovered = |files: &[&Path], log: &[u8]| {
            let copy = tempfile::tempdir().unwrap();
            files.iter().for_each(|files| copy_dir(files, copy.path()));
            fs::write(copy.path().join("parts.log"), log).unwrap();
            let table = toy(copy.path(), shape);
            table.ensure_intact().unwrap();
            outcome(&table)
        };
        let log = || fs::read(dir.path().join("parts.log")).unwrap();
        for (number, step) in steps.iter().enumerate() {
            let (earlier, start) = (tempfile::tempdir().unwrap(), log().len());
            copy_dir(dir.path(), earlier.path());
            let before = recovered(&[earlier.path()], &log());
            table = step(&table).unwrap_or(table);
            table.sync().unwrap();
            let (log, after) = (log(), recovered(&[dir.path()], &log()));
            let records = (start..log.len() - 4)
                .filter(|&at| [b"DATA", b"EDIT", b"SYNC"].iter().any(|it| log[at..].starts_with(*it)));
            for cut in records.flat_map(|at| [at, at + 23]) {
                let found = recovered(&[earlier.path(), dir.path()], &log[..cut]);
                assert!(found == before || found == after, "step {number}, cut at {cut}: {found:?}");
            }
        }
        let keys = (10..30).filter(|key| key % 7 != 0);
        let times = |factor, applies| if applies { factor } else { 1 };
        let expected =
            keys.map(|key| vec![key, key * times(2, key < 20 && key % 2 == 0), key * times(2, key % 3 == 0)]);
        assert_eq!(numbers(&table), Vec::from_iter(expected));
    }
}

#[test]
fn a_mutation_reads_a_part_that_was_claimed_before_it_and_merged_after_a_later_alter() {
    for shape in [SMALL, WIDE] {
        let dir = tempfile::tempdir().unwrap();
        let old = toy(dir.path(), shape);
        (1..3).for_each(|key| insert(&old, key..key + 1));
        let claimed = old.snapshot();
        start(&old, "double 1 1");
        let new = alter(&old, "k:UInt32 c:UInt32 a:UInt32", &[Kept(0), Added, Kept(1)]).unwrap();
        let merged = old.merge(&claimed, &MergeOptions::default(), &AtomicBool::new(false)).unwrap();
        old.publish(vec![(name("all_1_2_1"), Source::New(merged))]).unwrap();
        finish(&new);
        assert_eq!(numbers(&new), [[1, 1, 2], [2, 2, 4]]);
    }
}

#[test]
fn a_mutation_that_later_ones_have_pushed_off_the_list_was_not_killed() {
    let (dir, mutations) = (tempfile::tempdir().unwrap(), 102);
    let table = toy(dir.path(), SMALL);
    let numbers = Vec::from_iter((0..mutations).map(|_| start(&table, "delete 1")));
    assert!(table.mutations().len() < mutations);
    table.await_mutation(numbers[0], &|| false).unwrap();
}
