//! Every operation that Berkeley SoftFloat shares with `IEEE32Exec`, in values and flags.

use std::cmp::Ordering;

use softfloat_sys as sf;
use ulpine::float::{IEEE32Exec, Mode, Rounding, Status, Tininess};

use crate::operands::Operands;

/// A result in a form that both sides can give.
#[derive(Debug, PartialEq)]
enum Value {
    Number(u32),
    /// Payloads are not compared: SoftFloat's follow x86, and ours have rules of their own.
    QuietNan,
    Integer(i128),
    /// SoftFloat returns an arbitrary integer from an invalid conversion.
    NoInteger,
    Truth(bool),
}

impl From<IEEE32Exec> for Value {
    fn from(x: IEEE32Exec) -> Self {
        if x.is_nan() && !x.is_signalling() { Self::QuietNan } else { Self::Number(x.to_bits()) }
    }
}

impl From<sf::float32_t> for Value {
    fn from(x: sf::float32_t) -> Self {
        IEEE32Exec::from_bits(x.v).into()
    }
}

/// A value, and flags in the bit order that both sides use.
type Outcome = (Value, u8);

fn float(status: Status<IEEE32Exec>) -> Outcome {
    (status.value.into(), status.flags.to_bits())
}

fn integer<T: TryFrom<i128> + Into<i128>>(x: IEEE32Exec, mode: Mode) -> Outcome {
    let Status { value, flags } = x.to_integer_with::<T>(mode.rounding);
    (value.map_or(Value::NoInteger, |n| Value::Integer(n.into())), flags.to_bits())
}

fn truth(status: Status<Option<Ordering>>, holds: fn(Ordering) -> bool) -> Outcome {
    (Value::Truth(status.value.is_some_and(holds)), status.flags.to_bits())
}

#[derive(Clone, Copy, Debug)]
struct Case {
    mode: Mode,
    singles: [u32; 3],
    double: u64,
    integer: u64,
}

const ARITHMETIC: [&str; 6] = ["add", "sub", "mul", "div", "mul_add", "sqrt"];
#[rustfmt::skip]
const OTHERS: [&str; 13] = [
    "from_f64", "from_i64", "from_u64", "to_integral", "to_i32", "to_i64", "to_u64",
    "eq", "le", "lt", "eq_signalling", "le_quiet", "lt_quiet",
];

impl Case {
    fn ours(self, operation: &str) -> Outcome {
        let Self { mode, double, integer: n, .. } = self;
        let [a, b, c] = self.singles.map(IEEE32Exec::from_bits);
        match operation {
            "add" => float(a.add_with(b, mode)),
            "sub" => float(a.sub_with(b, mode)),
            "mul" => float(a.mul_with(b, mode)),
            "div" => float(a.div_with(b, mode)),
            "mul_add" => float(a.mul_add_with(b, c, mode)),
            "sqrt" => float(a.sqrt_with(mode)),
            "from_f64" => float(IEEE32Exec::from_f64_with(f64::from_bits(double), mode)),
            "from_i64" => float(IEEE32Exec::from_integer_with((n as i64).wrapping_neg(), mode)),
            "from_u64" => float(IEEE32Exec::from_integer_with(n, mode)),
            "to_integral" => float(a.round_to_integral_with(mode.rounding)),
            "to_i32" => integer::<i32>(a, mode),
            "to_i64" => integer::<i64>(a, mode),
            "to_u64" => integer::<u64>(a, mode),
            "eq" => truth(a.compare_quiet(b), Ordering::is_eq),
            "le" => truth(a.compare_signalling(b), Ordering::is_le),
            "lt" => truth(a.compare_signalling(b), Ordering::is_lt),
            "eq_signalling" => truth(a.compare_signalling(b), Ordering::is_eq),
            "le_quiet" => truth(a.compare_quiet(b), Ordering::is_le),
            "lt_quiet" => truth(a.compare_quiet(b), Ordering::is_lt),
            other => panic!("unknown operation {other}"),
        }
    }

    #[allow(unsafe_code)]
    fn theirs(self, operation: &str) -> Outcome {
        let [a, b, c] = self.singles.map(|v| sf::float32_t { v });
        let rounding = match self.mode.rounding {
            Rounding::NearestEven => sf::softfloat_round_near_even,
            Rounding::NearestAway => sf::softfloat_round_near_maxMag,
            Rounding::TowardZero => sf::softfloat_round_minMag,
            Rounding::Down => sf::softfloat_round_min,
            Rounding::Up => sf::softfloat_round_max,
            Rounding::ToOdd => sf::softfloat_round_odd,
        };
        let tininess = match self.mode.tininess {
            Tininess::AfterRounding => sf::softfloat_tininess_afterRounding,
            Tininess::BeforeRounding => sf::softfloat_tininess_beforeRounding,
        };
        // SAFETY: these functions take plain values, and SoftFloat's only state is thread-local.
        let (value, flags) = unsafe {
            sf::softfloat_roundingMode_write_helper(rounding);
            sf::softfloat_detectTininess_write_helper(tininess);
            sf::softfloat_exceptionFlags_write_helper(0);
            let value = match operation {
                "add" => sf::f32_add(a, b).into(),
                "sub" => sf::f32_sub(a, b).into(),
                "mul" => sf::f32_mul(a, b).into(),
                "div" => sf::f32_div(a, b).into(),
                "mul_add" => sf::f32_mulAdd(a, b, c).into(),
                "sqrt" => sf::f32_sqrt(a).into(),
                "from_f64" => sf::f64_to_f32(sf::float64_t { v: self.double }).into(),
                "from_i64" => sf::i64_to_f32((self.integer as i64).wrapping_neg()).into(),
                "from_u64" => sf::ui64_to_f32(self.integer).into(),
                "to_integral" => sf::f32_roundToInt(a, rounding, true).into(),
                "to_i32" => Value::Integer(sf::f32_to_i32(a, rounding, true).into()),
                "to_i64" => Value::Integer(sf::f32_to_i64(a, rounding, true).into()),
                "to_u64" => Value::Integer(sf::f32_to_ui64(a, rounding, true).into()),
                "eq" => Value::Truth(sf::f32_eq(a, b)),
                "le" => Value::Truth(sf::f32_le(a, b)),
                "lt" => Value::Truth(sf::f32_lt(a, b)),
                "eq_signalling" => Value::Truth(sf::f32_eq_signaling(a, b)),
                "le_quiet" => Value::Truth(sf::f32_le_quiet(a, b)),
                "lt_quiet" => Value::Truth(sf::f32_lt_quiet(a, b)),
                other => panic!("unknown operation {other}"),
            };
            (value, sf::softfloat_exceptionFlags_read_helper())
        };
        match value {
            Value::Integer(_) if flags & sf::softfloat_flag_invalid != 0 => {
                (Value::NoInteger, flags)
            }
            _ => (value, flags),
        }
    }
}

/// Compares `operations` on `draws` sets of operands, taking the twelve modes in turn.
fn compare(operations: &[&str], draws: usize) {
    let tininesses = [Tininess::AfterRounding, Tininess::BeforeRounding];
    let modes =
        tininesses.map(|tininess| Rounding::ALL.map(|rounding| Mode { rounding, tininess }));
    let mut operands = Operands::seeded(draws as u64);
    let mut raised = [0usize; 5];
    for &mode in modes.as_flattened().iter().cycle().take(draws) {
        let (singles, double, integer) = (operands.triple(), operands.double(), operands.integer());
        let case = Case { mode, singles, double, integer };
        for operation in operations {
            let ours = case.ours(operation);
            assert_eq!(ours, case.theirs(operation), "{operation} of {case:x?}");
            for (bit, count) in raised.iter_mut().enumerate() {
                *count += usize::from(ours.1 >> bit & 1);
            }
        }
    }
    let [inexact, underflow, overflow, divide_by_zero, invalid] = raised;
    println!(
        "SoftFloat: {} cases of {operations:?} match; {inexact} are inexact, {underflow} underflow, \
         {overflow} overflow, {divide_by_zero} divide by zero and {invalid} are invalid",
        draws * operations.len()
    );
    assert!(underflow.min(overflow).min(invalid) > draws / 100, "the operands miss the edges");
}

#[test]
fn a_seeded_sample_matches() {
    compare(&ARITHMETIC, 120_000);
    compare(&OTHERS, 36_000);
}

#[test]
#[ignore = "slow: run it with --release"]
fn hundreds_of_millions_of_cases_match() {
    compare(&ARITHMETIC, 48_000_000);
    compare(&OTHERS, 6_000_000);
}

#[test]
#[ignore = "slow: run it with --release"]
fn the_root_of_every_significand_matches() {
    // The subnormal numbers, and a binade of each parity.
    for bits in 0..3 << 23 {
        for rounding in [Rounding::NearestEven, Rounding::Up] {
            let case = Case { mode: rounding.into(), singles: [bits; 3], double: 0, integer: 0 };
            assert_eq!(case.ours("sqrt"), case.theirs("sqrt"), "{case:x?}");
        }
    }
}
