//! Whether the largest computed element of a row is the largest exact one.

use ndarray::{ArrayD, IxDyn};

use super::Bounded;
use crate::numbers::ball::{down, up};

/// The largest computed element of a row, such as the top class among logits.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Leader {
    /// Its position: the first, if several are equal. A NaN ranks below every number.
    pub index: usize,
    /// The exact element there exceeds every other of its row by at least this. It may be negative,
    /// and is −∞ if any element of the row is unbounded.
    pub margin: f64,
}

impl Leader {
    /// Whether the exact row certainly has its one largest element at the same position.
    pub fn is_certain(self) -> bool {
        self.margin > 0.0
    }

    fn of(values: &[f64], bounds: &[f64]) -> Self {
        let overtakes = |x: f64, best: f64| x > best || (best.is_nan() && !x.is_nan());
        let index = (1..values.len())
            .fold(0, |best, next| if overtakes(values[next], values[best]) { next } else { best });
        if values.is_empty() || !bounds.iter().all(|bound| bound.is_finite()) {
            return Self { index, margin: f64::NEG_INFINITY };
        }
        let lead_over = |other: usize| {
            let gap = down::distance(values[index], values[other]);
            down::sub(gap, up::add(bounds[index], bounds[other]))
        };
        let others = (0..values.len()).filter(|&other| other != index);
        Self { index, margin: others.map(lead_over).fold(f64::INFINITY, f64::min) }
    }
}

impl Bounded {
    /// The [`Leader`] of each row along the last axis. A scalar is a row of one element.
    pub fn leaders(&self) -> ArrayD<Leader> {
        let (&length, dims) = self.computed.shape().split_last().unwrap_or((&1, &[]));
        let values = self.computed.data.rounded::<f64>();
        let row = |row| {
            Leader::of(&values[row * length..][..length], &self.bounds[row * length..][..length])
        };
        let leaders = (0..dims.iter().product()).map(row).collect();
        ArrayD::from_shape_vec(IxDyn(dims), leaders).expect("each row has one leader")
    }
}
