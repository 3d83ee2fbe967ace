//! Convolutions and pools.

use super::Takes::{Int, Ints, Word};
use super::function::integer_power;
use super::reduce::{largest, length, mean, sum};
use super::{Operator, Takes, op};
use crate::graph::Elementwise::{Abs, Exp, Ln};
use crate::graph::{Var, Window};
use crate::nn::{convolve, unfold};
use crate::onnx::arrange::with_length;
use crate::onnx::call::Call;
use crate::onnx::value::Value;
use crate::onnx::{ElementType, Outcome, allowance};

/// The attributes of every sliding window, and then `$more`.
macro_rules! window_and {
    ($($more:expr),*) => {
        &[AUTO_PAD, Ints("kernel_shape"), Ints("strides"), Ints("dilations"), Ints("pads"), $($more),*]
    };
}

const AUTO_PAD: Takes = Word("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]);

pub(super) const OPERATORS: &[Operator] = &[
    op("Conv", 3, conv).with(window_and!(Int("group"))),
    op("ConvTranspose", 3, conv_transpose).with(window_and!(
        Int("group"),
        Ints("output_padding"),
        Ints("output_shape")
    )),
    // `storage_order` concerns only the output of indices, which is refused.
    op("MaxPool", 1, max_pool).with(window_and!(Int("ceil_mode"), Int("storage_order"))),
    op("AveragePool", 1, average_pool)
        .with(window_and!(Int("ceil_mode"), Int("count_include_pad"))),
    op("LpPool", 1, lp_pool).with(window_and!(Int("ceil_mode"), Int("p"))),
    op("GlobalAveragePool", 1, |c| global(c, mean)),
    op("GlobalMaxPool", 1, |c| global(c, largest)),
];

/// The window along one axis, before its padding is settled. No product of two of these overflows.
#[derive(Clone, Copy)]
struct Geometry {
    length: i64,
    taps: i64,
    stride: i64,
    dilation: i64,
    pads: [i64; 2],
}

/// The `count` numbers of an attribute, each at least `least`, which is also their default.
fn per_axis(call: &Call, name: &str, count: usize, least: i64) -> Outcome<Vec<i64>> {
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
    fn of(call: &Call, weights: Option<&Value>) -> Outcome<Vec<Self>> {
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

    fn span(self) -> i64 {
        (self.taps - 1) * self.dilation + 1
    }

    fn window(self, count: i64) -> Window {
        let [taps, dilation, count, stride] =
            [self.taps, self.dilation, count, self.stride].map(|x| x as usize);
        Window { taps, dilation, count, stride, offset: -self.pads[0] as isize }
    }

    /// Shares out `total` padding. An odd one goes to the end only for `SAME_UPPER`.
    fn padded(self, call: &Call, total: i64) -> Self {
        let half = total.div_euclid(2);
        let is_upper = call.text("auto_pad") == Some("SAME_UPPER");
        Self { pads: if is_upper { [half, total - half] } else { [total - half, half] }, ..self }
    }

    /// The padding that `auto_pad` asks for, and the window.
    fn slide(mut self, call: &Call) -> Outcome<(Self, Window)> {
        if is_same(call) {
            let last = (self.length - 1) / self.stride * self.stride;
            self = self.padded(call, (last + self.span() - self.length).max(0));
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

fn is_same(call: &Call) -> bool {
    call.text("auto_pad").is_some_and(|mode| mode.starts_with("SAME"))
}

fn windows(call: &Call, weights: Option<&Value>) -> Outcome<(Vec<Geometry>, Vec<Window>)> {
    Geometry::of(call, weights)?.into_iter().map(|along| along.slide(call)).collect()
}

fn groups(call: &Call) -> Outcome<usize> {
    call.int("group").map_or(Ok(1), |_| call.positive("group"))
}

fn bias(call: &Call, channels: usize) -> Outcome<Option<Var>> {
    call.all_inputs().unwrap_or_default().iter().try_for_each(|x| call.input(0)?.expect_like(x))?;
    call.optional(2).map(|bias| bias.reshape(&[channels])?.float()).transpose()
}

fn conv(call: &Call) -> Outcome<Value> {
    let (x, weights) = (call.input(0)?, call.input(1)?);
    let (_, windows) = windows(call, Some(weights))?;
    x.like(convolve(
        x.float()?,
        weights.float()?,
        bias(call, weights.dims[0])?,
        &windows,
        groups(call)?,
    ))
}

/// The derivative of a convolution by its input: a matrix product, then each window in reverse.
fn conv_transpose(call: &Call) -> Outcome<Value> {
    let (x, weights, groups) = (call.input(0)?, call.input(1)?, groups(call)?);
    let axes = Geometry::of(call, Some(weights))?;
    let (batch, channels) = (x.dims[0], x.dims[1]);
    if channels != weights.dims[0] || channels % groups != 0 || x.is_empty() {
        return Err(format!(
            "weights of shape {:?} in {groups} group(s) do not fit shape {:?}",
            weights.dims, x.dims
        ));
    }
    let (out, extra) = (weights.dims[1] * groups, per_axis(call, "output_padding", axes.len(), 0)?);
    let asked = call
        .ints("output_shape")
        .map(|_| per_axis(call, "output_shape", axes.len(), 1))
        .transpose()?;

    let (seen, terms, positions) =
        (channels / groups, weights.len() / channels, x.len() / batch / channels);
    let kernels =
        weights.reshape(&[groups, seen, terms])?.broadcast(&[batch, groups, seen, terms])?;
    let mut y = kernels
        .float()?
        .matmul(x.reshape(&[batch, groups, seen, positions])?.float()?, [true, false]);
    // It is [batch, out, taps of the axes still to do, positions], and the last taps go first.
    let mut lengths = x.dims[2..].to_vec();
    for (axis, mut along) in axes.into_iter().enumerate().rev() {
        let full = (along.length - 1) * along.stride + along.span() + extra[axis];
        if let Some(length) = asked
            .as_ref()
            .map(|asked| asked[axis])
            .or(is_same(call).then(|| along.length * along.stride))
        {
            along = along.padded(call, full - length);
            // An `output_shape` beyond the last window only adds to the end.
            if asked.is_some() && length > full {
                along.pads = [0, full - length];
            }
        }
        let length = allowance::shape(&[full - along.pads[0] - along.pads[1]])?[0];
        let size = |dims: &[usize]| allowance::count(dims);
        let outer = size(&[&[batch, out], &weights.dims[2..2 + axis]].concat())?;
        let parts = [
            outer,
            along.taps as usize,
            size(&lengths[..axis])?,
            lengths[axis],
            size(&lengths[axis + 1..])?,
        ];
        y = x.like(y.reshape(&parts))?.float()?.fold(along.window(along.length), length);
        lengths[axis] = length;
    }
    let y = x.like(y)?.reshape(&[&[batch, out], &lengths[..]].concat())?;
    let Some(bias) = bias(call, out)? else { return Ok(y) };
    x.like(y.float()? + bias.reshape(&with_length(&vec![1; x.rank() - 1], 0, out)))
}

/// Folds all taps of each window at once, since a runtime may add them in any order.
fn pool(x: Var, windows: &[Window], fold: fn(Var, &[usize]) -> Var) -> Var {
    let folded = fold(unfold(x, windows, 0), &Vec::from_iter(0..windows.len()));
    windows.iter().fold(folded, |folded, _| folded.squeeze(0))
}

fn max_pool(call: &Call) -> Outcome<Value> {
    let (x, (_, windows)) = (call.input(0)?, windows(call, None)?);
    // Within each row, and then among the rows.
    let along = |x: Var, (axis, &window): (usize, &Window)| {
        largest(x.unfold(2 + axis, 0, window, f64::NEG_INFINITY), &[0]).squeeze(0)
    };
    x.like(windows.iter().enumerate().rev().fold(x.var()?, along))
}

fn average_pool(call: &Call) -> Outcome<Value> {
    let (x, (axes, windows)) = (call.input(0)?, windows(call, None)?);
    let sums = x.like(pool(x.float()?, &windows, sum))?;
    // What hangs over the end of the padding never counts.
    let counted = |along: &Geometry, at: usize| {
        let [before, after] = if call.flag("count_include_pad") { along.pads } else { [0; 2] };
        let first = at as i64 * along.stride - along.pads[0];
        let taps_before = |position: i64| {
            (position - first + along.dilation - 1).div_euclid(along.dilation).clamp(0, along.taps)
        };
        (taps_before(along.length + after) - taps_before(-before)) as f64
    };
    let counts = Value::numbers(ElementType::F64, &sums.dims[2..], |mut at| {
        axes.iter().zip(&windows).rev().fold(1.0, |count, (along, window)| {
            let own = at % window.count;
            at /= window.count;
            count * counted(along, own)
        })
    })?;
    x.like(sums.float()? / counts.var()?)
}

fn lp_pool(call: &Call) -> Outcome<Value> {
    let (x, (_, windows)) = (call.input(0)?, windows(call, None)?);
    let sizes = x.float()?.apply(Abs);
    x.like(match call.int("p").unwrap_or(2) {
        1 => pool(sizes, &windows, sum),
        2 => pool(x.float()?, &windows, length),
        p @ 3..=1024 => {
            (pool(integer_power(sizes, p as i32), &windows, sum).apply(Ln) / p as f64).apply(Exp)
        }
        p => return Err(format!("a `p` of {p} is not supported")),
    })
}

fn global(call: &Call, fold: fn(Var, &[usize]) -> Var) -> Outcome<Value> {
    let x = call.input(0)?;
    x.like(fold(x.float()?, &(2..x.rank()).collect::<Vec<_>>()))
}
