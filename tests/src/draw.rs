//! Seeded tensors full of awkward values, and exact points within their declared errors.

use ndarray::{ArrayD, Zip};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::shape::Fixed;
use ulpine::{Approx, Param, Real};

/// What a [`Draw`] gives. One seed gives the same case on every side.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Side {
    /// Stored values that are exact.
    Stored,
    /// The same values, with declared errors.
    Declared,
    /// Rationals within those errors, often at their ends. The number selects the point.
    Within(u64),
}

/// The kind of trouble that a case's values invite.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Regime {
    Ordinary,
    /// Few distinct values, for ties, kinks and exact results.
    Coarse,
    /// A few ulps from ±1.
    Cancelling,
    Underflowing,
    Overflowing,
    /// With −∞ here and there.
    Masked,
}

const REGIMES: &[Regime] = {
    use Regime::*;
    &[Ordinary, Ordinary, Coarse, Coarse, Cancelling, Underflowing, Overflowing, Masked]
};

/// The source of one case's choices.
pub struct Draw {
    pub regime: Regime,
    /// Whether values are stored in f64, so that a binary32 run must round them first.
    pub wide: bool,
    side: Side,
    choices: ChaCha8Rng,
    points: ChaCha8Rng,
}

impl Draw {
    pub fn new(seed: u64, side: Side) -> Self {
        let mut points = ChaCha8Rng::seed_from_u64(!seed);
        if let Side::Within(point) = side {
            points.set_stream(point);
        }
        let choices = ChaCha8Rng::seed_from_u64(seed);
        let mut draw = Self { regime: Regime::Ordinary, wide: false, side, choices, points };
        (draw.regime, draw.wide) = (draw.pick(REGIMES), draw.below(3) == 0);
        draw
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.choices.next_u32() as usize % count
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn tensor(&mut self, dims: &[usize]) -> Approx {
        self.tensor_of(dims, false)
    }

    /// A tensor whose exact values are not negative either.
    pub fn nonnegative_tensor(&mut self, dims: &[usize]) -> Approx {
        self.tensor_of(dims, true)
    }

    pub fn param<S: Fixed>(&mut self) -> Param<S> {
        let tensor = self.tensor(&S::dims());
        let mut param = match self.side {
            Side::Within(_) => Param::new(&tensor.values::<Real>()),
            _ if self.wide => Param::new(&tensor.values::<f64>()),
            _ => Param::new(&tensor.values::<f32>()),
        }
        .expect("the shape is the parameter's");
        param.declare_errors(&tensor.errors()).expect("the errors are valid");
        param
    }

    fn tensor_of(&mut self, dims: &[usize], nonnegative: bool) -> Approx {
        let values = ArrayD::from_shape_simple_fn(dims, || self.value());
        let values = if nonnegative { values.mapv(f64::abs) } else { values };
        // Some tensors stay exact, since the matrix product has a path of its own for those.
        let scale = self.pick(&[0.0, 0.0, 1e-12, 1e-7, 1e-3, 1e-3, 0.25]);
        let errors = values.mapv(|value| self.error(value, scale));
        if let Side::Within(_) = self.side {
            return Approx::new(&Zip::from(&values).and(&errors).map_collect(|&value, &error| {
                let point = Real::from_f64(value) + Real::from_f64(error) * self.offset();
                if nonnegative { point.maximum(&Real::default()) } else { point }
            }));
        }
        let mut tensor =
            if self.wide { Approx::new(&values) } else { Approx::new(&values.mapv(|x| x as f32)) };
        if self.side == Side::Declared {
            tensor.declare_errors(&errors).expect("the errors are valid");
        }
        tensor
    }

    fn value(&mut self) -> f64 {
        let unit = self.choices.next_u64().cast_signed() as f64 / 2_f64.powi(63);
        let (special, in_f64) = (self.below(3) == 0, self.wide && self.below(2) == 0);
        let rare = self.below(12) == 0;
        let value = match self.regime {
            Regime::Coarse => self.pick(&[-2.0, -1.0, -0.5, -0.0, 0.0, 0.5, 1.0, 1.0, 3.0]),
            Regime::Cancelling => {
                let ulp = if in_f64 { f64::EPSILON } else { f32::EPSILON.into() };
                (1.0 + ulp * self.below(4) as f64).copysign(unit)
            }
            Regime::Underflowing if special && in_f64 => {
                unit * self.pick(&[1e-160, 1e-308, 2e-323])
            }
            Regime::Underflowing if special => unit * self.pick(&[1e-19, 1e-22, 1e-38, 1e-44]),
            Regime::Overflowing if special && in_f64 => unit * self.pick(&[800.0, 2e154, 1.7e308]),
            Regime::Overflowing if special => unit * self.pick(&[120.0, 1e10, 3e19, 3.4e38]),
            Regime::Masked if rare => f64::NEG_INFINITY,
            _ => 2.0 * unit,
        };
        if self.wide { value } else { (value as f32).into() }
    }

    /// Few bits, so that exact arithmetic on the points stays quick.
    fn error(&mut self, value: f64, scale: f64) -> f64 {
        let error = scale * self.pick(&[0.0, 1.0, value.abs(), value.abs()]);
        if error.is_finite() { f64::from_bits(error.to_bits() >> 48 << 48) } else { 0.0 }
    }

    /// A rational between −1 and 1, and mostly one of those two.
    fn offset(&mut self) -> Real {
        let sevenths = [-7, -7, -7, 7, 7, 7, -3, 5][self.points.next_u32() as usize % 8];
        Real::from(sevenths) / Real::from(7)
    }
}
