//! `--out`, when it cannot be written and when the command is killed.

use std::process::Stdio;

use crate::{Desk, MLP};

#[cfg(unix)]
#[test]
fn an_unwritable_out_is_refused_before_the_work() {
    // The work itself would be refused, with another message.
    let desk = Desk::with(
        "in x f32[2,3]; let big i64[3] {100000,2,3}; e = Expand x big; a = Exp e; y = ReduceSum a",
    );
    desk.write("y.npy", crate::files::floats(&[1, 1, 1], &[0.0]));
    // Permissions would not stop root.
    std::os::unix::fs::symlink("nowhere/at/all", desk.path("dangling")).unwrap();
    let long = format!("new/{}", "n".repeat(300));
    for command in ["bound", "judge --candidate y.npy", "certify"] {
        let arguments = format!("{command} m.onnx --input x.npy --memory 100kB --out");
        desk.run(2, &format!("{arguments} new/fine")).says("`--memory`");
        for out in ["dangling/run", &long] {
            desk.run(2, &format!("{arguments} {out}")).says("cannot be written");
        }
    }
    desk.run(2, "certify m.onnx --input x.npy --out new/").says("names a folder");
    assert!(!desk.path("new").exists());
}

#[test]
fn a_killed_run_leaves_one_run_and_the_next_clears_up() {
    let desk = Desk::with(MLP);
    let large = "in x f32[2,3]; let big i64[3] {100000,2,3}; y = Expand x big";
    desk.write("large.onnx", crate::text::File::new(large).bytes);
    let names = || {
        let entries = desk.path("run").read_dir().unwrap().flatten();
        let mut names = Vec::from_iter(entries.map(|own| own.file_name().into_string().unwrap()));
        names.sort();
        names
    };
    let before = "bound m.onnx --input x.npy --scalar bf16 --out run";
    desk.run(0, before);
    desk.write("run/notes.txt", "mine");
    let whole = names();
    let has_draft = |names: &[String]| names.iter().any(|name| name.ends_with(".draft"));
    let lost_page = |names: &[String]| !names.iter().any(|name| name == "report.html");
    for is_time in [has_draft, lost_page] {
        let mut command = desk.command("bound large.onnx --input x.npy --out run --no-html");
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        while child.try_wait().unwrap().is_none() && !is_time(&names()) {}
        child.kill().unwrap();
        child.wait().unwrap();
        let is_old = desk.saved("output/y").shape() == [2, 2];
        for file in ["run/report.json", "run/report.html"] {
            let text = std::fs::read_to_string(desk.path(file)).ok();
            assert!(text.is_none_or(|text| text.contains("bf16") == is_old), "{file}");
        }
        desk.run(0, before);
        assert_eq!(names(), whole);
    }
}
