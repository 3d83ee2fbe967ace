//! Mistakes that `cargo check` must catch, with snapshots of what it says.
//!
//! `TRYBUILD=overwrite cargo test --test compile_fail` rewrites the snapshots.

use std::fs;
use std::path::PathBuf;

#[test]
fn each_mistake_gives_its_snapshot() {
    // With no passing case, trybuild checks and does not build.
    trybuild::TestCases::new().compile_fail("ui/*/*.rs");
}

fn snapshots(folder: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(format!("ui/{folder}")).unwrap().map(|entry| entry.unwrap().path());
    let snapshots: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "stderr"))
        .map(|path| (path.with_extension("rs"), fs::read_to_string(path).unwrap()))
        .collect();
    assert!(snapshots.len() >= 10, "ui/{folder} has lost its snapshots");
    snapshots
}

#[test]
fn messages_show_no_machinery() {
    for (case, text) in [snapshots("shapes"), snapshots("macros")].concat() {
        // This list helps: it is the integer types that labels may have.
        let text = text.replace("other types implement trait `IntElement`", "");
        // Hiding this one would also hide that a layer's heads or groups do not divide its width.
        let text = text.replace("other types implement trait `ulpine::Init`", "");
        for leak in ["UInt<", "UTerm", "typenum", "other types implement", "__Leaf"] {
            assert!(!text.contains(leak), "{} shows `{leak}`", case.display());
        }
    }
}

#[test]
fn every_error_points_at_the_users_code() {
    for (case, text) in [snapshots("shapes"), snapshots("macros")].concat() {
        let file = case.file_name().unwrap().to_str().unwrap();
        for (line, next) in text.lines().zip(text.lines().skip(1)) {
            assert!(!line.starts_with("error") || next.contains(file), "{file}: {line}\n{next}");
        }
    }
}

#[test]
fn one_wrong_shape_gives_one_error() {
    for (case, text) in snapshots("shapes") {
        let errors = text.lines().filter(|line| line.starts_with("error")).count();
        assert_eq!(errors, 1, "{}", case.display());
    }
}
