//! A folder holds one run, whatever else writes to it or was killed while it did.

use std::fs::{self, File};
use std::path::Path;

use serde_json::Value;
use ulpine::prelude::*;
use ulpine::{Report, Result, check_writable};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Formula, only};
use ulpine_tests::stored::read_arrays;

/// A run whose every file shows its `number`.
fn run(number: usize) -> Report {
    let bounds = Formula::new(|a, _| a).bound_output::<f32>(&only(&[number as f64]));
    let mut report = bounds.unwrap().report().clone();
    report.add_note(&format!("Run {number}."));
    report
}

fn names(folder: &Path) -> Vec<String> {
    let names = folder.read_dir().unwrap().map(|own| own.unwrap().file_name().into_string());
    let mut names: Vec<String> = names.map(Result::unwrap).collect();
    // It stays on Windows.
    names.retain(|name| cfg!(unix) || name != ".ulpine.lock");
    names.sort();
    names
}

/// The number of the run that all the files of `folder` are from.
#[track_caller]
fn only_run(folder: &Path) -> f64 {
    let read = |name| fs::read(folder.join(name)).unwrap();
    let number = read_arrays(&read("tensors.safetensors"))["input/a"][0];
    let summary: Value = serde_json::from_slice(&read("report.json")).unwrap();
    assert_eq!(summary["notes"][0], format!("Run {number}."));
    if let Ok(page) = fs::read_to_string(folder.join("report.html")) {
        assert!(page.contains(&format!("Run {number}.")));
    }
    number
}

#[test]
fn saving_removes_another_runs_page_but_not_its_own_nor_a_strangers() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (folder, page) = (folder.path(), folder.path().join("report.html"));
    let first = run(1);
    first.save_html(&page)?;
    first.save(folder.join("."))?;
    assert!(page.exists());
    run(2).save(folder)?;
    assert!(!page.exists());
    fs::write(&page, "<title>pytest</title>").unwrap();
    run(3).save(folder)?;
    assert_eq!(fs::read(&page).unwrap(), b"<title>pytest</title>");
    Ok(())
}

#[test]
fn a_run_that_was_replaced_adds_no_page() -> Result<()> {
    let (folder, slow, fast) = (tempfile::tempdir().unwrap(), run(1), run(2));
    let page = folder.path().join("report.html");
    slow.save(&folder)?;
    fast.save(&folder)?;
    fast.save_html(&page)?;
    assert_mentions(slow.save_html(&page).unwrap_err(), &["another run has replaced this one"]);
    assert_eq!(only_run(folder.path()), 2.0);
    slow.save_html(folder.path().join("slow.html"))?;
    let all = ["report.html", "report.json", "slow.html", "tensors.safetensors"];
    assert_eq!(names(folder.path()), all);
    Ok(())
}

#[test]
fn runs_at_once_leave_one_of_them_whole() {
    let (folder, runs) = (tempfile::tempdir().unwrap(), Vec::from_iter((1..=6).map(run)));
    let folder = folder.path();
    for _ in 0..10 {
        std::thread::scope(|scope| {
            for run in &runs {
                scope.spawn(|| {
                    run.save(folder).unwrap();
                    if let Err(error) = run.save_html(folder.join("report.html")) {
                        assert_mentions(error, &["another run"]);
                    }
                });
            }
        });
        only_run(folder);
        assert_eq!(names(folder), ["report.html", "report.json", "tensors.safetensors"]);
    }
}

#[test]
fn what_a_killed_writer_left_is_removed_and_nothing_else() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let kept = [".tmpAbCdEf", ".ulpine-living.draft", ".ulpine-notes", "thesis.draft"];
    for name in kept.iter().chain(&[".ulpine-killed.draft", ".ulpine.lock"]) {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let living = File::options().write(true).open(folder.path().join(kept[1])).unwrap();
    living.lock().unwrap();
    run(1).save(&folder)?;
    let mut all = [&kept[..], &["report.json", "tensors.safetensors"]].concat();
    all.sort();
    assert_eq!(names(folder.path()), all);
    Ok(())
}

#[test]
fn a_save_that_cannot_succeed_leaves_the_earlier_files() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("report.json"), "earlier").unwrap();
    fs::create_dir(folder.path().join("tensors.safetensors")).unwrap();
    assert_mentions(run(1).save(&folder).unwrap_err(), &["tensors.safetensors", "is a folder"]);
    assert_eq!(names(folder.path()), ["report.json", "tensors.safetensors"]);
    Ok(())
}

#[test]
fn a_path_is_checked_without_a_trace() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let check = |path: &str| check_writable(folder.path().join(path));
    fs::write(folder.path().join("file"), "mine").unwrap();
    for fine in ["file", "new", "new/deep/file", "new/../file"] {
        check(fine)?;
    }
    let long = "n".repeat(300);
    let too_long = [long.clone(), format!("new/{long}"), format!("new/{long}/file")];
    let others = ["", "new/", "new/..", "file/under", "new/../file/under"];
    for bad in too_long.iter().map(String::as_str).chain(others) {
        assert_mentions(check(bad).unwrap_err(), &["cannot be written"]);
    }
    assert_eq!(names(folder.path()), ["file"]);
    assert_eq!(fs::read(folder.path().join("file")).unwrap(), b"mine");
    Ok(())
}
