//! The domain that finds out which elements are exactly equal.
//!
//! No precision decides a tie between equal irrational values. But the same operation on equal
//! operands gives equal results, down to stored values. So each element carries a class beside its
//! ball, and two elements share a class only if their exact values are equal or both undefined.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Domain, Site, Source, Tight};
use crate::graph::{Elementwise, Node};
use crate::kernel::Matrix;
use crate::numbers::ball::{Ball, Known};
use crate::numbers::data::Buffer;
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::Factor;
use crate::numbers::real::Real;

#[derive(Clone, Copy, Default)]
pub(crate) struct Classed {
    ball: Ball,
    class: Class,
    /// For an operation that has a [`result_of_tie`]: whether its operands are equal, for a reason
    /// that their balls do not show.
    pub is_tie: bool,
}

/// An exact f64's bits, or a number from the table in the bits of a NaN, which is never exact.
type Class = u64;

/// x > x and x − x are 0, and x / x is 1, if they are defined.
pub(crate) fn result_of_tie(op: Elementwise) -> Option<f32> {
    match op {
        Elementwise::Greater | Elementwise::Sub => Some(0.0),
        Elementwise::Div => Some(1.0),
        _ => None,
    }
}

/// How an inexact element came about.
#[derive(PartialEq, Eq, Hash)]
enum Origin {
    /// The address of a stored tensor or a constant, and the element's index.
    Stored(usize, usize),
    Map(Elementwise, [Class; 3]),
    /// A row and a column.
    Product(Class, Class),
    Line(Box<[Class]>),
}

#[derive(Default)]
struct Table(HashMap<Origin, Class>);

impl Table {
    fn number(&mut self, origin: Origin) -> Class {
        let next = f64::NAN.to_bits() + self.0.len() as u64;
        *self.0.entry(origin).or_insert(next)
    }

    fn classed(&mut self, ball: Ball, origin: Origin) -> Classed {
        // Adding 0 makes −0 into +0.
        let class = if ball.rad == 0.0 { (ball.mid + 0.0).to_bits() } else { self.number(origin) };
        Classed { ball, class, is_tie: false }
    }

    fn rows(&mut self, matrix: Matrix<Classed>) -> Vec<Class> {
        let line = |row| Origin::Line((0..matrix.cols).map(|k| matrix.at(row, k).class).collect());
        (0..matrix.rows).map(|row| self.number(line(row))).collect()
    }
}

#[derive(Default)]
pub(crate) struct Classes(Mutex<Table>);

impl Classes {
    /// The most that `node` adds to the table, which may be half empty. Exact elements have no
    /// entries of their own, but are listed in the lines of products.
    pub fn table_bytes(node: &Node) -> u64 {
        let entry = if node.is_stored() { 0 } else { 2 * size_of::<(Origin, Class)>() };
        if node.is_view() { 0 } else { node.len() as u64 * (entry + size_of::<Class>()) as u64 }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn balls(elements: &[Classed]) -> Buffer<Ball> {
    Buffer::collect(elements.len(), elements.iter().map(|x| x.ball))
}

/// The operand that the result certainly is, if the operation only chooses.
fn chosen(op: Elementwise, [a, b, c]: [Classed; 3]) -> Option<Classed> {
    let above = |x: Ball, y: Ball| {
        x.low(Known::NOTHING) >= y.high(Known::NOTHING) && x.is_bounded() && y.is_bounded()
    };
    match op {
        Elementwise::Cast(_) => Some(a),
        Elementwise::Relu if above(a.ball, Ball::default()) => Some(a),
        Elementwise::Max if a.class == b.class || above(a.ball, b.ball) => Some(a),
        Elementwise::Max if above(b.ball, a.ball) => Some(b),
        Elementwise::Select if a.ball.rad == 0.0 => Some(if a.ball.mid > 0.5 { b } else { c }),
        _ => None,
    }
}

impl Domain for Classes {
    type Element = Classed;

    // The table is behind one lock, so threads would gain nothing.
    const COST: usize = 0;
    const ENCLOSES: bool = true;

    fn load(&self, _: Option<BinaryFormat>, source: Source, start: usize, out: &mut [Classed]) {
        let mut balls = Buffer::scratch(out.len());
        match source.carried {
            Some(carried) => balls.copy_from_slice(&carried.balls[start..][..out.len()]),
            None => Tight.load(None, source, start, &mut balls),
        }
        let (mut table, address) = (self.table(), std::ptr::from_ref(source.stored).addr());
        for (index, (out, &ball)) in (start..).zip(out.iter_mut().zip(&*balls)) {
            *out = table.classed(ball, Origin::Stored(address, index));
        }
    }

    fn constant(&self, _: Option<BinaryFormat>, value: &Real) -> Classed {
        // A run keeps its inexact constants in one place for as long as it lasts.
        self.table()
            .classed(Ball::around(value), Origin::Stored(std::ptr::from_ref(value).addr(), 0))
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[Classed]], out: &mut [Classed]) {
        let operands: Vec<Buffer<Ball>> = args.iter().map(|arg| balls(arg)).collect();
        let mut results = Buffer::scratch(out.len());
        Tight.map(op, site, &operands.iter().map(|x| &x[..]).collect::<Vec<_>>(), &mut results);
        let mut table = self.table();
        for (i, (out, &ball)) in out.iter_mut().zip(&*results).enumerate() {
            let x = [0, 1, 2].map(|k| {
                args.get(k).map_or_else(Classed::default, |arg| arg[i.min(arg.len() - 1)])
            });
            let tie =
                result_of_tie(op).filter(|_| x[0].class == x[1].class && x[0].ball.rad != 0.0);
            let ball = tie.filter(|_| ball.is_bounded()).map_or(ball, |x| Ball::exact(x.into()));
            *out = chosen(op, x)
                .unwrap_or_else(|| table.classed(ball, Origin::Map(op, x.map(|x| x.class))));
            out.is_tie = tie.is_some();
        }
    }

    fn matmul(&self, _: Option<BinaryFormat>, [a, b]: [Factor<Classed>; 2], out: &mut [Classed]) {
        let (a, b) = (a.elements(), b.elements());
        let mut results = Buffer::scratch(out.len());
        let [left, right] = [balls(a.data), balls(b.data)];
        Tight.matmul(None, [a.over(&left), b.over(&right)].map(Factor::Elements), &mut results);
        let mut table = self.table();
        let (rows, cols) = (table.rows(a), table.rows(b.transposed()));
        for (i, (out, &ball)) in out.iter_mut().zip(&*results).enumerate() {
            *out = table.classed(ball, Origin::Product(rows[i / b.cols], cols[i % b.cols]));
        }
    }
}
