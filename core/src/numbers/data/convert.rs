//! Changes of element type that lose nothing, or say what they lose.

use std::sync::Arc;

use super::{Approx, Buffer, Data};
use crate::numbers::ball::{Ball, up};
use crate::support::error::{Error, Result};

impl Approx {
    /// The same values as floats, so that integers such as pixels can fill a
    /// [`Tensor`](struct@crate::Tensor). An integer that f64 cannot hold is an error.
    pub fn to_floats(&self) -> Result<Self> {
        let Data::Int(integers) = &self.data else { return Ok(self.clone()) };
        let data = if integers.iter().all(|&x| x as f32 as i128 == x.into()) {
            Data::F32(Arc::new(Buffer::mapped(integers, |&x| x as f32)))
        } else if let Some(x) = integers.iter().find(|&&x| x as f64 as i128 != x.into()) {
            return Err(Error::Invalid(format!("no float holds the integer {x} exactly")));
        } else {
            Data::F64(Arc::new(Buffer::mapped(integers, |&x| x as f64)))
        };
        Ok(Self::exact(self.dims.clone(), data))
    }

    /// Rounds exact reals to f64, and counts that as declared error.
    pub(crate) fn in_binary(&self) -> Self {
        let Data::Real(reals) = &self.data else { return self.clone() };
        let balls: Vec<Ball> = reals.iter().map(Ball::around).collect();
        let declared = |i: usize| self.error.as_ref().map_or(0.0, |errors| errors[i]);
        let errors = balls.iter().enumerate().map(|(i, ball)| up::add(ball.rad, declared(i)));
        let errors = Buffer::collect(balls.len(), errors);
        Self {
            dims: self.dims.clone(),
            data: Data::F64(Arc::new(Buffer::mapped(&balls, |ball| ball.mid))),
            error: errors.iter().any(|&error| error != 0.0).then(|| Arc::new(errors)),
        }
    }
}

impl Data {
    /// The same values, as f32s if those hold them all.
    pub(crate) fn narrowest(self) -> Self {
        match &self {
            Self::F64(values) if values.iter().all(|&x| f64::from(x as f32) == x || x.is_nan()) => {
                Self::F32(Arc::new(self.rounded()))
            }
            _ => self,
        }
    }
}
