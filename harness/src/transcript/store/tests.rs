use std::mem;

use proptest::prelude::*;

use super::*;

fn at(minor: u16) -> Option<Minor> {
    Some(Minor::new(minor))
}

fn listing(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn ranges_split_and_join_and_never_span_a_gap() {
    let folder = tempfile::tempdir().unwrap();
    let store = Snapshots::new(folder.path());
    for minor in [25, 29, 30, 31] {
        store.update("a", at(minor), "same\n").unwrap();
    }
    assert_eq!(listing(folder.path()), ["a@1.25.snap", "a@1.29-1.31.snap"]);
    store.propose("a", at(30), "other\n").unwrap();
    assert_eq!(
        store.find("a", at(30)).unwrap().unwrap().transcript,
        "same\n"
    );
    store.accept("a").unwrap();
    assert_eq!(
        listing(folder.path()),
        ["a@1.25.snap", "a@1.29.snap", "a@1.30.snap", "a@1.31.snap"]
    );
}

#[test]
fn a_file_that_no_run_reads_is_an_orphan() {
    let folder = tempfile::tempdir().unwrap();
    for name in [
        "a.snap",
        "a@1.29.snap",
        "a@1.29-1.30.snap",
        "a@1.30.3.snap",
        "b@1.30.snap",
        "notes.md",
    ] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let orphans = Snapshots::new(folder.path())
        .orphans(|name, minor| (name, minor) == ("a", at(30)))
        .unwrap();
    let expected = ["a.snap", "a@1.29.snap", "a@1.30.3.snap", "b@1.30.snap"];
    assert_eq!(orphans, expected.map(|name| folder.path().join(name)));
}

#[test]
fn a_windows_checkout_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("a.snap"),
        "\u{feff}---\r\nsource: x\r\n---\r\none\r\ntwo",
    )
    .unwrap();
    assert_eq!(
        Snapshots::new(folder.path())
            .find("a", None)
            .unwrap()
            .unwrap()
            .transcript,
        "one\ntwo\n"
    );
}

#[test]
fn files_that_disagree_are_an_error() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a@1.30-1.31.snap"), "---\n---\none\n").unwrap();
    fs::write(folder.path().join("a@1.31.snap"), "---\n---\ntwo\n").unwrap();
    assert!(matches!(
        Snapshots::new(folder.path()).find("a", at(30)),
        Err(SnapshotError::Overlap { .. })
    ));
}

fn recorded(store: &Snapshots) -> ByMinor<String> {
    let all = store.load("a").unwrap().into_iter();
    all.map(|(minor, it)| (minor, it.transcript)).collect()
}

/// Makes the first `count` changes and stops as a killed process does, with no clean-up. Says
/// whether there were more.
fn stop_after(count: usize, changes: Vec<Change>) -> bool {
    let mut changes = changes.into_iter();
    for change in changes.by_ref().take(count) {
        change.make().unwrap();
    }
    let was_cut_short = changes.len() > 0;
    for change in changes {
        if let Change::Put(file, _) = change {
            mem::forget(file.into_temp_path());
        }
    }
    was_cut_short
}

fn store_with(transcripts: &ByMinor<String>) -> (tempfile::TempDir, Snapshots) {
    let folder = tempfile::tempdir().unwrap();
    let store = Snapshots::new(folder.path());
    for (stem, transcript) in names::group("a", transcripts) {
        fs::write(
            folder.path().join(stem + ACCEPTED),
            format::file_text(transcript),
        )
        .unwrap();
    }
    (folder, store)
}

/// Stops the changes after each operation, and checks what `finish` makes of the rest.
fn check_every_stop(
    old: &ByMinor<String>,
    new: &ByMinor<String>,
    begin: impl Fn(&Snapshots) -> Vec<Change>,
    finish: impl Fn(&Snapshots),
) {
    let mut all = old.clone();
    all.extend(new.clone());
    let (expected, _) = store_with(&all);
    for count in 0.. {
        let (folder, store) = store_with(old);
        let was_cut_short = stop_after(count, begin(&store));

        let between = recorded(&store);
        for (minor, transcript) in &all {
            let found = between.get(minor);
            let is_missing = found.is_none() && new.contains_key(minor);
            assert!(found == Some(transcript) || found == old.get(minor) || is_missing);
        }
        finish(&store);
        assert_eq!(recorded(&store), all);
        assert_eq!(listing(folder.path()), listing(expected.path()));
        if !was_cut_short {
            break;
        }
    }
}

fn transcripts(count: std::ops::Range<usize>) -> impl Strategy<Value = ByMinor<String>> {
    prop::collection::btree_map((29..35u16).prop_map(at), "[ab]\n", count)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::testing::seeded() })]

    #[test]
    fn the_next_accept_completes_a_killed_one(old in transcripts(3..7), new in transcripts(1..4)) {
        let begin = |store: &Snapshots| {
            for (minor, transcript) in &new {
                store.propose("a", *minor, transcript).unwrap();
            }
            store.acceptance("a").unwrap().0
        };
        check_every_stop(&old, &new, begin, |store| {
            for name in store.pending().unwrap() {
                store.accept(&name).unwrap();
            }
        });
    }

    #[test]
    fn the_next_update_completes_a_killed_one(old in transcripts(3..7), new in transcripts(1..2)) {
        let begin = |store: &Snapshots| store.merging("a", new.clone()).unwrap();
        check_every_stop(&old, &new, begin, |store| {
            let (minor, transcript) = new.first_key_value().unwrap();
            store.tidy("a").unwrap();
            if store.find("a", *minor).unwrap().is_none_or(|it| it.transcript != *transcript) {
                store.update("a", *minor, transcript).unwrap();
            }
        });
    }
}

#[test]
fn a_proposal_settles_a_minor_that_two_files_disagree_about() {
    let (folder, store) = store_with(&[30, 31].map(|it| (at(it), "old\n".to_owned())).into());
    fs::write(folder.path().join("a@1.31.snap"), "---\n---\nnew\n").unwrap();
    store.propose("a", at(31), "new\n").unwrap();
    store.accept("a").unwrap();
    assert_eq!(listing(folder.path()), ["a@1.30.snap", "a@1.31.snap"]);
    assert_eq!(recorded(&store)[&at(30)], "old\n");
}
