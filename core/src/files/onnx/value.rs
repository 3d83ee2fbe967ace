//! What the importer knows of an ONNX value: its elements, or the node that computes them.

use std::rc::Rc;
use std::sync::Arc;

use super::stored::Stored;
use super::{ElementType, Outcome, allowance};
use crate::graph::trace::{self, Scope};
use crate::graph::{Elementwise, Role, Var};
use crate::numbers::data::{Approx, Buffer, Data};

/// A few bytes of a file can ask for hundreds of nodes in the graph.
const MAX_PRIMITIVES: usize = 1 << 22;

/// What [`Value::ints`] says of integers that only the graph has.
pub(super) const COMPUTED: &str = "a shape, a count or a condition is not supported if it depends \
    on a float input, or if rounding could change it: export the model with that value fixed";

/// What a name in a graph stands for.
#[derive(Clone)]
pub(super) enum Held {
    Tensor(Value),
    Sequence(Rc<[Value]>),
}

impl Held {
    pub fn tensor(&self) -> Outcome<&Value> {
        match self {
            Self::Tensor(value) => Ok(value),
            Self::Sequence(_) => Err("a tensor was expected, not a sequence".into()),
        }
    }
}

#[derive(Clone)]
pub(super) struct Value {
    pub element: ElementType,
    /// Within the limits of [`allowance::count`].
    pub dims: Vec<usize>,
    pub body: Body,
    pub origin: Option<Rc<Origin>>,
}

#[derive(Clone)]
pub(super) enum Body {
    /// A constant, or any empty tensor. Floats are as [`float_data`] holds them. They may be
    /// [built](super::OnnxBuilder::constant) finer than their type.
    Known(Data),
    /// Integers and truth values are held as floats here.
    Graph(Var),
}

/// Where a value came from, for the few operators whose meaning depends on that.
pub(super) enum Origin {
    /// A float initializer, by name.
    Initializer(String, Data),
    /// The softmax of these scores along an axis.
    Softmax(Var, usize),
    /// Where that softmax, whose origin this is, is NaN, because a row's largest score is infinite.
    MaskedRows(Rc<Origin>),
    /// The codes of `exact`, with the scale and the zero point as their operator was given them.
    Quantized { exact: Var, scale: Value, zero: Option<Value>, layout: (usize, i64) },
}

/// The same floats, as f32s unless their type or their digits need more.
pub(super) fn float_data(element: ElementType, floats: Data) -> Data {
    if element == ElementType::F64 { floats } else { floats.narrowest() }
}

/// The binary value `x` in the graph.
pub(super) fn stored_number(x: impl Into<f64>) -> Var {
    Var::number(x.into())
}

impl Value {
    pub fn known(element: ElementType, dims: &[usize], data: Data) -> Self {
        Self { element, dims: dims.into(), body: Body::Known(data), origin: None }
    }

    pub fn stored(stored: &Stored) -> Self {
        Self::known(stored.element, &stored.values.dims, stored.values.data.clone())
    }

    pub fn graph(element: ElementType, var: Var) -> Outcome<Self> {
        // The recording keeps its own message, which is the one that the caller gets.
        let primitives = trace::with(|trace| trace.graph.nodes.len());
        if primitives.ok_or("the recording has failed")? > MAX_PRIMITIVES {
            return Err(format!(
                "it takes the graph over the limit of {MAX_PRIMITIVES} primitives"
            ));
        }
        let dims = var.dims();
        allowance::count(&dims)?;
        let var = if element.is_integer() { var.whole() } else { var };
        Ok(Self { element, dims, body: Body::Graph(var), origin: None })
    }

    /// The result of arithmetic. An integer that its type cannot hold is undefined.
    pub fn computed(element: ElementType, var: Var) -> Outcome<Self> {
        let (low, high) = element.range().into_inner();
        match element {
            ElementType::Bool | ElementType::Small(_) => Err(unsupported_for(element)),
            ElementType::Float(_) => Self::graph(element, var),
            _ => Self::graph(element, var.whole().confined([low, high])),
        }
    }

    /// A constant of a type that is not a float, from the element at each position.
    pub fn integers(
        element: ElementType,
        dims: &[usize],
        mut at: impl FnMut(usize) -> Outcome<i128>,
    ) -> Outcome<Self> {
        let mut integers = Buffer::scratch(allowance::spend(dims)?);
        for (index, integer) in integers.iter_mut().enumerate() {
            *integer = element.wrap(at(index)?)?;
        }
        Ok(Self::known(element, dims, Data::Int(Arc::new(integers))))
    }

    /// A constant of any type, from the element at each position. Floats keep their digits.
    pub fn numbers(
        element: ElementType,
        dims: &[usize],
        at: impl Fn(usize) -> f64,
    ) -> Outcome<Self> {
        if !element.is_float() {
            return Self::integers(element, dims, |index| Ok(at(index) as i128));
        }
        let len = allowance::spend(dims)?;
        let floats = Data::F64(Buffer::collect(len, (0..len).map(at)).into());
        Ok(Self::known(element, dims, float_data(element, floats)))
    }

    pub fn number(element: ElementType, x: f64) -> Outcome<Self> {
        Self::numbers(element, &[], |_| x)
    }

    pub fn truths(dims: &[usize], at: impl Fn(usize) -> bool) -> Outcome<Self> {
        Self::integers(ElementType::Bool, dims, |index| Ok(at(index).into()))
    }

    /// A tensor whose `dims` include a 0.
    pub fn empty(element: ElementType, dims: &[usize]) -> Outcome<Self> {
        Self::numbers(element, dims, |_| 0.0)
    }

    /// `var`, as a value of this one's type.
    pub fn like(&self, var: Var) -> Outcome<Self> {
        Self::graph(self.element, var)
    }

    pub fn with_origin(self, origin: Origin) -> Self {
        Self { origin: Some(origin.into()), ..self }
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }

    /// The position of `axis`, which counts from the end if it is negative.
    pub fn axis(&self, axis: i64) -> Outcome<usize> {
        position(axis, self.rank())
            .ok_or_else(|| format!("shape {:?} has no axis {axis}", self.dims))
    }

    /// The elements, if they are integers or truth values that were folded.
    pub fn folded(&self) -> Option<&[i64]> {
        if let Body::Known(Data::Int(integers)) = &self.body { Some(integers) } else { None }
    }

    /// The elements of a shape, an axis or an index.
    pub fn ints(&self) -> Outcome<&[i64]> {
        self.folded().ok_or_else(|| match self.element.is_float() {
            true => format!("integers were expected, not {}", self.element),
            false => COMPUTED.into(),
        })
    }

    /// The one element of a count or an axis.
    pub fn int(&self) -> Outcome<i64> {
        match self.ints()? {
            [only] => Ok(*only),
            _ => Err(format!("one integer was expected, not shape {:?}", self.dims)),
        }
    }

    /// The elements of a constant or an initializer.
    pub fn data(&self) -> Option<&Data> {
        match (&self.body, self.origin.as_deref()) {
            (Body::Known(data), _) | (_, Some(Origin::Initializer(_, data))) => Some(data),
            _ => None,
        }
    }

    /// The elements in the graph, whatever their type. A constant float is recorded outside the
    /// operator, since it is stored and rounded as any other operand is.
    pub fn var(&self) -> Outcome<Var> {
        let is_operand = self.element.is_float() && matches!(self.body, Body::Known(_));
        let _outside = if is_operand { Some(Scope::outside_operator()) } else { None };
        self.inner_var()
    }

    /// The same for numbers of the operator's own, which keep its precision.
    pub fn inner_var(&self) -> Outcome<Var> {
        match &self.body {
            Body::Graph(var) => Ok(*var),
            _ if self.is_empty() => {
                Err(format!("an empty operand, of shape {:?}, is not supported", self.dims))
            }
            Body::Known(Data::Int(integers)) => {
                allowance::spend(&self.dims)?;
                let part = |of: fn(i64) -> f64| {
                    let floats = Data::F64(Buffer::mapped(integers, |&x| of(x)).into());
                    Var::literal(Approx::exact(self.dims.clone(), floats.narrowest()))
                };
                // What f64 cannot hold is the sum of two numbers that it can.
                let rest = |x: i64| (i128::from(x) - x as f64 as i128) as f64;
                let nearest = part(|x| x as f64);
                Ok(match integers.iter().map(|x| x.unsigned_abs()).max() {
                    // No runtime rounds these, even where it turns them into f32.
                    Some(..=0x100_0000) if self.element.is_integer() => nearest.whole(),
                    _ if integers.iter().all(|&x| rest(x) == 0.0) => nearest,
                    _ => nearest + part(rest),
                })
            }
            Body::Known(data) => Ok(Var::literal(Approx::exact(self.dims.clone(), data.clone()))),
        }
    }

    /// The elements of a float in the graph.
    pub fn float(&self) -> Outcome<Var> {
        match self.element {
            ElementType::Float(_) => self.var(),
            other => Err(unsupported_for(other)),
        }
    }

    /// The same value, with any rounding to its type made in the graph.
    pub fn rounded(mut self) -> Self {
        if let (Body::Graph(var), Some(format)) = (&mut self.body, self.element.binary()) {
            *var = var.apply(Elementwise::Cast(format));
        }
        self
    }

    /// `var` as a value of this type, which runtimes compute by formulas that no profile describes.
    pub fn by_own_formula(&self, var: Var) -> Outcome<Self> {
        self.like(var.playing(Role::OwnFormula, &[]))
    }

    /// The same, for a tensor inside an operator that runtimes store if its type has 16 bits.
    pub fn kept(self) -> Self {
        if self.element.bits() == 16 { self.rounded() } else { self }
    }

    /// Refuses `other` if its elements have another type.
    pub fn expect_like(&self, other: &Self) -> Outcome<()> {
        if self.element == other.element {
            return Ok(());
        }
        Err(format!("its operands are {} and {}, but must be alike", self.element, other.element))
    }
}

fn unsupported_for(element: ElementType) -> String {
    format!("it is not supported for these {element} operands: cast them to float32 first")
}

/// The place of `index` among `length`, counted from the end if it is negative.
pub(super) fn position(index: i64, length: usize) -> Option<usize> {
    let index = if index < 0 { index + length as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < length)
}

/// The positions of `axes` among `rank`, in the order given. None may be there twice.
pub(super) fn distinct_axes(axes: &[i64], rank: usize) -> Outcome<Vec<usize>> {
    let mut found = Vec::new();
    for &axis in axes {
        let own = position(axis, rank).ok_or_else(|| format!("{rank} axes have no axis {axis}"))?;
        if found.contains(&own) {
            return Err(format!("it names axis {own} twice"));
        }
        found.push(own);
    }
    Ok(found)
}
