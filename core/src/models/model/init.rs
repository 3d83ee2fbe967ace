//! Seeded initialisation.

use crate::numbers::Rng;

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

crate::support::mirror::for_each_tuple!(tuples);
