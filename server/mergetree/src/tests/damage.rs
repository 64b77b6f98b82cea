//! Damage gives an error that names the part, never other rows.

use rafthouse_types::Code;

use super::*;

fn flip(path: &Path, at: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[at] ^= 0x10;
    fs::write(path, bytes).unwrap();
}

fn open_and_read(dir: &Path, shape: u64) -> Result<Vec<Row>> {
    let table = Table::open(dir, schema(shape))?;
    table.ensure_intact()?;
    read(&table)
}

#[test]
fn any_damaged_file_of_a_wide_part_is_noticed() {
    let ((dir, table), mut rng) = (create(WIDE), Rng::with_seed(1));
    table.commit(build(&table, &random_rows(&mut rng, 60, 1))).unwrap();
    let (rows, part) = (read(&table).unwrap(), dir.path().join("0_1_1_0"));
    for path in entries(&part).into_iter().map(|file| part.join(file)) {
        let intact = fs::read(&path).unwrap();
        for damage in 0..5 {
            match damage {
                0 => fs::remove_file(&path).unwrap(),
                1 => fs::write(&path, &intact[..intact.len() - 1]).unwrap(),
                _ => flip(&path, rng.usize(..intact.len())),
            }
            let error = open_and_read(dir.path(), WIDE).unwrap_err();
            assert!(error.message.contains("0_1_1_0"), "{path:?}: {error}");
            fs::write(&path, &intact).unwrap();
        }
    }
    assert_eq!(open_and_read(dir.path(), WIDE).unwrap(), rows);
}

#[test]
fn damage_to_the_synced_log_is_never_taken_for_a_torn_tail() {
    let ((dir, table), mut rng) = (create(SMALL), Rng::with_seed(2));
    (0..2).for_each(|_| table.commit(build(&table, &random_rows(&mut rng, 1, 1))).unwrap());
    let path = dir.path().join("parts.log");
    let intact = fs::read(&path).unwrap();
    // The last record only notes the sync.
    for at in 0..intact.len() - 24 {
        flip(&path, at);
        assert!(open_and_read(dir.path(), SMALL).is_err(), "byte {at}");
        assert!(fs::metadata(&path).unwrap().len() >= intact.len() as u64);
        fs::write(&path, &intact).unwrap();
    }
}

fn table_with_a_broken_part(shape: u64) -> (TempDir, Arc<Table>, Vec<u8>) {
    let ((dir, table), mut rng) = (create(shape), Rng::with_seed(3));
    (0..2).for_each(|_| table.commit(vec![random_part(&table, &mut rng)]).unwrap());
    let copy = exported(table.snapshot()[0].export().unwrap());
    let (file, at) = if shape == WIDE { ("0_1_1_0/primary.idx", 0) } else { ("parts.log", 100) };
    flip(&dir.path().join(file), at);
    let table = open(dir.path(), shape);
    assert_eq!((table.broken_parts(), names(&table)), (vec![name("0_1_1_0")], vec!["0_2_2_0".into()]));
    assert_eq!(table.optimize(None, true).unwrap_err().code, Code::CORRUPTED_DATA);
    (dir, table, copy)
}

#[test]
fn a_broken_part_stays_until_it_is_forgotten_or_replaced() {
    for (shape, remedy) in [SMALL, WIDE].into_iter().flat_map(|shape| (0..3).map(move |remedy| (shape, remedy))) {
        let (dir, table, copy) = table_with_a_broken_part(shape);
        match remedy {
            0 => table.forget_broken_parts().unwrap(),
            1 => fs::write(dir.path().join("force_restore_data"), "").unwrap(),
            _ => table.publish(vec![(name("0_1_1_0"), Source::New(import(&table, &copy, 999).unwrap()))]).unwrap(),
        }
        assert_eq!(table.ensure_intact().is_ok(), remedy != 1);
        assert_eq!(open_and_read(dir.path(), shape).unwrap().len(), if remedy == 2 { 20 } else { 10 });
        assert_eq!(entries(&dir.path().join("detached")), ["broken_0_1_1_0"]);
        assert!(!dir.path().join("force_restore_data").exists());
    }
}

#[test]
fn parts_that_the_log_does_not_know_are_kept() {
    let ((dir, table), mut rng) = (create(WIDE), Rng::with_seed(4));
    table.commit(vec![random_part(&table, &mut rng)]).unwrap();
    copy_dir(&dir.path().join("0_1_1_0"), &dir.path().join("0_7_7_0"));
    assert_eq!(names(&open(dir.path(), WIDE)), ["0_1_1_0"]);
    assert_eq!(entries(&dir.path().join("detached")), ["unexpected_0_7_7_0"]);

    fs::remove_file(dir.path().join("parts.log")).unwrap();
    assert_eq!(open_and_read(dir.path(), WIDE).unwrap_err().code, Code::CORRUPTED_DATA);
    assert_eq!(entries(dir.path()), ["0_1_1_0", "detached"]);
}

#[test]
fn a_part_damaged_in_transit_or_of_another_table_is_refused() {
    for shape in [SMALL, WIDE] {
        let ((dir, table), mut rng) = (create(shape), Rng::with_seed(5));
        let bytes = exported(random_part(&table, &mut rng).export().unwrap());
        for at in (0..bytes.len()).step_by(13) {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1 << (at % 8);
            assert!(import(&table, &damaged, 4096).is_err(), "byte {at}");
            assert!(import(&table, &bytes[..at], 4096).is_err(), "{at} bytes");
        }
        assert!(import(&table, &[&bytes[..], b"x"].concat(), 4096).is_err());
        assert_eq!(entries(dir.path()), ["parts.log"]);

        let mut columns = table.schema().columns().to_vec();
        columns[2].data_type = DataType::UInt16;
        let (partition, sorting) = (table.schema().partition_key().to_vec(), table.schema().sorting_key().to_vec());
        let schema = Schema::new(columns, partition, sorting, 3, table.schema().settings().clone()).unwrap();
        let other = Table::open(&dir.path().join("other"), schema).unwrap();
        assert_eq!(import(&other, &bytes, 4096).err().unwrap().code, Code::INCOMPATIBLE_COLUMNS);
    }
}
