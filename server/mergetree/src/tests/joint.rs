//! A commit over two tables, and a power cut at each of its steps.

use super::*;

fn log_of(table: &Table) -> Vec<u8> {
    fs::read(table.dir().join("parts.log")).unwrap()
}

#[test]
fn a_power_cut_leaves_both_tables_changed_or_neither() {
    for (shape, moves) in [(SMALL, false), (SMALL, true), (WIDE, false), (WIDE, true)] {
        let (root, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
        let (live, cut) = (root.path().join("live"), root.path().join("cut"));
        let (decisions, tables) =
            (Decisions::open(live.join("d")).unwrap(), ["a", "b"].map(|it| open(&live.join(it), shape)));
        tables[0].commit(vec![random_part(&tables[0], &mut rng)]).unwrap();
        let rows = |tables: &[Arc<Table>; 2]| tables.each_ref().map(|table| read(table).unwrap());
        let (before, starts) = (rows(&tables), tables.each_ref().map(|table| log_of(table).len()));
        let mut shares = tables.clone().map(|table| {
            let added = build(&table, &random_rows(&mut rng, 20, 2));
            Share { table, added, removed: Vec::new() }
        });
        if moves {
            (shares[0].added, shares[0].removed) = (Vec::new(), vec![name("0_1_1_0")]);
        }
        // By then the commit is decided and visible, and nothing has been synced since the decision.
        decisions.commit(shares.into(), |outcome| {
            outcome.unwrap();
            copy_dir(&live, &cut);
        });
        let after = rows(&tables);
        assert_eq!(after.each_ref().map(Vec::len), [if moves { 0 } else { 30 }, 20]);
        assert_eq!((entries(&live.join("d")).len(), entries(&cut.join("d")).len()), (0, 1));

        let logs = ["a", "b"].map(|it| fs::read(cut.join(it).join("parts.log")).unwrap());
        let staged =
            [0, 1].map(|at| starts[at] + logs[at][starts[at]..].windows(4).position(|it| it == b"SYNC").unwrap());
        for step in 0..=4 {
            let between = |from: usize, to: usize| from + (to - from) * step / 4;
            // The two logs lose unlike amounts.
            let undecided = [between(starts[0], staged[0]), staged[1] + starts[1] - between(starts[1], staged[1])];
            let decided =
                [between(staged[0], logs[0].len()), logs[1].len() + staged[1] - between(staged[1], logs[1].len())];
            for (ends, is_decided) in [(undecided, false), (decided, true)] {
                let copy = tempfile::tempdir().unwrap();
                copy_dir(&cut, copy.path());
                if !is_decided {
                    fs::remove_dir_all(copy.path().join("d")).unwrap();
                }
                let decisions = Decisions::open(copy.path().join("d")).unwrap();
                let reopen = || {
                    let tables = ["a", "b"].map(|it| open(&copy.path().join(it), shape));
                    tables.iter().for_each(|table| decisions.settle(table).unwrap());
                    assert!(tables.iter().all(|table| table.stages().is_empty()));
                    assert_eq!(&rows(&tables), if is_decided { &after } else { &before }, "cut at {ends:?}");
                };
                for (at, table) in ["a", "b"].into_iter().enumerate() {
                    fs::write(copy.path().join(table).join("parts.log"), &logs[at][..ends[at]]).unwrap();
                }
                reopen();
                decisions.forget_all().unwrap();
                reopen();
            }
        }
    }
}

#[test]
fn a_commit_that_cannot_be_staged_or_recorded_changes_no_table() {
    let (root, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(2));
    let decisions = Decisions::open(root.path().join("d")).unwrap();
    let tables = ["a", "b"].map(|it| open(&root.path().join(it), WIDE));
    let mut refused = || {
        let share = |table: Arc<Table>| Share { added: vec![random_part(&table, &mut rng)], table, removed: vec![] };
        let mut code = None;
        decisions.commit(tables.clone().map(share).into(), |outcome| code = outcome.err().map(|cause| cause.code.name));
        assert!(tables.iter().all(|table| table.stages().is_empty() && entries(table.dir()) == ["parts.log"]));
        code.unwrap()
    };
    fs::remove_dir(root.path().join("d")).unwrap();
    assert_ne!(refused(), "UNKNOWN_STATUS_OF_INSERT");
    tables[1].close();
    assert_eq!(refused(), "ABORTED");
}
