//! A checkpoint that is damaged or does not fit is an error that names it, and changes nothing.

use std::path::Path;

use safetensors::Dtype;
use ulpine::prelude::*;
use ulpine_tests::assert_mentions;

use crate::files::{Stored, file_of, fixture, floats, raw, safetensors, tensors_of};
use crate::net::{Net, optimizer, snapshot};

fn refusal(path: impl AsRef<Path>) -> String {
    let (mut net, mut optimizer) = (Net::blank(), optimizer("adamw"));
    optimizer.set_updates(11);
    let before = snapshot(&net, &optimizer);
    let error = Checkpoint::new(&path).load_training(&mut net, &mut optimizer).unwrap_err();
    assert_eq!(snapshot(&net, &optimizer), before);
    assert_mentions(&error, &[path.as_ref().file_name().unwrap().to_str().unwrap()]);
    error.to_string()
}

/// The refusal of PyTorch's checkpoint, with some tensors `removed` and others `changed` or added.
fn refusal_with(removed: &[&str], changed: &[Stored]) -> String {
    let mut tensors = tensors_of(fixture("checkpoint_pytorch"));
    tensors.retain(|old| !removed.contains(&&*old.0) && changed.iter().all(|new| new.0 != old.0));
    refusal(safetensors(&[&tensors, changed].concat()))
}

fn refusal_of_header(header: &str, data_bytes: usize) -> String {
    let length = (header.len() as u64).to_le_bytes();
    refusal(file_of(&[&length, header.as_bytes(), &vec![0; data_bytes]].concat()))
}

#[test]
fn all_that_does_not_fit_is_listed_at_once() {
    let message = refusal_with(
        &["mix.bias", "state/out.bias.exp_avg", "state/flat.weight.step"],
        &[
            floats("extra", &[], &[0.0]),
            floats("out.weight", &[1, 2], &[0.0; 2]),
            floats("flat.num_batches_tracked", &[], &[3.0]),
            raw("out.bias", Dtype::BOOL, &[3], &[0; 3]),
        ],
    );
    let expected = [
        r#"missing: "mix.bias""#,
        r#"missing: "state/out.bias.exp_avg""#,
        r#"missing: "state/flat.weight.step""#,
        r#"unused: "extra""#,
        r#"misshapen: "out.weight" is [1, 2], not [3, 3]"#,
        r#"mistyped: "flat.num_batches_tracked" is F32"#,
        r#"mistyped: "out.bias" is BOOL"#,
    ];
    assert_mentions(&message, &expected);
    assert_eq!(message.lines().count(), 1 + expected.len(), "{message}");
}

#[test]
fn impossible_values_are_refused() {
    for (tensor, problem) in [
        (floats("flat.running_var", &[3], &[1.0, -1.0, 1.0]), "negative"),
        (floats("state/out.bias.exp_avg_sq", &[3], &[1.0, -1.0, 1.0]), "negative"),
        (floats("state/out.bias.step", &[], &[2.5]), "not a number of steps"),
        (floats("state/out.bias.step", &[], &[-1.0]), "not a number of steps"),
        (floats("state/out.bias.step", &[], &[f32::NAN]), "not a number of steps"),
        (raw("flat.num_batches_tracked", Dtype::I8, &[], &[255]), "negative"),
        (raw("flat.num_batches_tracked", Dtype::U64, &[], &[255; 8]), "does not fit"),
    ] {
        assert_mentions(refusal_with(&[], std::slice::from_ref(&tensor)), &[&tensor.0, problem]);
    }
}

#[test]
fn a_file_that_is_cut_short_or_padded_is_refused() {
    let whole = std::fs::read(fixture("checkpoint_pytorch")).unwrap();
    for length in (0..whole.len()).step_by(97) {
        let message = refusal(file_of(&whole[..length]));
        assert!(["too short", "truncated", "cut off"].iter().any(|x| message.contains(x)));
    }
    let last = refusal(file_of(&whole[..whole.len() - 1]));
    assert_mentions(last, &["tensor \"", "cut off"]);
    assert_mentions(refusal(file_of(&[&whole[..], b"abc"].concat())), &["3 bytes after"]);
}

#[test]
fn a_header_that_lies_is_refused_before_anything_is_allocated() {
    let tensor = |dtype: &str, shape: &str, offsets: &str| {
        format!(r#"{{"w":{{"dtype":"{dtype}","shape":[{shape}],"data_offsets":[{offsets}]}}}}"#)
    };
    for (header, problem) in [
        (tensor("F32", "1000000000000", "0,4000000000000"), "cut off"),
        (tensor("F32", "1000000000000", "0,8"), "does not fit"),
        (tensor("F32", "4294967296,4294967296,0", "0,0"), "does not fit"),
        (tensor("F32", "2", "8,0"), "does not fit"),
        (tensor("F32", "1", "4,8"), "starts at byte 4"),
        (tensor("F32", "-2", "0,8"), "invalid"),
        (tensor("F33", "2", "0,8"), "F33"),
    ] {
        assert_mentions(refusal_of_header(&header, 8), &["tensor \"w\"", problem]);
    }
    assert_mentions(refusal(file_of(&[0xff; 64])), &["claims a header of 18446744073709551615"]);
    for header in ["[]", "{", &"[".repeat(100_000)] {
        assert_mentions(refusal_of_header(header, 0), &["header is invalid"]);
    }
}

#[test]
fn other_kinds_of_file_are_recognised() {
    assert_mentions(refusal(file_of(b"PK\x03\x04\0\0\x08\x08\0\0")), &["torch.save"]);
    assert_mentions(refusal(file_of(b"version https://git-lfs.github.com/spec/v1\n")), &["LFS"]);
    assert_mentions(refusal(tempfile::tempdir().unwrap()), &["not a regular file"]);
    assert_mentions(refusal(fixture("absent")), &["os error 2"]);
}

#[test]
fn another_format_or_optimizer_is_refused() {
    let later = refusal_of_header(r#"{"__metadata__":{"ulpine.format":"3"}}"#, 0);
    assert_mentions(later, &["format \"3\"", "only formats 1 and 2"]);

    let file = file_of(b"");
    Checkpoint::new(&file).save_training(&Net::start(), &optimizer("adam")).unwrap();
    assert_mentions(refusal(&file), &["\"Adam\", not of \"AdamW\""]);
    Checkpoint::new(&file).save(&Net::start()).unwrap();
    assert_mentions(refusal(&file), &["without an optimizer"]);
}

#[test]
fn names_from_a_file_cannot_control_the_terminal() {
    let messages = [
        refusal_with(&[], &[floats("a\u{1b}[2J\r", &[], &[0.0])]),
        refusal_of_header(r#"{"\u001b":{"dtype":"\u001b[2J","shape":[],"data_offsets":[0,0]}}"#, 0),
        refusal_of_header(r#"{"__metadata__":{"ulpine.format":"\u001b[2J"}}"#, 0),
    ];
    for message in messages {
        assert!(
            message.contains(r"\u{1b}[2J") && !message.contains(['\u{1b}', '\r']),
            "{message:?}"
        );
    }
}
