//! Matrix products.

use super::Takes::{Float, Int, Text};
use super::arithmetic::{add, each_float, mul};
use super::reduce::SUM;
use super::{Call, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::arrange::common_shape;
use crate::files::onnx::quoted;
use crate::graph::Property::RepeatsOperands;

pub(super) const OPERATORS: &[Operator] = &[
    op("MatMul", 2, |c| matmul(c.input(0)?, c.input(1)?)),
    op("Gemm", 3, gemm).having(&[RepeatsOperands]).with(&[
        Float("alpha"),
        Float("beta"),
        Int("transA"),
        Int("transB"),
    ]),
    op("Einsum", MAX_OPERANDS, einsum).having(&[RepeatsOperands]).with(&[Text("equation")]),
];

const MAX_OPERANDS: usize = 32;

/// A larger product of constant integers is left to the graph.
const MAX_FOLDED_TERMS: usize = 1 << 20;

/// As in NumPy: leading axes broadcast, and a vector is a row on the left or a column on the right.
pub(super) fn matmul(a: &Value, b: &Value) -> Outcome<Value> {
    a.expect_like(b)?;
    let refusal = || format!("cannot multiply {:?} by {:?}", a.dims, b.dims);
    let (left, &[k]) = a.dims.split_last_chunk().ok_or_else(refusal)?;
    let (left, rows) = left.split_at(left.len().saturating_sub(1));
    let (right, terms, cols) = match &b.dims[..] {
        [right @ .., terms, cols] => (right, *terms, &[*cols][..]),
        [terms] => (&[][..], *terms, &[][..]),
        [] => return Err(refusal()),
    };
    let batch = common_shape([left, right]).ok().filter(|_| terms == k).ok_or_else(refusal)?;
    let (dims, [m, n]) =
        ([&batch, rows, cols].concat(), [rows, cols].map(|axis| axis.iter().product()));
    if a.is_empty() || b.is_empty() {
        return Value::number(a.element, 0.0)?.broadcast(&dims);
    }
    let terms = allowance::count(&dims)?.saturating_mul(k);
    if a.folded().and(b.folded()).is_some() && terms <= MAX_FOLDED_TERMS {
        let (a, b) =
            (a.reshape(&[left, &[m, k, 1]].concat())?, b.reshape(&[right, &[1, k, n]].concat())?);
        return SUM.over(&mul(&a, &b)?, &[batch.len() + 1])?.reshape(&dims);
    }
    let product = if b.len() == k * n {
        a.reshape(&[a.len() / k, k])?.var()?.matmul(b.reshape(&[k, n])?.var()?, [false; 2])
    } else {
        let stacked = |x: &Value, own: &[usize], matrix: &[usize]| {
            x.reshape(&[own, matrix].concat())?.broadcast(&[&batch, matrix].concat())?.var()
        };
        stacked(a, left, &[m, k])?.matmul(stacked(b, right, &[k, n])?, [false; 2])
    };
    Value::computed(a.element, product)?.reshape(&dims)
}

fn gemm(call: &Call) -> Outcome<Value> {
    let (a, b) = (call.input(0)?, call.input(1)?);
    a.expect_like(b)?;
    if a.rank() != 2 || b.rank() != 2 {
        return Err(format!("shapes {:?} and {:?} are not both matrices", a.dims, b.dims));
    }
    let scaled = |x: &Value, name| match call.float(name) {
        None | Some(1.0) => Ok(x.clone()),
        Some(_) => each_float(x, |x| x * call.number(name, 1.0)),
    };
    let product = a.float()?.matmul(b.float()?, [call.flag("transA"), call.flag("transB")]);
    let product = scaled(&a.like(product)?, "alpha")?;
    // As in BLAS, a `beta` of 0 leaves C unread.
    match call.optional(2).filter(|_| call.float("beta") != Some(0.0)) {
        Some(c) => add(&product, &scaled(c, "beta")?.broadcast(&product.dims)?),
        None => Ok(product),
    }
}

/// A tensor with a label for each axis. Those under an ellipsis are numbers below any letter.
#[derive(Clone)]
struct Labelled(Value, Vec<u8>);

impl Labelled {
    /// The labels of `term`, whose ellipsis stands for `spread` axes.
    fn labels(term: &str, spread: usize) -> Outcome<Vec<u8>> {
        let (before, after) = term.split_once("...").unwrap_or((term, ""));
        let spread = if term.contains("...") { spread as u8 } else { 0 };
        let labels: Vec<u8> =
            before.bytes().chain((0..spread).rev()).chain(after.bytes()).collect();
        allowance::check_rank(labels.len())?;
        if !before.bytes().chain(after.bytes()).all(|c| c.is_ascii_alphabetic()) {
            return Err(format!("the term {} is not supported", quoted(term)));
        }
        Ok(labels)
    }

    fn new(x: &Value, term: &str) -> Outcome<Self> {
        let labels = Self::labels(term, (x.rank() + "...".len()).saturating_sub(term.len()))?;
        if labels.len() != x.rank() {
            return Err(format!("the term {} does not fit shape {:?}", quoted(term), x.dims));
        }
        Self(x.clone(), labels).diagonal()
    }

    /// The elements at which the axes with one label have the same position.
    fn diagonal(self) -> Outcome<Self> {
        let Self(x, mut labels) = self;
        let earlier = |at: usize| labels[..at].iter().position(|own| *own == labels[at]);
        let Some(pair) = (0..labels.len()).find_map(|at| Some([earlier(at)?, at])) else {
            return Ok(Self(x, labels));
        };
        let (length, label) = (x.dims[pair[0]], labels.remove(pair[1]));
        if x.dims[pair[1]] != length {
            return Err(format!("shape {:?} has no diagonal along axes {pair:?}", x.dims));
        }
        labels.remove(pair[0]);
        let others = (0..x.rank()).filter(|axis| !pair.contains(axis));
        let x = x.permute(&Vec::from_iter(pair.into_iter().chain(others)))?;
        let flat = x.reshape(&[&[length * length], &x.dims[2..]].concat())?;
        Self(flat.span(0, 0, length, length + 1)?, [&[label], &labels[..]].concat()).diagonal()
    }

    /// The same, with each of `labels` that has length 1 as long as it is in `other`.
    fn broadcast(&self, other: &Self, labels: &[u8]) -> Outcome<Self> {
        let mut dims = self.0.dims.clone();
        for (axis, length) in self.axes(labels).into_iter().zip(other.lengths(labels)) {
            dims[axis] = if dims[axis] == 1 { length } else { dims[axis] };
        }
        Ok(Self(self.0.broadcast(&dims)?, self.1.clone()))
    }

    fn axes(&self, labels: &[u8]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.1.iter().position(|own| own == label)).collect()
    }

    fn lengths(&self, labels: &[u8]) -> Vec<usize> {
        self.axes(labels).into_iter().map(|axis| self.0.dims[axis]).collect()
    }

    /// The axes of `labels` in that order, summed over the others.
    fn only(&self, labels: &[u8]) -> Outcome<Value> {
        let others: Vec<u8> = self.1.iter().copied().filter(|own| !labels.contains(own)).collect();
        let x = self.0.permute(&self.axes(&[labels, &others].concat()))?;
        if others.is_empty() {
            return Ok(x);
        }
        SUM.over(&x, &Vec::from_iter(x.rank() - others.len()..x.rank()))?
            .reshape(&self.lengths(labels))
    }

    /// The product, summed over the shared labels that are not `wanted`.
    fn times(&self, other: &Self, wanted: &[u8]) -> Outcome<Self> {
        let those = |of: &Self, other: &Self, shared, kept| -> Vec<u8> {
            let fits =
                |label: &u8| other.1.contains(label) == shared && wanted.contains(label) == kept;
            of.1.iter().copied().filter(fits).collect()
        };
        let (batch, terms) = (those(self, other, true, true), those(self, other, true, false));
        let (rows, cols) = (those(self, other, false, true), those(other, self, false, true));
        let (left, right) = (self.broadcast(other, &terms)?, other.broadcast(self, &terms)?);
        if left.lengths(&terms) != right.lengths(&terms) {
            return Err(format!("cannot multiply {:?} by {:?}", self.0.dims, other.0.dims));
        }
        let matrices = |x: &Self, first: &[u8], second: &[u8]| {
            let matrix = [first, second].map(|labels| x.lengths(labels).iter().product());
            x.only(&[&batch, first, second].concat())?
                .reshape(&[&x.lengths(&batch)[..], &matrix].concat())
        };
        let product = matmul(&matrices(&left, &rows, &terms)?, &matrices(&right, &terms, &cols)?)?;
        let dims =
            [&product.dims[..batch.len()], &self.lengths(&rows), &other.lengths(&cols)].concat();
        Ok(Self(product.reshape(&dims)?, [batch, rows, cols].concat()))
    }
}

fn einsum(call: &Call) -> Outcome<Value> {
    let equation = call.text("equation").ok_or("it has no `equation`")?.replace(' ', "");
    let (terms, result) =
        equation.split_once("->").map_or((&*equation, None), |(a, b)| (a, Some(b)));
    let inputs = call.all_inputs()?;
    if terms.split(',').count() != inputs.len() {
        return Err(format!("{} does not have {} operands", quoted(&equation), inputs.len()));
    }
    let operands = inputs.into_iter().zip(terms.split(',')).map(|(x, term)| Labelled::new(x, term));
    let operands = operands.collect::<Outcome<Vec<_>>>()?;
    let all: Vec<u8> = operands.iter().flat_map(|x| x.1.clone()).collect();
    let spread =
        all.iter().filter(|label| !label.is_ascii_alphabetic()).map(|&n| n + 1).max().unwrap_or(0);
    let once = |letter: &u8| all.iter().filter(|&own| own == letter).count() == 1;
    let implied: String = "...".chars().chain((b'A'..=b'z').filter(once).map(char::from)).collect();
    let wanted = Labelled::labels(result.unwrap_or(&implied), spread.into())?;
    if !(0..wanted.len()).all(|at| all.contains(&wanted[at]) && !wanted[..at].contains(&wanted[at]))
    {
        return Err(format!(
            "the result of {} repeats a label, or has one that no operand has",
            quoted(&equation)
        ));
    }
    let (mut product, mut later) = (operands[0].clone(), &all[operands[0].1.len()..]);
    for next in &operands[1..] {
        later = &later[next.1.len()..];
        product = product.times(next, &[&wanted, later].concat())?;
    }
    let y = product.only(&wanted)?;
    // Other runtimes choose an order of their own.
    if operands.len() > 2 && y.element.is_float() { y.by_own_formula(y.float()?) } else { Ok(y) }
}
