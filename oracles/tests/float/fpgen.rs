//! IBM's FPgen vectors for binary32. They carry no licence grant, so they are read in place.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use ulpine::float::{Flags, IEEE32Exec, Mode, NanPolicy, Rounding, Status, Tininess};

const ARITHMETIC: [&str; 6] = ["+", "-", "*", "/", "*+", "V"];
const MIN_AND_MAX: [&str; 3] = ["<C", ">C", ">A"];

/// A line `b32<operation> <rounding> [traps] <operands> -> <result> [flags]`.
struct Vector {
    /// `file:line`.
    place: String,
    operation: String,
    rounding: Rounding,
    operands: Vec<IEEE32Exec>,
    expected: Status<IEEE32Exec>,
}

impl Vector {
    /// `None` for another operation, or where a trap withheld or rescaled the result.
    fn parse(place: String, line: &str, operations: &[&str]) -> Option<Self> {
        let (question, answer) = line.strip_prefix("b32")?.split_once("->")?;
        let mut question = question.split_whitespace().peekable();
        let operation = question.next().filter(|name| operations.contains(name))?.to_owned();
        let rounding = match question.next()? {
            "=0" => Rounding::NearestEven,
            ">" => Rounding::Up,
            "<" => Rounding::Down,
            "0" => Rounding::TowardZero,
            other => panic!("{place}: unknown rounding {other}"),
        };
        let traps = question.next_if(|word| word.starts_with(char::is_lowercase)).unwrap_or("");

        let mut answer = answer.split_whitespace();
        let result = answer.next().filter(|&result| result != "#")?;
        let raised = answer.next().unwrap_or("");
        if ['o', 'u'].iter().any(|&trap| traps.contains(trap) && raised.contains(trap)) {
            return None;
        }
        let expected = Status { value: number(result), flags: flags(raised) };
        Some(Self {
            place,
            operation,
            rounding,
            operands: question.map(number).collect(),
            expected,
        })
    }

    fn run(&self) -> Status<IEEE32Exec> {
        let mode = Mode { rounding: self.rounding, tininess: Tininess::BeforeRounding };
        match (self.operation.as_str(), self.operands.as_slice()) {
            ("+", &[a, b]) => a.add_with(b, mode),
            ("-", &[a, b]) => a.sub_with(b, mode),
            ("*", &[a, b]) => a.mul_with(b, mode),
            ("/", &[a, b]) => a.div_with(b, mode),
            ("*+", &[a, b, c]) => a.mul_add_with(b, c, mode),
            ("V", &[a]) => a.sqrt_with(mode),
            ("<C", &[a, b]) => a.minimum_with(b, NanPolicy::IgnoreQuiet),
            (">C", &[a, b]) => a.maximum_with(b, NanPolicy::IgnoreQuiet),
            (">A", &[a, b]) => a.maximum_magnitude_with(b, NanPolicy::IgnoreQuiet),
            _ => panic!("{}: wrong number of operands", self.place),
        }
    }

    /// The files do not give payloads, so any quiet NaN matches `Q`.
    fn check(&self) {
        let Status { value, flags } = self.run();
        let value = if value.is_nan() && !value.is_signalling() { IEEE32Exec::NAN } else { value };
        let expected = (self.expected.value.to_bits(), self.expected.flags);
        assert_eq!((value.to_bits(), flags), expected, "{}", self.place);
    }
}

fn number(text: &str) -> IEEE32Exec {
    let magnitude = match text.trim_start_matches(['+', '-']) {
        "Q" => IEEE32Exec::NAN.to_bits(),
        "S" => IEEE32Exec::INFINITY.to_bits() | 1,
        "Inf" => IEEE32Exec::INFINITY.to_bits(),
        "Zero" => 0,
        finite => {
            let (significand, exponent) = finite.split_once('P').unwrap();
            let (hidden_bit, fraction) = significand.split_once('.').unwrap();
            let field = exponent.parse::<i32>().unwrap() + 126 + hidden_bit.parse::<i32>().unwrap();
            (field as u32) << 23 | u32::from_str_radix(fraction, 16).unwrap()
        }
    };
    IEEE32Exec::from_bits(u32::from(text.starts_with('-')) << 31 | magnitude)
}

fn flags(letters: &str) -> Flags {
    let flag = |letter| match letter {
        'x' => Flags::INEXACT,
        'u' => Flags::UNDERFLOW,
        'o' => Flags::OVERFLOW,
        'z' => Flags::DIVIDE_BY_ZERO,
        'i' => Flags::INVALID,
        other => panic!("unknown flag {other}"),
    };
    letters.chars().map(flag).fold(Flags::NONE, |all, flag| all | flag)
}

/// `shared/fpgen`, beside the checkout.
fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/fpgen")
}

fn vectors(operations: &[&str]) -> Vec<Vector> {
    let mut vectors = Vec::new();
    for file in fs::read_dir(folder()).expect("the FPgen vectors should be in ../shared/fpgen") {
        let file = file.unwrap();
        let name = file.file_name().into_string().unwrap();
        if name.ends_with(".fptest") {
            for (line, number) in fs::read_to_string(file.path()).unwrap().lines().zip(1..) {
                vectors.extend(Vector::parse(format!("{name}:{number}"), line, operations));
            }
        }
    }
    vectors
}

#[test]
fn every_usable_arithmetic_line_passes_in_value_and_flags() {
    // These lines omit an invalid flag that IEEE 754 requires.
    let errata = fs::read_to_string(folder().join("KNOWN-MISSING-INVALID.txt")).unwrap();
    let errata: HashSet<_> = errata.lines().collect();
    let (mut passed, mut corrected) = (0, 0);
    for mut vector in vectors(&ARITHMETIC) {
        if errata.contains(vector.place.as_str()) {
            vector.expected.flags |= Flags::INVALID;
            corrected += 1;
        }
        vector.check();
        passed += 1;
    }
    println!("FPgen: {passed} arithmetic lines pass, {corrected} of them with invalid added");
    assert_eq!((passed, corrected), (83_135, 92));
}

#[test]
fn every_usable_min_and_max_line_passes_in_value_and_flags() {
    let vectors = vectors(&MIN_AND_MAX);
    vectors.iter().for_each(Vector::check);
    println!("FPgen: {} min and max lines pass", vectors.len());
    assert_eq!(vectors.len(), 3_681);
}
