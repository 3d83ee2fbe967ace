//! Each primitive alone, on values and declared errors from the whole range of f64.

use ndarray::{Array1, Zip};
use ulpine::prelude::*;
use ulpine_tests::audit::Audit;
use ulpine_tests::draw::{Draw, Side};
use ulpine_tests::formula::{Any, Formula, dot};
use ulpine_tests::trial::seeds;
use ulpine_tests::{BOUNDS, for_each_scalar};

/// Exponents near which products, residuals or results leave the range of f32 or f64.
const EDGES: &[i32] = &[
    -1074, -1022, -968, -537, -511, -484, -149, -126, -75, -24, 0, 0, 0, 6, 9, 64, 127, 512, 1023,
];

fn magnitude(draw: &mut Draw) -> f64 {
    let exponent = draw.pick(EDGES) - draw.below(3) as i32;
    let full = draw.below(1 << 26) << 26 | draw.below(1 << 26);
    let fraction = draw.pick(&[0, 1, (1 << 52) - 1, full, full >> 29 << 29, full]);
    // In two halves, since `powi` takes the reciprocal of a power that would overflow.
    let halves = [exponent / 2, exponent - exponent / 2].map(|half| 2_f64.powi(half));
    (1.0 + fraction as f64 * f64::EPSILON) * halves[0] * halves[1]
}

/// Two values, and the errors declared on them.
struct Balls(Array1<f64>, Array1<f64>);

impl Balls {
    fn random(draw: &mut Draw) -> Self {
        let values = Array1::from_shape_simple_fn(2, || {
            let size = if draw.below(12) == 0 {
                draw.pick(&[0.0, f64::INFINITY])
            } else {
                magnitude(draw)
            };
            size * draw.pick(&[1.0, 1.0, -1.0])
        });
        let errors = values.mapv(|value| {
            let (size, unrelated) = (value.abs().min(f64::MAX), magnitude(draw));
            draw.pick(&[0.0, 0.0, 0.0, size * 1e-16, size * 0.3, size.next_down().abs(), unrelated])
        });
        Self(values, errors)
    }

    fn declared(&self) -> Approx {
        let mut stored = Approx::new(&self.0);
        stored.declare_errors(&self.1).unwrap();
        stored
    }

    fn end(&self, sign: f64) -> Approx {
        let end = |&value: &f64, &error: &f64| Real::from_f64(value) + Real::from_f64(sign * error);
        Approx::new(&Zip::from(&self.0).and(&self.1).map_collect(end))
    }
}

#[test]
fn every_primitive_encloses_the_corners_of_its_operands() {
    let primitives: [fn(Any, Any) -> Any; _] = [
        |a, b| a + b,
        |a, b| a - b,
        |a, b| a * b,
        |a, b| a / b,
        |a, _| a.square(),
        |a, _| a.sqrt(),
        |a, _| a.relu().sqrt(),
        |a, _| a.exp(),
        |a, _| a.ln(),
        |a, b| a.maximum(b),
        |a, _| a.sum().reshape_dyn(),
        dot,
        |a, _| a.abs(),
        |a, _| a.exp_m1(),
        |a, _| a.tanh(),
        |a, _| a.erf(),
        |a, _| a.erfc(),
        |a, _| a.sin(),
        |a, _| a.atan(),
        |a, _| a.cos(),
        |a, _| a.ln_1p(),
    ];
    for (index, formula) in (0..).zip(primitives.map(Formula::new)) {
        let mut audit = Audit::default();
        for seed in seeds(100 + index, 100) {
            let mut draw = Draw::new(seed, Side::Stored);
            let (a, b) = (Balls::random(&mut draw), Balls::random(&mut draw));
            let exact = [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)]
                .map(|(of_a, of_b)| formula.exact(&(a.end(of_a), b.end(of_b))));
            let input = (a.declared(), b.declared());
            for method in BOUNDS {
                for_each_scalar!(S => {
                    let bounded = formula.bound::<S>(method, &input);
                    if let Err(problem) = exact.iter().try_for_each(|x| audit.tensor(&bounded, x)) {
                        panic!("primitive {index}, {method}: {problem}\n{input:?}");
                    }
                }; FP32, f32, f64);
            }
        }
        audit.assert_shares(2_000, 0.3, 0.05);
    }
}
