//! Seeded initialisation.

use chacha20::ChaCha8Rng;
use chacha20::rand_core::{Rng as _, SeedableRng};

use crate::elementary::enclose;
use crate::graph::trace;

/// Random numbers that are the same on every machine.
#[derive(Debug)]
pub struct Rng(ChaCha8Rng);

impl Clone for Rng {
    fn clone(&self) -> Self {
        Self(ChaCha8Rng::deserialize_state(&self.0.serialize_state()))
    }
}

impl Rng {
    /// The stream that `seed` selects.
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// A number drawn uniformly between `-limit` and `limit`.
    pub fn uniform(&mut self, limit: f64) -> f32 {
        (self.signed_unit() * limit) as f32
    }

    /// A number drawn from the normal distribution with mean 0 and this standard `deviation`.
    pub fn normal(&mut self, deviation: f64) -> f32 {
        // Marsaglia's polar method. The platform's logarithm differs between machines.
        loop {
            let (x, y) = (self.signed_unit(), self.signed_unit());
            let square = x * x + y * y;
            if square < 1.0 {
                return (x * (-2.0 * enclose::ln(square).0 / square).sqrt() * deviation) as f32;
            }
        }
    }

    /// The stream for the next random tensor of the step being traced.
    pub(crate) fn for_draw(seed: u64) -> Self {
        let moment = trace::with(|trace| {
            let effects = &mut trace.graph.effects;
            effects.draws += 1;
            (effects.step, effects.draws)
        });
        let (step, draw) = moment.unwrap_or_default();
        let key = [seed, step, draw, 0].map(u64::to_le_bytes);
        Self(ChaCha8Rng::from_seed(bytemuck::cast(key)))
    }

    /// True with this `probability`, to within 2^-32.
    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        f64::from(self.0.next_u32()) < probability * (1_u64 << 32) as f64
    }

    /// The midpoint of one of 2^32 equal parts of (−1, 1).
    fn signed_unit(&mut self) -> f64 {
        (f64::from(self.0.next_u32().cast_signed()) + 0.5) / f64::from(1_u32 << 31)
    }
}

/// A model with a random starting point. Derive it to initialise each field in turn.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no standard initialisation",
    note = "a layer needs `#[derive(Init)]`",
    note = "a struct that holds a bare `Param`, a `Vec` or an `Option` implements `Init` by hand"
)]
pub trait Init: Sized {
    /// Draws the parameters from `rng`.
    fn init(rng: &mut Rng) -> Self;

    /// The starting point that `seed` selects.
    fn seeded(seed: u64) -> Self {
        Self::init(&mut Rng::new(seed))
    }
}

// Containers do not hide why an item fails: it may say that its heads do not divide its width.
impl<M: Init, const N: usize> Init for [M; N] {
    fn init(rng: &mut Rng) -> Self {
        std::array::from_fn(|_| M::init(rng))
    }
}

impl<M: Init> Init for Box<M> {
    fn init(rng: &mut Rng) -> Self {
        Self::new(M::init(rng))
    }
}

macro_rules! tuples {
    ($($($item:ident $index:tt)*;)*) => {$(
        impl<$($item: Init),*> Init for ($($item,)*) {
            fn init(rng: &mut Rng) -> Self {
                ($($item::init(rng),)*)
            }
        }
    )*};
}

crate::mirror::for_each_tuple!(tuples);
