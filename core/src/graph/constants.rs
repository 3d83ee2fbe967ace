//! The constants of one graph.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Deref;

use super::Constant;
use crate::numbers::real::Real;

/// Room for an expression to cancel, as 1 − β does.
const GUARD_BITS: u32 = 128;

/// Equal constants share an entry. So each is evaluated once, and ties can be traced to it.
#[derive(Clone, Default)]
pub(crate) struct Constants {
    entries: Vec<Constant>,
    /// By hash, since a NaN is not equal to itself and cannot be a key.
    positions: HashMap<u64, usize>,
}

impl Constants {
    /// The position of `constant`, which is added if it is new.
    pub fn insert(&mut self, constant: Constant) -> usize {
        let hash = self.positions.hasher().hash_one(&constant);
        let known = *self.positions.entry(hash).or_insert(self.entries.len());
        if self.entries.get(known) == Some(&constant) {
            return known;
        }
        self.entries.push(constant);
        self.entries.len() - 1
    }

    /// The value of each, to well over `bits` bits.
    pub fn values(&self, bits: u32) -> Vec<Real> {
        // Most constants are the same from one step to the next, and in the same places.
        thread_local! {
            static LAST: RefCell<(u32, Vec<(Constant, Real)>)> = const { RefCell::new((0, Vec::new())) };
        }
        let bits = bits + GUARD_BITS;
        LAST.with_borrow_mut(|(last_bits, last)| {
            let value = |(index, constant): (usize, &Constant)| match last.get(index) {
                Some((known, value)) if *last_bits == bits && known == constant => value.clone(),
                _ => constant.enclosed(bits),
            };
            let values: Vec<Real> = self.iter().enumerate().map(value).collect();
            (*last_bits, *last) = (bits, self.iter().cloned().zip(values.clone()).collect());
            values
        })
    }
}

impl Deref for Constants {
    type Target = [Constant];

    fn deref(&self) -> &[Constant] {
        &self.entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_equal_constant_is_found_among_any_number_of_others() {
        let mut constants = Constants::default();
        let third = |n: u32| Constant::from(f64::from(n)) / 3.0;
        for _ in 0..2 {
            (0..1000).for_each(|n| assert_eq!(constants.insert(third(n)), n as usize));
        }
        assert_eq!(constants.insert(Constant::from(1.0) * 3.0), 1000);
    }
}
