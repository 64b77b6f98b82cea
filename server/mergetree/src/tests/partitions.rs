//! The partition commands, and a crash at each of their steps.

use std::os::unix::fs::{FileExt, MetadataExt};

use rafthouse_types::Code;

use super::*;

const NEVER: Cancelled = &|| false;

fn partition(id: &str) -> Selection {
    Selection::Partition(id.into())
}

fn whole(arrays: Vec<Option<ArrayRef>>, _: usize) -> Result<Vec<ArrayRef>> {
    Ok(arrays.into_iter().flatten().collect())
}

/// Has the parts `0_1_1_0`, `0_3_3_0`, `1_2_2_0` and `1_4_4_0`.
fn filled(shape: u64) -> (TempDir, Arc<Table>) {
    let ((dir, table), mut rng) = (create(shape), Rng::with_seed(1));
    for _ in 0..2 {
        table.commit(build(&table, &random_rows(&mut rng, 20, 2))).unwrap();
    }
    (dir, table)
}

fn shelved(table: &Table) -> Vec<String> {
    entries(&table.dir().join("detached"))
}

fn copy_of(dir: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    copy_dir(dir, copy.path());
    copy
}

/// The active parts, the entries of `detached`, and the rows of both.
fn after_restart(dir: &Path, shape: u64) -> (Vec<String>, Vec<String>, Vec<Row>) {
    let table = open(dir, shape);
    let (active, detached) = (names(&table), shelved(&table));
    table.attach_parts(&Selection::All, &whole, NEVER).unwrap();
    assert!(shelved(&table).is_empty() && entries(dir).iter().all(|entry| !entry.starts_with("tmp_")));
    (active, detached, sorted(read(&table).unwrap()))
}

/// Runs a command, and returns copies of the table's directory from each time that it asked whether to go on.
fn interim_states(table: &Table, command: impl FnOnce(Cancelled) -> Result<()>) -> Vec<TempDir> {
    let copies = std::cell::RefCell::new(Vec::new());
    command(&|| {
        copies.borrow_mut().push(copy_of(table.dir()));
        false
    })
    .unwrap();
    copies.into_inner()
}

/// The id in the name of the one batch in a copy.
fn batch_in(dir: &Path, purpose: &str) -> String {
    entries(&dir.join("detached")).iter().find_map(|entry| entry.strip_prefix(purpose)).unwrap().to_owned()
}

#[test]
fn a_crash_at_any_step_of_a_detach_leaves_each_row_in_the_table_or_in_detached() {
    for shape in [SMALL, WIDE] {
        let (dir, table) = filled(shape);
        let (before, rows) = (names(&table), sorted(read(&table).unwrap()));
        let early = interim_states(&table, |cancelled| table.detach_parts(&partition("0"), cancelled));
        let (last, batch) = (early.last().unwrap(), batch_in(early.last().unwrap().path(), "detaching_"));
        let done = (names(&table), shelved(&table), rows.clone());
        assert_eq!(done.1, ["0_1_1_0", "0_3_3_0"]);

        // The record is there, the table's own directories too, and none, one or both parts are out of the batch.
        for unpacked in 0..=2 {
            let copy = copy_of(last.path());
            fs::remove_dir_all(copy.path().join("detached")).unwrap();
            copy_dir(dir.path(), copy.path());
            let batch = copy.path().join(format!("detached/detaching_{batch}"));
            fs::create_dir(&batch).unwrap();
            done.1[unpacked..].iter().for_each(|it| fs::rename(batch.with_file_name(it), batch.join(it)).unwrap());
            assert_eq!(after_restart(copy.path(), shape), done);
        }
        for copy in early {
            assert_eq!(after_restart(copy.path(), shape), (before.clone(), Vec::new(), rows.clone()));
        }
    }
}

#[test]
fn a_crash_at_any_step_of_an_attach_adds_the_rows_once() {
    for shape in [SMALL, WIDE] {
        let (dir, table) = filled(shape);
        let rows = sorted(read(&table).unwrap());
        table.detach_parts(&partition("0"), NEVER).unwrap();
        let before = (names(&table), shelved(&table), rows.clone());
        let early = interim_states(&table, |cancelled| table.attach_parts(&partition("0"), &whole, cancelled));
        let (last, batch) = (early.last().unwrap(), batch_in(early.last().unwrap().path(), "attaching_"));
        assert_eq!(names(&table), ["0_5_5_0", "0_6_6_0", "1_2_2_0", "1_4_4_0"]);

        for purpose in ["attaching", "deleting"] {
            let copy = copy_of(dir.path());
            let from = last.path().join(format!("detached/attaching_{batch}"));
            copy_dir(&from, &copy.path().join(format!("detached/{purpose}_{batch}")));
            assert_eq!(after_restart(copy.path(), shape), (names(&table), Vec::new(), rows.clone()));
        }
        early.iter().for_each(|copy| assert_eq!(after_restart(copy.path(), shape), before));
    }
}

#[test]
fn a_log_cut_anywhere_keeps_a_drop_or_a_replace_whole_or_not_at_all() {
    for shape in [SMALL, WIDE] {
        let ((dir, table), (_source_dir, source)) = (filled(shape), filled(shape));
        source.optimize(None, true).unwrap();
        for is_drop in [false, true] {
            let (before, kept) = ((names(&table), read(&table).unwrap()), copy_of(dir.path()));
            let added =
                if is_drop { Vec::new() } else { table.copy_from(&source, &partition("0"), true, NEVER).unwrap() };
            table.replace_parts(&partition("0"), added, NEVER).unwrap();
            let after = (names(&table), read(&table).unwrap());
            assert_eq!(after.0, ["0_5_5_0", "1_2_2_0", "1_4_4_0"][usize::from(is_drop)..]);

            let [old, log] = [&kept, &dir].map(|dir| fs::read(dir.path().join("parts.log")).unwrap());
            // The note of its sync follows the record.
            let end = log.len() - 24;
            for cut in (old.len()..end).step_by(97).chain([end - 1, end]) {
                let copy = copy_of(kept.path());
                copy_dir(dir.path(), copy.path());
                fs::write(copy.path().join("parts.log"), &log[..cut]).unwrap();
                let table = open(copy.path(), shape);
                assert_eq!(&(names(&table), read(&table).unwrap()), if cut < end { &before } else { &after }, "{cut}");
            }
        }
    }
}

#[test]
fn an_attach_that_fails_or_is_cancelled_changes_nothing() {
    let (dir, table) = filled(SMALL);
    table.detach_parts(&Selection::All, NEVER).unwrap();
    let detached = dir.path().join("detached");
    fs::rename(detached.join("1_4_4_0"), detached.join("2_4_4_0")).unwrap();
    let attach = |parts, cancelled| table.attach_parts(&parts, &whole, cancelled).unwrap_err().code;
    assert_eq!(attach(Selection::All, NEVER), Code::INVALID_PARTITION_VALUE);
    assert_eq!(attach(Selection::Part(name("0_9_9_0")), NEVER), Code::BAD_DATA_PART_NAME);
    assert_eq!(attach(partition("0"), &|| true), Code::ABORTED);
    assert_eq!(shelved(&table), ["0_1_1_0", "0_3_3_0", "1_2_2_0", "2_4_4_0"]);
    assert_eq!(entries(dir.path()), ["detached", "parts.log"]);
    assert!(names(&table).is_empty());
}

#[test]
fn a_detached_part_that_another_covers_is_set_aside() {
    let (dir, table) = filled(WIDE);
    let rows = sorted(read(&table).unwrap());
    table.freeze(&partition("0"), &dir.path().join("detached"), NEVER).unwrap();
    table.optimize(None, true).unwrap();
    table.detach_parts(&Selection::All, NEVER).unwrap();
    table.attach_parts(&Selection::All, &whole, NEVER).unwrap();
    assert_eq!(read(&table).unwrap(), rows);
    assert_eq!(shelved(&table), ["inactive_0_1_1_0", "inactive_0_3_3_0"]);
    table.drop_detached(&partition("0")).unwrap();
    assert!(shelved(&table).is_empty());
}

#[test]
fn no_number_is_used_twice_however_the_log_is_rewritten() {
    let ((dir, table), mut rng) = (create(SMALL), Rng::with_seed(2));
    table.commit(build(&table, &random_rows(&mut rng, 6000, 1))).unwrap();
    table.truncate().unwrap();
    assert!(fs::metadata(dir.path().join("parts.log")).unwrap().len() < 1000, "it was compacted");
    let table = open(dir.path(), SMALL);
    table.commit(vec![random_part(&table, &mut rng)]).unwrap();
    assert_eq!(names(&table), ["0_2_2_0"]);
}

#[test]
fn twins_share_their_files_and_others_get_their_own() {
    let (_dir, source) = filled(WIDE);
    for (are_twins, links) in [(false, 1), (true, 2)] {
        let (dir, table) = create(WIDE);
        table.commit(table.copy_from(&source, &Selection::All, are_twins, NEVER).unwrap()).unwrap();
        assert_eq!(fs::metadata(dir.path().join("0_1_1_0/id.bin")).unwrap().nlink(), links);
        assert_eq!(read(&open(dir.path(), WIDE)).unwrap(), read(&source).unwrap());
    }
}

#[test]
fn a_check_finds_a_changed_byte_in_any_file() {
    let faults = |table: &Table| -> Vec<_> {
        let verdicts = table.check(&Selection::All, NEVER).unwrap();
        verdicts.into_iter().filter_map(|(name, fault)| fault.map(|_| name.to_string())).collect()
    };
    let ((wide_dir, wide), (small_dir, small)) = (filled(WIDE), filled(SMALL));
    let part = wide_dir.path().join("0_1_1_0");
    let files = entries(&part).into_iter().map(|file| (&wide, part.join(file)));
    for (table, path) in files.chain([(&small, small_dir.path().join("parts.log"))]) {
        assert!(faults(table).is_empty());
        let (file, bytes) = (fs::File::options().write(true).open(&path).unwrap(), fs::read(&path).unwrap());
        let at = (bytes.len() / 2).min(200);
        file.write_all_at(&[!bytes[at]], at as u64).unwrap();
        assert_eq!(faults(table), ["0_1_1_0"], "{path:?}");
        file.write_all_at(&bytes, 0).unwrap();
    }
}

#[test]
fn a_broken_part_is_reported_and_can_be_dropped() {
    let (dir, _) = filled(WIDE);
    fs::remove_file(dir.path().join("0_3_3_0/id.bin")).unwrap();
    let (table, broken) = (open(dir.path(), WIDE), Selection::Part(name("0_3_3_0")));
    assert!(table.check(&broken, NEVER).unwrap()[0].1.as_ref().unwrap().contains("id.bin"));
    table.drop_parts(&broken, NEVER).unwrap();
    assert_eq!(shelved(&table), ["broken_0_3_3_0"]);
    open(dir.path(), WIDE).ensure_intact().unwrap();
}

#[test]
fn a_drop_beside_merges_brings_no_row_back() {
    let ((_dir, table), mut rng, pool) = (create(SMALL), Rng::with_seed(3), MergePool::start(2).unwrap());
    pool.attach(&table);
    for _ in 0..10 {
        (0..3).for_each(|_| table.commit(build(&table, &random_rows(&mut rng, 100, 1))).unwrap());
        std::thread::scope(|scope| {
            scope.spawn(|| assert!(table.optimize(None, true).err().is_none_or(|it| it.code == Code::ABORTED)));
            table.drop_parts(&partition("0"), NEVER).unwrap();
        });
        assert!(names(&table).is_empty() && table.activities().is_empty());
    }
}
