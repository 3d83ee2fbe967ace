//! Linear quantization. A pair is the identity in the reals, but for an activation that it stands
//! for, and a lone quantization rounds.

use super::Takes::{Element, Int, Only};
use super::arithmetic::{at_least, at_most, fold};
use super::cast::{narrowed, round_even};
use super::reduce::largest;
use super::saturation::with_dropped_activation;
use super::{Call, ElementType, Operator, Outcome, Value, allowance, op, ops};
use crate::files::onnx::arrange::with_length;
use crate::files::onnx::value::{Body, Origin};
use crate::graph::{StandIn, Var};
use crate::models::nn::QuantizeDequantize;
use crate::numbers::data::Data;
use crate::numbers::float::Quantizer;

pub(super) const OPERATORS: &[Operator] = &[
    op("QuantizeLinear", 3, quantize).with(&[
        Int("axis"),
        Int("block_size"),
        Element("output_dtype"),
        Only("precision", 0),
        Int("saturate"),
    ]),
    op("DequantizeLinear", 3, dequantize).with(&[
        Int("axis"),
        Int("block_size"),
        Element("output_dtype"),
    ]),
    ops("DynamicQuantizeLinear", [1, 3], dynamic),
];

const QUANTIZED_KERNELS: &str = "The model dequantizes. By default ONNX Runtime runs a product of \
    dequantized values in a quantized kernel, which may quantize the other operand too. No profile \
    covers that, so a certificate or a profile's bound holds for it only with its graph \
    optimisations off.";

/// The axis and the block size, where a scale of several elements needs them.
fn layout(call: &Call) -> Outcome<(usize, i64)> {
    if call.input(1)?.len() == 1 {
        return Ok((0, 0));
    }
    Ok((call.axis(1)?, call.int("block_size").unwrap_or(0)))
}

/// Scales or zero points, ready to broadcast against the first input.
fn spread(call: &Call, each: &Value) -> Outcome<Value> {
    let (x, (axis, block)) = (call.input(0)?, layout(call)?);
    if call.input(1)?.len() == 1 {
        return each.reshape(&[]);
    }
    if block == 0 {
        return each.reshape(&with_length(&vec![1; x.rank()], axis, x.dims[axis]));
    }
    let block = call.positive("block_size")?;
    let blocks = with_length(&x.dims, axis, x.dims[axis].div_ceil(block));
    if each.dims != blocks {
        return Err(format!("shape {:?} is not that of the blocks, {blocks:?}", each.dims));
    }
    each.take(axis, x.dims[axis], |at| Ok(at / block))
}

fn scales(call: &Call) -> Outcome<Var> {
    match call.input(1)? {
        scale if scale.element.is_float() => spread(call, scale)?.var(),
        scale => Err(format!("a scale of type {} is not supported", scale.element)),
    }
}

fn quantize(call: &Call) -> Outcome<Value> {
    let (x, scale, zero) = (call.input(0)?, call.input(1)?, call.optional(2));
    let element = zero
        .map(|zero| zero.element)
        .or(call.element("output_dtype"))
        .unwrap_or(ElementType::Uint(8));
    let exact = x.var()?;
    // The scale's type sets the precision of the division.
    let quotient = scale.like(exact / scales(call)?)?.kept();
    let offset = zero.map(|zero| spread(call, zero)?.var()).transpose()?;
    // Float codes are a cast, so their rounding counts as error with no pair.
    if let ElementType::Small(own) = element {
        let steps = quotient.var()?;
        return narrowed(call, offset.map_or(steps, |offset| steps + offset), own);
    }
    let codes = codes_of(quotient.var()?, offset, element)?;
    // An origin that held another could form a chain as long as the graph.
    let plain = |value: &Value| Value {
        origin: value.origin.clone().filter(|_| value.data().is_some()),
        ..value.clone()
    };
    Ok(codes.with_origin(Origin::Quantized {
        exact,
        scale: plain(scale),
        zero: zero.map(plain),
        layout: layout(call)?,
    }))
}

/// The codes of type `element` that are nearest to so many `steps` from `zero`.
pub(super) fn codes_of(steps: Var, zero: Option<Var>, element: ElementType) -> Outcome<Value> {
    if !matches!(element, ElementType::Int(..=16) | ElementType::Uint(..=16)) {
        return Err(format!("codes of type {element} are not supported"));
    }
    let codes = zero.map_or(round_even(steps), |zero| round_even(steps) + zero);
    let [low, high] =
        [*element.range().start(), *element.range().end()].map(|end| Var::constant(end as f64));
    Value::graph(element, at_most(at_least(codes, low), high))
}

/// The 256 codes span the elements and 0.
fn dynamic(call: &Call) -> Outcome<Vec<Value>> {
    let (given, element) = (call.input(0)?, ElementType::Uint(8));
    let (x, all) = (given.float()?, given.reshape(&[given.len()])?.float()?);
    let [above, below] = [all, -all].map(|x| at_least(largest(x, &[0]).reshape(&[]), 0.0.into()));
    let width = above + below;
    let scale = width.greater(0.0).select(width, 1.0) / 255.0;
    let zero = codes_of(below / scale, None, element)?;
    Ok(vec![codes_of(x / scale, Some(zero.var()?), element)?, given.like(scale)?, zero])
}

/// What was quantized and dequantized, in place of what went in.
#[derive(Debug)]
struct RoundTrip;

impl StandIn for RoundTrip {
    fn name(&self) -> &'static str {
        "quantization"
    }

    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]) {
        out.copy_from_slice(inputs[0]);
    }
}

fn dequantize(call: &Call) -> Outcome<Value> {
    let (codes, scale, zero) = (call.input(0)?, call.input(1)?, call.optional(2));
    if !matches!(
        codes.element,
        ElementType::Int(..=32) | ElementType::Uint(..=16) | ElementType::Small(_)
    ) {
        return Err(format!("codes of type {} are not supported", codes.element));
    }
    call.note(QUANTIZED_KERNELS);
    zero.map_or(Ok(()), |zero| codes.expect_like(zero))?;
    let steps = match zero.map(|zero| spread(call, zero)).transpose()? {
        None => codes.var()?,
        Some(zero) if codes.folded().is_some() && zero.folded().is_some() => {
            fold(codes, &zero, ElementType::I64, i128::checked_sub)?.var()?
        }
        Some(zero) => codes.var()? - zero.var()?,
    };
    let mut values = steps * scales(call)?;
    if let Some(Origin::Quantized { exact, scale: own_scale, zero: own_zero, layout: own }) =
        codes.origin.as_deref()
        && *own == layout(call)?
        && are_same(Some(own_scale), Some(scale))?
        && are_same(own_zero.as_ref(), zero)?
    {
        let exact = with_dropped_activation(call, *exact);
        values = match own_layer(call)? {
            Some(layer) => layer.apply(exact),
            None => exact.stand_in(RoundTrip, &[values]),
        };
    }
    let element = call.element("output_dtype").unwrap_or(scale.element);
    if !matches!(element, ElementType::Float(_)) {
        return Err(format!(
            "its `output_dtype` is {element}, which is not a float of 16 bits or more"
        ));
    }
    Value::graph(element, values)
}

/// The library's layer, which also has a range rule, if it means the same as this pair.
fn own_layer(call: &Call) -> Outcome<Option<QuantizeDequantize>> {
    let (scale, (axis, block), range) =
        (call.input(1)?, layout(call)?, call.input(0)?.element.range());
    let zeros = call.optional(2).map_or(Some(&[0][..]), Value::folded);
    let (Some(Data::F32(scales)), Some(zeros), ElementType::F32, 0) =
        (scale.data(), zeros, scale.element, block)
    else {
        return Ok(None);
    };
    allowance::spend(&scale.dims)?;
    let codes = *range.start() as i32..=*range.end() as i32;
    let quantizer =
        |(&scale, &zero): (&f32, &i64)| Quantizer::new(scale, zero as i32, codes.clone()).ok();
    let quantizers: Option<Vec<_>> =
        scales.iter().zip(zeros.iter().cycle()).map(quantizer).collect();
    Ok(quantizers.map(|all| match all[..] {
        [only] => QuantizeDequantize::per_tensor(only),
        _ => QuantizeDequantize::per_channel(&all, axis),
    }))
}

/// Whether both are one node or equal constants. One that is left out is 0.
fn are_same(a: Option<&Value>, b: Option<&Value>) -> Outcome<bool> {
    let elements =
        |x: &Value| allowance::spend(&x.dims).map(|_| x.data().map(|data| data.rounded::<f64>()));
    Ok(match (a, b) {
        (None, None) => true,
        (Some(only), None) | (None, Some(only)) => {
            elements(only)?.is_some_and(|all| all.iter().all(|&x| x == 0.0))
        }
        (Some(a), Some(b)) => match (&a.body, &b.body) {
            (Body::Graph(a), Body::Graph(b)) if a.id() == b.id() => true,
            _ => elements(a)?.zip(elements(b)?).is_some_and(|(a, b)| a[..] == b[..]),
        },
    })
}
