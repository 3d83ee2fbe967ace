//! Where the windows of a convolution or a pool lie.

use super::{Call, Outcome, Value, allowance};
use crate::graph::Window;

/// The attributes of every sliding window, and then `$more`.
macro_rules! window_and {
    ($($more:expr),*) => {&[
        Takes::Word("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]),
        Takes::Ints("kernel_shape"),
        Takes::Ints("strides"),
        Takes::Ints("dilations"),
        Takes::Ints("pads"),
        $($more),*
    ]};
}

pub(super) use window_and;

/// The window along one axis, before its padding is settled. No product of two of these overflows.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub length: i64,
    pub taps: i64,
    pub stride: i64,
    pub dilation: i64,
    pub pads: [i64; 2],
}

/// The `count` numbers of an attribute, each at least `least`, which is also their default.
pub(super) fn per_axis(call: &Call, name: &str, count: usize, least: i64) -> Outcome<Vec<i64>> {
    match call.ints(name) {
        None => Ok(vec![least; count]),
        Some(given)
            if given.len() == count && given.iter().all(|x| (least..1 << 30).contains(x)) =>
        {
            Ok(given.into())
        }
        Some(_) => Err(format!("`{name}` must be {count} numbers from {least} to 2^30")),
    }
}

impl Geometry {
    /// Along each axis after the batch and the channels. `weights` give a convolution's kernel.
    pub fn of(call: &Call, weights: Option<&Value>) -> Outcome<Vec<Self>> {
        let x = call.input(0)?;
        let lengths = x.dims.get(2..).filter(|lengths| !lengths.is_empty());
        let lengths =
            lengths.ok_or_else(|| format!("shape {:?} has no axis to slide along", x.dims))?;
        let (axes, mut kernel) = (lengths.len(), per_axis(call, "kernel_shape", lengths.len(), 1)?);
        match (weights, call.ints("kernel_shape")) {
            (None, None) => return Err("it has no `kernel_shape`".into()),
            (None, Some(_)) => {}
            (Some(weights), given) => {
                kernel = weights.dims.iter().skip(2).map(|&taps| taps as i64).collect();
                if kernel.len() != axes
                    || weights.is_empty()
                    || given.is_some_and(|given| given != kernel)
                {
                    return Err(format!(
                        "weights of shape {:?} do not fit shape {:?} and `kernel_shape`",
                        weights.dims, x.dims
                    ));
                }
            }
        }
        let (strides, dilations) =
            (per_axis(call, "strides", axes, 1)?, per_axis(call, "dilations", axes, 1)?);
        let mut pads = per_axis(call, "pads", 2 * axes, 0)?;
        if call.text("auto_pad") == Some("VALID") {
            pads.fill(0);
        }
        let along = |i: usize| Self {
            length: lengths[i] as i64,
            taps: kernel[i],
            stride: strides[i],
            dilation: dilations[i],
            pads: [pads[i], pads[i + axes]],
        };
        let all: Vec<Self> = (0..axes).map(along).collect();
        all.iter().try_for_each(|own| allowance::count(&[own.span() as usize]).map(drop))?;
        Ok(all)
    }

    pub fn span(self) -> i64 {
        (self.taps - 1) * self.dilation + 1
    }

    pub fn window(self, count: i64) -> Window {
        let [taps, dilation, count, stride] =
            [self.taps, self.dilation, count, self.stride].map(|x| x as usize);
        Window { taps, dilation, count, stride, offset: -self.pads[0] as isize }
    }

    /// Shares out `total` padding. An odd one goes to the end only for `SAME_UPPER`.
    pub fn padded(self, call: &Call, total: i64) -> Self {
        let half = total.div_euclid(2);
        let is_upper = call.text("auto_pad") == Some("SAME_UPPER");
        Self { pads: if is_upper { [half, total - half] } else { [total - half, half] }, ..self }
    }

    /// The padding that `auto_pad` asks for, and the window.
    fn slide(mut self, call: &Call) -> Outcome<(Self, Window)> {
        if is_same(call) {
            let last = (self.length - 1) / self.stride * self.stride;
            let total = last + self.span() - self.length;
            // Runtimes differ on whether the windows are then centred.
            if total < -1 {
                return Err(format!(
                    "an `auto_pad` that needs a padding of {total} is not supported"
                ));
            }
            self = self.padded(call, total.max(0));
        }
        let room = self.length + self.pads[0] + self.pads[1] - self.span();
        let mut last = room.div_euclid(self.stride);
        // One more window may hang over the end, unless it would start in the padding.
        let is_explicit = matches!(call.text("auto_pad"), None | Some("NOTSET"));
        if call.flag("ceil_mode") && is_explicit {
            last += i64::from(last * self.stride < room);
            last -= i64::from(last * self.stride >= self.length + self.pads[0]);
        }
        if last < 0 {
            return Err(format!(
                "a window of {} does not fit an axis of {} with pads {:?}",
                self.span(),
                self.length,
                self.pads
            ));
        }
        Ok((self, self.window(last + 1)))
    }
}

pub(super) fn is_same(call: &Call) -> bool {
    call.text("auto_pad").is_some_and(|mode| mode.starts_with("SAME"))
}

pub(super) fn windows(
    call: &Call,
    weights: Option<&Value>,
) -> Outcome<(Vec<Geometry>, Vec<Window>)> {
    Geometry::of(call, weights)?.into_iter().map(|along| along.slide(call)).collect()
}
