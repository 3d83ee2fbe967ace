//! Certificates as files: as users save them, and as an attacker writes them.

use ndarray::array;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use ulpine::certificate::{Certificate, FORMAT, InputBox, RULE_SET};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Limits, Result};
use ulpine_tests::assert_mentions;

use crate::models::{Small, check_json, json};

#[test]
fn a_file_comes_back_as_it_was_saved() -> Result<()> {
    let (folder, certificate) = (tempfile::tempdir().unwrap(), Small::seeded(0).certificate());
    let path = folder.path().join("small.json");
    std::fs::write(&path, "older").unwrap();
    certificate.save(&path)?;
    assert_eq!(Certificate::load(&path)?, certificate);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    let nowhere = folder.path().join("missing/small.json");
    assert_mentions(certificate.save(&nowhere).unwrap_err(), &["missing/small.json"]);
    assert_mentions(Certificate::load(&nowhere).unwrap_err(), &["missing/small.json"]);

    let text = certificate.to_json();
    let resaved = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        json(&certificate).to_string(),
        text.replace(".0,\n", ",\n").replace(".0\n", "\n"),
    ];
    resaved.iter().for_each(|text| assert_eq!(Certificate::from_json(text).unwrap(), certificate));
    Ok(())
}

#[derive(Model, Init)]
struct Masked {
    table: Embedding<5, 2>,
}

#[forward]
impl Masked {
    fn forward(&self, ids: Indices![Seq], x: Tensor![Seq; 2], mask: Tensor![2]) -> Tensor![Seq; 2] {
        (self.table.forward(ids) * x + mask).softmax()
    }
}

#[test]
fn it_carries_what_is_needed_to_trace_the_model_again() -> Result<()> {
    let model = Masked::seeded(0);
    let mask = Approx::new(&array![0.1_f32, f32::NEG_INFINITY]).with_error(1e-3)?;
    let context = model.context(&(array![4, 0], array![[0_f32, 0.0], [0.0, 0.0]], mask))?;
    let inputs = InputBox::new().range("x", 0.1..=2.0).cells(1);
    assert_eq!(context.ranges(&inputs, &Profile::ulpine())?.input.ids.high(), 4.0);
    let read = Certificate::from_json(context.certify(&inputs, &Profile::ulpine())?.to_json())?;
    assert_eq!(read.fixed_inputs().collect::<Vec<_>>(), ["ids", "mask"]);

    let input = |name| read.inputs().find(|input| input.0 == name).unwrap().1;
    let again = model.context(&(input("ids"), input("x"), input("mask")))?;
    let checked = again.check(&read)?;
    again.replay(&checked)?;
    again.enclose(&checked).map(drop)
}

#[test]
fn a_malformed_or_newer_file_is_a_clear_error() {
    let certificate = Small::seeded(0).certificate();
    let text = certificate.to_json();
    let with = |pointer: &str, value: Value| {
        let mut json = json(&certificate);
        *json.pointer_mut(pointer).unwrap() = value;
        json.to_string().into_bytes()
    };
    let source = json(&certificate)["sources"][0].clone();
    let cases: [(Vec<u8>, &str); 19] = [
        (vec![], "malformed: EOF"),
        (b"7".into(), "expected a JSON object"),
        (b"{}".into(), "missing field `format`"),
        (text[..text.len() / 2].into(), "malformed: EOF"),
        (
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "not UTF-8",
        ),
        (format!(r#"{{"format": {}, "new": 1}}"#, FORMAT + 1).into(), "format 2, which is newer"),
        (with("/rule_set", json!(RULE_SET + 1)), "with a newer Ulpine"),
        (with("/rule_set", json!(0)), "rule set 0, which no release"),
        (with("/rule_set", json!(1)), "rule set 1, which no release"),
        (with("/rule_set", json!(2)), "(the first is 3): certify the model again"),
        (with("/format", json!(0)), "there is no format 0"),
        (text.replacen('{', r#"{"\u001b[2J": 1,"#, 1).into(), r"unknown field `\u{1b}[2J`"),
        (text.replacen('{', r#"{"cells": 1,"#, 1).into(), "duplicate field `cells`"),
        (format!(r#"{{"format": 1, "claims": {}"#, "[".repeat(1 << 20)).into(), "malformed"),
        (with("/sources/0/shape", json!([1_u64 << 40, 1_u64 << 40])), "over the limit"),
        (with("/sources/0/shape", json!([0, 2])), "do not fit its shape"),
        (with("/sources/0/values/range/low", json!([2])), "is reversed"),
        (with("/sources", json!([source, source])), "repeated or out of order"),
        (with("/profile/accuracy/exp/ulps", json!(-1)), "accuracy of exp"),
    ];
    for (bytes, words) in cases {
        assert_mentions(Certificate::from_json(bytes).unwrap_err(), &[words]);
    }
}

#[test]
fn a_huge_file_or_a_huge_job_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    assert_mentions(Certificate::load(file.path()).unwrap_err(), &["over the limit of 64 MiB"]);

    let model = Small::seeded(0);
    let mut json = json(&model.certificate());
    json["cells"] = json!(u64::MAX);
    assert_mentions(check_json(&model.at([0.0; 2]), &json).unwrap_err(), &["cannot be cut"]);
}

#[test]
fn a_question_past_the_formats_limits_is_refused_before_any_work() {
    let (model, no_room) = (Small::seeded(0), Limits { memory: 0, ..Limits::default() });
    let profile = Profile { name: "x".repeat(81), ..Profile::ulpine() };
    let inputs = InputBox::new().range("x", 0.0..=1.0);
    let refusal = no_room.apply(|| model.at([0.0; 2]).certify(&inputs, &profile));
    assert_mentions(refusal.unwrap_err(), &["at most 80 characters"]);
}

#[test]
fn no_mutation_panics_or_passes_with_other_content() {
    const PIECES: [&str; 12] = [
        "0",
        "-1",
        "1e308",
        "1e999",
        "5e-324",
        "18446744073709551615",
        "null",
        "[]",
        "{}",
        "\"inf\"",
        "\"\"",
        "true",
    ];
    let model = Small::seeded(0);
    let (context, honest) = (model.at([0.0; 2]), model.certificate());
    let (text, mut rng) = (honest.to_json(), ChaCha8Rng::seed_from_u64(0));
    let mut opened = 0;
    for _ in 0..1500 {
        let mut lines: Vec<Vec<u8>> = text.lines().map(Into::into).collect();
        for _ in 0..rng.random_range(1..3) {
            let [at, other] = [(); 2].map(|()| rng.random_range(0..lines.len()));
            let position = rng.random_range(0..lines[at].len());
            match rng.random_range(0..8) {
                0 => lines[at][position] = rng.random(),
                1 => drop(lines.remove(at)),
                2 => lines.insert(at, lines[other].clone()),
                3 | 4 => {
                    let mut later = lines[at..].iter_mut().flatten();
                    let digit = later.find(|byte| byte.is_ascii_digit());
                    digit.into_iter().for_each(|digit| *digit = rng.random_range(b'0'..=b'9'));
                }
                _ => {
                    let line = &lines[at];
                    let key = line.iter().position(|&byte| byte == b':').map_or(0, |end| end + 1);
                    let comma = if line.ends_with(b",") { "," } else { "" };
                    let piece = PIECES[rng.random_range(0..PIECES.len())];
                    lines[at] = [&line[..key], piece.as_bytes(), comma.as_bytes()].concat();
                }
            }
        }
        let Ok(read) = Certificate::from_json(lines.join(&b'\n')) else { continue };
        opened += 1;
        assert!(read.inputs().count() <= 1);
        if let Ok(checked) = context.check(&read) {
            assert_eq!(checked.certificate(), &honest);
            assert!(read == honest || checked.older_rule_set().is_some());
        }
    }
    assert!(opened > 100, "only {opened} mutations got past the reader");
}
