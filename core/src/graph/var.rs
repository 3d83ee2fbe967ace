//! Untyped handles on the graph being recorded, and the shape rule of each primitive.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg, Range, Sub};
use std::panic::Location;
use std::sync::Arc;

use smallvec::smallvec;

use super::trace::{self, Trace};
use super::{
    Assertion, Composite, Constant, Elementwise, Few, Kind, Node, NodeId, Op, Reduction, Role,
    StandIn,
};
use crate::numbers::ball::Known;
use crate::numbers::data::{Approx, Buffer, Data};
use crate::numbers::float::BinaryFormat;
use crate::support::key::Key;

/// The most elements that one tensor may have.
pub(crate) const MAX_ELEMENTS: usize = 1 << 32;

/// A node of the recording in progress on this thread.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Var {
    trace: u64,
    node: NodeId,
    not_send: PhantomData<*const ()>,
}

/// A new node's shape and kind, or why it cannot exist.
pub(super) type Inferred = Result<(Few<usize>, Kind), String>;

impl Var {
    /// What operations give once the recording has failed.
    pub(crate) const DEAD: Self = Self { trace: 0, node: 0, not_send: PhantomData };

    pub(crate) fn of(node: NodeId) -> Self {
        trace::with(|trace| Self { trace: trace.id, node, ..Self::DEAD }).unwrap_or(Self::DEAD)
    }

    /// Fails the recording.
    #[track_caller]
    pub(crate) fn fail(message: String) -> Self {
        trace::try_with(|_| Err(message)).unwrap_or(Self::DEAD)
    }

    fn node_in(self, trace: &Trace) -> Result<NodeId, String> {
        let stale = || "this tensor was made in another call, and is no longer valid".into();
        (self.trace == trace.id).then_some(self.node).ok_or_else(stale)
    }

    /// The node. It means nothing if the recording has failed, but then the graph is never used.
    #[track_caller]
    pub(crate) fn id(self) -> NodeId {
        trace::try_with(|trace| self.node_in(trace)).unwrap_or(0)
    }

    /// The shape; empty if the recording has failed.
    #[track_caller]
    pub(crate) fn dims(self) -> Vec<usize> {
        trace::try_with(|trace| Ok(trace.graph[self.node_in(trace)?].dims.to_vec()))
            .unwrap_or_default()
    }

    #[track_caller]
    pub(super) fn has_dims(self, dims: &[usize]) -> bool {
        trace::try_with(|trace| Ok(*trace.graph[self.node_in(trace)?].dims == *dims)) == Some(true)
    }

    pub(crate) fn format(self) -> Option<BinaryFormat> {
        trace::try_with(|trace| Ok(trace.graph[self.node_in(trace)?].format)).flatten()
    }

    #[track_caller]
    pub(super) fn push(op: Op, args: &[Self], infer: impl FnOnce(&[&Node]) -> Inferred) -> Self {
        let mut infer = Some(infer);
        Self::push_inferred(op, args, &mut |args| infer.take().expect("it is asked once")(args))
    }

    /// Not generic, so that it is compiled once.
    #[track_caller]
    fn push_inferred(op: Op, args: &[Self], infer: &mut dyn FnMut(&[&Node]) -> Inferred) -> Self {
        let caller = Location::caller();
        let pushed = trace::try_with(|trace| {
            let args = args.iter().map(|arg| arg.node_in(trace)).collect::<Result<Few<_>, _>>()?;
            let graph = &trace.graph;
            let (dims, kind) = match args[..] {
                [a] => infer(&[&graph[a]]),
                [a, b] => infer(&[&graph[a], &graph[b]]),
                _ => infer(&args.iter().map(|&arg| &graph[arg]).collect::<Vec<_>>()),
            }?;
            // Only a cache and its views may be empty. Joining drops them, so no element is read.
            let reads_empty = args.iter().any(|&arg| graph[arg].dims.contains(&0));
            let may_be_empty = match op {
                Op::Source(..) => trace.addresses.has_empty_input(),
                Op::Reshape | Op::Permute(_) | Op::Window(_) => reads_empty,
                _ => false,
            };
            match dims.iter().try_fold(1_usize, |count, &n| count.checked_mul(n)) {
                Some(0) if may_be_empty => {}
                _ if reads_empty => {
                    return Err(
                        "an empty tensor can only be rearranged, or joined to another".into()
                    );
                }
                Some(1..=MAX_ELEMENTS) => {}
                _ => return Err(format!("shape {dims:?} must have between 1 and 2^32 elements")),
            }
            // With no elements to move, any rearrangement is a reshape.
            let (op, args) = if reads_empty { (Op::Reshape, args[..1].into()) } else { (op, args) };
            let place = trace.place(caller);
            let format =
                if let Op::Map(Elementwise::Cast(format)) = op { Some(format) } else { None };
            trace.graph.nodes.push(Node { op, args, dims, kind, format, place });
            Ok(Self { trace: trace.id, node: trace.graph.nodes.len() - 1, ..Self::DEAD })
        });
        pushed.unwrap_or(Self::DEAD)
    }

    #[track_caller]
    pub(crate) fn source(key: Key, dims: &[usize], kind: Kind, known: Known) -> Self {
        Self::push(Op::Source(key, known), &[], |_| Ok((dims.into(), kind)))
    }

    #[track_caller]
    pub(crate) fn literal(values: Approx) -> Self {
        let kind = if values.is_integer() { Kind::Int } else { Kind::Float };
        let dims = values.dims[..].into();
        Self::push(Op::Literal(values), &[], |_| Ok((dims, kind)))
    }

    /// The binary value `x`. An `f64` operand would mean a decimal.
    #[track_caller]
    pub(crate) fn number(x: f64) -> Self {
        let data = Data::F64(Buffer::collect(1, [x]).into());
        Self::literal(Approx::exact(Vec::new(), data.narrowest()))
    }

    #[track_caller]
    pub(crate) fn constant(constant: impl Into<Constant>) -> Self {
        let constant = constant.into();
        let index = trace::with(|trace| trace.graph.constants.insert(constant));
        Self::push(Op::Constant(index.unwrap_or(0)), &[], |_| Ok((Few::new(), Kind::Float)))
    }

    /// Applies `op` to `args`, broadcast to a common shape as in NumPy.
    #[track_caller]
    pub(crate) fn map<const N: usize>(op: Elementwise, mut args: [Self; N]) -> Self {
        if op == Elementwise::Mul && args[0].id() == args[N - 1].id() {
            // The same value, and known not to be negative.
            return args[0].apply(Elementwise::Square);
        }
        let shapes = trace::try_with(|trace| {
            let mut shapes = [&[][..]; N];
            for (shape, arg) in shapes.iter_mut().zip(args) {
                *shape = &trace.graph[arg.node_in(trace)?].dims;
            }
            let dims = common_shape(&shapes)
                .ok_or_else(|| format!("shapes {shapes:?} cannot be broadcast together"))?;
            Ok((shapes[0].is_empty(), shapes.map(|shape| *shape != *dims), dims))
        });
        let Some((starts_with_number, mut differs, dims)) = shapes else { return Self::DEAD };
        // Kernels keep a last operand that is one number in a register.
        if matches!(op, Elementwise::Add | Elementwise::Mul) && starts_with_number {
            args.reverse();
            differs.reverse();
        }
        for (arg, _) in args.iter_mut().zip(differs).filter(|(_, differs)| *differs) {
            *arg = arg.broadcast(&dims);
        }
        let kind = if op == Elementwise::Greater { Kind::Bool } else { Kind::Float };
        Self::push(Op::Map(op), &args, |_| Ok((dims, kind)))
    }

    #[track_caller]
    pub(crate) fn apply(self, op: Elementwise) -> Self {
        Self::map(op, [self])
    }

    #[track_caller]
    pub(crate) fn greater(self, other: impl Into<Self>) -> Self {
        Self::map(Elementwise::Greater, [self, other.into()])
    }

    /// `yes` where this is true, and `no` elsewhere.
    #[track_caller]
    pub(crate) fn select(self, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        Self::map(Elementwise::Select, [self, yes.into(), no.into()])
    }

    /// A [selection](Self::select) whose sides are equal wherever the condition changes.
    #[track_caller]
    pub(crate) fn select_seamless(self, yes: impl Into<Self>, no: impl Into<Self>) -> Self {
        let selected = self.select(yes, no);
        let id = selected.id();
        let sides = trace::with(|trace| trace.graph[id].args[1..].to_vec()).unwrap_or_default();
        let sides: Vec<Self> = sides.into_iter().map(Self::of).collect();
        selected.playing(Role::Seamless, &sides)
    }

    /// A [selection](Self::select) of `scores`, which a backend may compute even where it hides them.
    #[track_caller]
    pub(crate) fn mask(self, scores: Self, hidden: impl Into<Self>) -> Self {
        self.playing(Role::Mask, &[]).select(scores, hidden)
    }

    #[track_caller]
    pub(crate) fn matmul(self, other: Self, transpose: [bool; 2]) -> Self {
        Self::push(Op::MatMul(transpose), &[self, other], |args| {
            let [a, b] = [0, 1].map(|i| {
                let (batch, &[rows, cols]) = args[i].dims.split_last_chunk()?;
                Some(if transpose[i] { (batch, cols, rows) } else { (batch, rows, cols) })
            });
            match a.zip(b) {
                Some(((batch, m, k), (batch_b, k_b, n))) if batch == batch_b && k == k_b => {
                    Ok(([batch, &[m, n]].concat().into(), Kind::Float))
                }
                _ => Err(format!("cannot multiply {:?} by {:?}", args[0].dims, args[1].dims)),
            }
        })
    }

    /// Multiplies each vector along the last axis by one matrix.
    #[track_caller]
    pub(crate) fn project(self, matrix: Self, transpose: bool) -> Self {
        let mut dims = self.dims();
        let features = dims.pop().unwrap_or(1);
        let rows = self.reshape(&[dims.iter().product(), features]);
        let product = rows.matmul(matrix, [false, transpose]);
        dims.extend(product.dims().last());
        product.reshape(&dims)
    }

    #[track_caller]
    pub(crate) fn reduce(self, reduction: Reduction, axes: Range<usize>) -> Self {
        Self::push(Op::Reduce(reduction, axes.clone()), &[self], |args| {
            let mut dims = args[0].dims.clone();
            let missing = || format!("shape {:?} has no axes {axes:?}", args[0].dims);
            dims.get_mut(axes.clone()).ok_or_else(missing)?.fill(1);
            Ok((dims, Kind::Float))
        })
    }

    /// The sum over `axes`, which stay with length 1.
    #[track_caller]
    pub(crate) fn sum(self, axes: Range<usize>) -> Self {
        self.reduce(Reduction::Sum, axes)
    }

    /// The mean over `axes`, which stay with length 1.
    #[track_caller]
    pub(crate) fn mean(self, axes: Range<usize>) -> Self {
        let _scope = trace::Scope::built_in("mean", &[]);
        let count: usize = self.dims().get(axes.clone()).unwrap_or(&[]).iter().product();
        self.sum(axes) / count as f64
    }

    #[track_caller]
    pub(crate) fn all_axes(self) -> Range<usize> {
        0..self.dims().len()
    }

    #[track_caller]
    pub(crate) fn last_axis(self) -> Range<usize> {
        let rank = self.dims().len();
        rank.saturating_sub(1)..rank
    }

    /// Marks this as the exact value that `kernel` approximates from `inputs`.
    #[track_caller]
    pub(crate) fn stand_in(self, kernel: impl StandIn + 'static, inputs: &[Self]) -> Self {
        self.stand_in_shared(Arc::new(kernel), inputs)
    }

    /// The same, for a kernel that another node may have too.
    #[track_caller]
    pub(crate) fn stand_in_shared(self, kernel: Arc<dyn StandIn>, inputs: &[Self]) -> Self {
        assert!(!inputs.is_empty(), "a plain run reads the first input in place of this");
        let args = [&[self], inputs].concat();
        Self::push(Op::StandIn(kernel), &args, |args| Ok((args[0].dims.clone(), Kind::Float)))
    }

    /// Marks this as the expansion of `composite`, whose derivative receives `operands`.
    #[track_caller]
    pub(crate) fn composite(self, composite: &Composite, operands: &[Self]) -> Self {
        let args = [&[self], operands].concat();
        Self::push(Op::Composite(*composite), &args, |args| {
            Ok((args[0].dims.clone(), args[0].kind))
        })
    }

    /// Marks this as the expression of `assertion`, so that it has that range.
    #[track_caller]
    pub(crate) fn asserting(self, assertion: Assertion) -> Self {
        self.composite(&Composite::asserting(assertion), &[])
    }

    /// Tells a backend's profile what this is.
    #[track_caller]
    pub(crate) fn playing(self, role: Role, operands: &[Self]) -> Self {
        self.composite(&Composite::playing(role), operands)
    }

    /// Notes that a derivative is being taken at a kink wherever this is 0.
    #[track_caller]
    pub(crate) fn mark_kink(self) {
        let (node, caller) = (self.id(), Location::caller());
        trace::with(|trace| trace.graph.kinks.push((node, trace.place(caller))));
    }
}

pub(crate) fn common_shape(shapes: &[impl AsRef<[usize]>]) -> Option<Few<usize>> {
    let shapes = shapes.iter().map(AsRef::as_ref);
    let mut common: Few<usize> = smallvec![1; shapes.clone().map(<[usize]>::len).max()?];
    for shape in shapes {
        for (length, &own) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *length == 1 {
                *length = own;
            } else if own != 1 && own != *length {
                return None;
            }
        }
    }
    Some(common)
}

impl From<f64> for Var {
    #[track_caller]
    fn from(decimal: f64) -> Self {
        Self::constant(decimal)
    }
}

impl Neg for Var {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.apply(Elementwise::Neg)
    }
}

macro_rules! operators {
    ($($op:ident $method:ident),*) => {$(
        impl<Rhs: Into<Var>> $op<Rhs> for Var {
            type Output = Var;
            #[track_caller]
            fn $method(self, rhs: Rhs) -> Var {
                Var::map(Elementwise::$op, [self, rhs.into()])
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
