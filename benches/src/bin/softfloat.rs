//! Times `IEEE32Exec` against Berkeley SoftFloat. The last line is JSON.
//!
//! Both sides make one call that is not inlined for each operation, on the same operands, read the
//! rounding direction at run time, and accumulate flags. Rounds alternate between the sides, and
//! each side's best round counts.

use std::hint::black_box;
use std::time::Instant;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use softfloat_sys as sf;
use ulpine::float::{Flags, IEEE32Exec, Mode, Status};

/// Too many for a branch predictor to learn, and few enough to stay in cache.
const OPERANDS: usize = 1 << 15;
const ROUNDS: usize = 300;

type Triple = [u32; 3];
/// A checksum of the results, and the flags raised.
type Digest = (u32, u8);

/// Normal numbers of either sign between 2⁻¹⁰ and 2¹⁰, like a network's.
fn operands() -> Vec<Triple> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut number = || rng.random::<u32>() & 0x807f_ffff | rng.random_range(117..137) << 23;
    (0..OPERANDS).map(|_| [number(), number(), number()]).collect()
}

fn run_ours(
    operands: &[Triple],
    operation: fn(IEEE32Exec, IEEE32Exec, IEEE32Exec, Mode) -> Status<IEEE32Exec>,
) -> Digest {
    let (operation, mode) = black_box((operation, Mode::default()));
    let mut flags = Flags::NONE;
    let checksum = operands.iter().fold(0u32, |checksum, triple| {
        let [a, b, c] = triple.map(IEEE32Exec::from_bits);
        checksum.wrapping_add(operation(a, b, c, mode).record(&mut flags).to_bits())
    });
    (checksum, flags.to_bits())
}

#[allow(unsafe_code)]
fn run_theirs(
    operands: &[Triple],
    operation: impl Fn([sf::float32_t; 3]) -> sf::float32_t,
) -> Digest {
    // SAFETY: this writes a thread-local byte.
    unsafe { sf::softfloat_exceptionFlags_write_helper(0) };
    let checksum = operands.iter().fold(0u32, |checksum, triple| {
        checksum.wrapping_add(operation(triple.map(|v| sf::float32_t { v })).v)
    });
    // SAFETY: this reads a thread-local byte.
    (checksum, unsafe { sf::softfloat_exceptionFlags_read_helper() })
}

/// Prints each side's time for one operation, and returns ours over theirs.
fn race(name: &str, ours: impl Fn() -> Digest, theirs: impl Fn() -> Digest) -> f64 {
    let time = |side: &dyn Fn() -> Digest| {
        let start = Instant::now();
        let digest = black_box(side());
        (start.elapsed().as_secs_f64() * 1e9 / OPERANDS as f64, digest)
    };
    let (mut our_best, mut their_best) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..ROUNDS {
        let ((our_time, our_digest), (their_time, their_digest)) = (time(&ours), time(&theirs));
        assert_eq!(our_digest, their_digest, "the two sides disagree on {name}");
        (our_best, their_best) = (our_best.min(our_time), their_best.min(their_time));
    }
    let ratio = our_best / their_best;
    println!("{name:<8} IEEE32Exec {our_best:5.2} ns   SoftFloat {their_best:5.2} ns   {ratio:.2}");
    ratio
}

#[allow(unsafe_code)]
fn main() {
    let signed = operands();
    let positive: Vec<_> = signed.iter().map(|triple| triple.map(|bits| bits << 1 >> 1)).collect();
    let ratios = [
        race(
            "add",
            || run_ours(&signed, |a, b, _, mode| a.add_with(b, mode)),
            // SAFETY: SoftFloat's functions take plain values, and its only state is thread-local.
            || run_theirs(&signed, |[a, b, _]| unsafe { sf::f32_add(a, b) }),
        ),
        race(
            "mul",
            || run_ours(&signed, |a, b, _, mode| a.mul_with(b, mode)),
            // SAFETY: as above.
            || run_theirs(&signed, |[a, b, _]| unsafe { sf::f32_mul(a, b) }),
        ),
        race(
            "div",
            || run_ours(&signed, |a, b, _, mode| a.div_with(b, mode)),
            // SAFETY: as above.
            || run_theirs(&signed, |[a, b, _]| unsafe { sf::f32_div(a, b) }),
        ),
        race(
            "mul_add",
            || run_ours(&signed, |a, b, c, mode| a.mul_add_with(b, c, mode)),
            // SAFETY: as above.
            || run_theirs(&signed, |[a, b, c]| unsafe { sf::f32_mulAdd(a, b, c) }),
        ),
        race(
            "sqrt",
            || run_ours(&positive, |a, _, _, mode| a.sqrt_with(mode)),
            // SAFETY: as above.
            || run_theirs(&positive, |[a, _, _]| unsafe { sf::f32_sqrt(a) }),
        ),
    ];
    let geometric_mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!("{}", serde_json::json!({ "ieee32_vs_softfloat": geometric_mean }));
}
