//! Mutates the cases, as text and then as bytes. Each result must run or be refused, and not panic.
//!
//! `ULPINE_FUZZ_ROUNDS` asks for a longer run.

use std::panic::catch_unwind;
use std::path::Path;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::{Bound, Evaluate, Limits, Result};

use crate::cases::CASES;
use crate::text::{File, with_gradients};

const ROUNDS: u64 = 6000;

const NUMBERS: &[&str] = &[
    "0",
    "0",
    "1",
    "1",
    "2",
    "3",
    "4",
    "5",
    "-1",
    "-2",
    "-3",
    "33",
    "65536",
    "1073741823",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "nan",
    "inf",
    "-inf",
    "1e38",
    "0.5",
    "",
    "1,1",
    "2,0",
];
const TYPES: &[&str] = &["f32", "f64", "f16", "i64", "i32", "u8", "u64", "bool"];

/// Runs of letters and digits, with each other character on its own.
fn pieces(text: &str) -> Vec<&str> {
    let is_word = |c: &u8| c.is_ascii_alphanumeric() || b"-._".contains(c);
    text.as_bytes()
        .chunk_by(|a, b| is_word(a) && is_word(b))
        .map(|run| str::from_utf8(run).unwrap())
        .collect()
}

fn is_operator(word: &str) -> bool {
    word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase)
}

/// `text` with one piece replaced by another of its kind, or with one more attribute.
fn mutated(text: &str, rng: &mut ChaCha8Rng) -> String {
    let (own, other) = (pieces(text), *CASES.choose(rng).unwrap());
    let among = |words: Vec<&str>, fits: fn(&str) -> bool, rng: &mut ChaCha8Rng| {
        let fitting: Vec<&str> = words.into_iter().filter(|word| fits(word)).collect();
        fitting.choose(rng).map(|word| word.to_string())
    };
    loop {
        let at = rng.random_range(1..own.len());
        let new = match own[at] {
            word if word.parse::<f64>().is_ok() => NUMBERS.choose(rng).map(|x| x.to_string()),
            word if TYPES.contains(&word) => TYPES.choose(rng).map(|x| x.to_string()),
            word if is_operator(word) => among(pieces(other), is_operator, rng),
            ";" => among(
                other.split([' ', ';']).collect(),
                |word| word.len() > 1 && word.contains('='),
                rng,
            )
            .filter(|_| rng.random_ratio(1, 4))
            .map(|attribute| format!(" {attribute};")),
            word if word.len() == 1 && own[at - 1] == " " && word != "=" && word != "{" => among(
                own.clone(),
                |word| word.len() == 1 && word.starts_with(char::is_lowercase),
                rng,
            ),
            _ => None,
        };
        if let Some(new) = new {
            return [own[..at].concat(), new, own[at + 1..].concat()].concat();
        }
    }
}

fn scramble(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    let at = rng.random_range(0..bytes.len());
    match rng.random_range(0..4) {
        0 => bytes[at] = rng.random(),
        1 => bytes[at] ^= 1 << rng.random_range(0..8),
        2 => bytes[at] = bytes[at].wrapping_add(1),
        _ => bytes.extend_from_within(at..),
    }
}

fn exercise(file: &File, folder: &Path) -> Result<()> {
    let context = file.load_in(folder)?.context(file.inputs.clone())?;
    context.bounds::<f32>(Bound::Running)?.to_string();
    with_gradients(&context)?.runtime::<f64>().map(drop)
}

#[test]
fn mutants_run_or_are_refused() {
    let rounds =
        std::env::var("ULPINE_FUZZ_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    let (folder, limits) = (tempfile::tempdir().unwrap(), Limits { memory: 1 << 20, bits: 128 });
    let (mut ran, mut panics) = (0, Vec::new());
    for seed in 0..rounds {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let case = CASES.choose(rng).unwrap().to_string();
        let text = (0..rng.random_range(1..4)).fold(case, |text, _| mutated(&text, rng));
        let Some(mut file) = File::parse(&text) else { continue };
        if rng.random_ratio(1, 4) {
            scramble(&mut file.bytes, rng);
        }
        let run = std::panic::AssertUnwindSafe(|| limits.apply(|| exercise(&file, folder.path())));
        match catch_unwind(run) {
            Ok(outcome) => ran += u64::from(outcome.is_ok()),
            Err(_) => panics.push(format!("seed {seed}: {text}")),
        }
    }
    println!("{ran} of {rounds} mutants ran");
    assert!(panics.is_empty(), "{}", panics.join("\n"));
    assert!(ran > rounds / 20, "too few mutants get past the importer");
}
