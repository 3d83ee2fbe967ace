//! What all the subcommands share: help, errors, limits, and care with files and terminals.

use std::process::Stdio;

use crate::files::bytes_of;
use crate::{Desk, MLP};

#[test]
fn the_examples_in_the_help_are_valid_usage() {
    let desk = Desk::with(MLP);
    for command in ["", "bound", "judge", "certify", "check"] {
        let help = desk.run(0, &format!("{command} --help")).out;
        let examples = help.split("Examples:").nth(1).unwrap().lines();
        let examples: Vec<_> = examples.filter_map(|line| line.strip_prefix("  ulpine ")).collect();
        assert!(examples.len() >= 2);
        for example in examples {
            desk.run(2, example).says("(os error 2)");
        }
    }
}

#[test]
fn bad_usage_and_bad_models_exit_with_2_and_one_document() {
    let desk = Desk::with("in x f32[2,3]; a = Det x; y = com.example.Mystery a");
    desk.write("cut.onnx", &desk.read("m.onnx")[..20]);
    for (arguments, message) in [
        ("bound", "MODEL.onnx"),
        ("bound m.onnx --scalar f8", "ieee32"),
        ("bound m.onnx --cotangent x.npy", "--grad"),
        ("bound m.onnx --budget output=nan", "finite"),
        ("bound m.onnx --memory lots", "512MiB"),
        ("bound m.onnx", "Det"),
        ("bound m.onnx", "Mystery"),
        ("bound cut.onnx", "truncated"),
    ] {
        assert_eq!(desk.run(2, arguments).says(message).out, "");
        assert!(desk.json(2, arguments)["error"].as_str().unwrap().contains(message));
    }
}

#[test]
fn the_limits_are_flags() {
    let desk =
        Desk::with("in x f32[2,3]; let big i64[3] {100000,2,3}; e = Expand x big; y = Exp e");
    desk.run(2, "bound m.onnx --input x.npy --memory 100kB").says("raise `--memory`");
    let desk = Desk::with("in x f64[2,3]; y = Exp x; out y f64");
    for (flags, status) in [("", "tight"), ("--bits 53", "loose")] {
        assert_eq!(
            desk.json(0, &format!("bound m.onnx --input x.npy {flags}"))["tensors"][0]["status"],
            status
        );
    }
}

#[test]
fn out_never_replaces_what_is_read() {
    let desk = Desk::with("in x f32[2,3]; let w f32[3] location=w.data; y = Mul x w");
    desk.write("w.data", bytes_of(&[1.0, 2.0, 3.0]));
    desk.run(0, "bound m.onnx --input x.npy --out run");
    let files = ["m.onnx", "w.data", "x.npy", "run/tensors.safetensors"];
    let before = files.map(|file| desk.read(file));
    for out in ["m.onnx", "./run/../m.onnx", "new/../m.onnx", "w.data", "x.npy"] {
        desk.run(2, &format!("certify m.onnx --input x.npy --out {out}")).says("must not replace");
    }
    desk.run(2, "certify m.onnx --range x=0:1 --out run").says("not a regular file");
    desk.run(2, "bound m.onnx --input x.npy --out m.onnx").says("needs a folder");
    desk.run(2, "bound m.onnx --input run/tensors.safetensors --out run").says("must not replace");
    desk.run(2, "judge m.onnx --input x.npy --candidate run/tensors.safetensors --out run/");
    assert_eq!(files.map(|file| desk.read(file)), before);
}

#[test]
fn a_closed_pipe_changes_neither_the_code_nor_the_folder() {
    let desk = Desk::with(MLP);
    for (code, flags) in [(0, "--help"), (0, "--json"), (1, "--budget 0 --out run")] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = desk.command(&format!("bound m.onnx --input x.npy {flags}"));
        let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(code), &[][..]));
    }
    assert!(desk.path("run/report.html").exists());
}

#[test]
fn names_stay_text_in_a_terminal_and_in_json() {
    let name = "y\u{1b}c\u{9b}\u{202e}";
    let desk = Desk::with(&format!("in x f32[2,3]; {name} = Exp x"));
    for (code, arguments) in [
        (1, "bound m.onnx --input x.npy --budget 0"),
        (1, "bound m.onnx --input x.npy --budget 0 --json"),
        (1, "judge m.onnx --input x.npy --candidate x.npy"),
        (2, "judge m.onnx --input x.npy --candidate x.npy --grad"),
        (0, "certify m.onnx --range x=0:1 --out c.json"),
        (2, &format!("bound m.onnx --scalar {name}")),
    ] {
        let ran = desk.run(code, arguments);
        assert!(!(ran.out + &ran.err).contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{arguments}");
    }
    assert_eq!(
        desk.json(0, "bound m.onnx --input x.npy")["tensors"][0]["name"],
        format!("output/{name}")
    );
}
