//! Evaluates the nodes that need their operands whole.

use super::domain::AnyFactor;
use super::plan::Access;
use super::product::{Product, Rows};
use super::reduce::{Room, Tree};
use super::{AnyDomain, Run};
use crate::graph::primitive::layout::Strided;
use crate::graph::primitive::window::Lines;
use crate::graph::primitive::{Repeats, Structure};
use crate::graph::{Elementwise, Node, NodeId, Op, Reduction};
use crate::kernel::{Matrix, Slice, SliceMut, share_out, worth_splitting};
use crate::numbers::data::Data;
use crate::support::error::Result;
use crate::support::order::stable_order;

/// A node's operands, less any integers and any that are read where they are stored. Then what its
/// plan reads for each; without a plan, they are all given as the graph has them.
type Operands<'a> = (&'a [Slice<'a>], &'a [(NodeId, Access)]);

/// Whole blocks of a node or of its transposition, which begin at this element.
#[derive(Clone, Copy, Default)]
pub(super) struct Portion {
    pub start: usize,
    pub transposed: bool,
}

/// Refuses the integers that `id` reads, if one is out of range.
pub(super) fn check_indices(run: &Run, id: NodeId) -> Result<()> {
    let Node { op, args, dims, .. } = &run.graph[id];
    match op {
        Op::Gather => run.indices(args[1], run.graph[args[0]].dims[1], None).map(drop),
        Op::Scatter => run.indices(args[1], dims[1], None).map(drop),
        Op::OneHot(ignored) => run.indices(args[0], dims[dims.len() - 1], *ignored).map(drop),
        _ => Ok(()),
    }
}

/// Fills `out` with the elements of `id`, or a `portion` of them. Its indices have been checked.
pub(super) fn fill(
    domain: &dyn AnyDomain,
    run: &Run,
    id: NodeId,
    (args, reads): Operands,
    portion: Option<Portion>,
    mut out: SliceMut,
) {
    let (node, portion) = (&run.graph[id], portion.unwrap_or_default());
    let traits = domain.traits();
    let dims = |arg: usize| &run.graph[node.args[arg]].dims;
    let truth = |truth: bool| domain.constant(None, Some(&i64::from(truth).into()));
    let tree = |op| Tree { domain, op, site: run.site(node, &[], traits.encloses) };
    let copying = out.len() * traits.element_size / 8;
    match &node.op {
        Op::MatMul(transpose) => {
            multiply(domain, run, (node, *transpose), (args, reads), portion, out);
        }
        Op::Reduce(reduction, axes) => {
            let tree = tree(match reduction {
                Reduction::Sum => Elementwise::Add,
                Reduction::Peak => Elementwise::Max,
            });
            let Repeats { length, inner } = Repeats::along(axes, dims(0));
            let block = Tree::outputs_at_once(inner);
            for_blocks(out, block, args[0].len() * traits.cost / 2, &|[room, _], index, out| {
                tree.fold(args[0].chunk(index, block * length), length, inner, room, out);
            });
        }
        Op::Window(window) => {
            let lines = Lines::new(*window, dims(0));
            for_blocks(out, lines.tap_size(), copying, &|_, block, out| {
                let whole = args[0].skip(block / window.taps * lines.whole_size());
                lines.window(whole, block % window.taps, args[1], out);
            });
        }
        Op::Fold(window) => {
            let (lines, tree) = (Lines::new(*window, &node.dims), tree(Elementwise::Add));
            let (taps, zero) = (window.taps, domain.constant(None, None));
            for_blocks(out, lines.whole_size(), copying * taps, &|[terms, room], block, out| {
                let spread = |tap, out: SliceMut| {
                    let seen = args[0].skip((block * taps + tap) * lines.tap_size());
                    lines.spread(seen, tap, zero.all(), out);
                };
                if taps == 1 {
                    return spread(0, out);
                }
                let (len, mut terms) = (out.len(), terms.of(domain, taps * out.len()));
                (0..taps).for_each(|tap| spread(tap, terms.part(tap * len..(tap + 1) * len)));
                tree.fold(terms.view(), taps, len, room, out);
            });
        }
        Op::Concat(_) | Op::Gather => {
            let Structure::Copy(map) = run.structure(node) else { unreachable!("both copy") };
            if args.is_empty() {
                let (table, inner) = (run.graph.holder(node.args[0]), dims(0)[2]);
                let (format, source) = (run.graph[table].rounds_to(), run.source(table));
                for row in 0..out.len() / inner {
                    domain.load(format, source, map.stretch(row * inner).start, out.take(inner));
                }
            } else {
                map.copy(args, out);
            }
        }
        Op::Scatter => {
            let (indices, first) = (run.integers(node.args[1]).1, portion.start / node.dims[2]);
            scatter(&tree(Elementwise::Add), (args[0], indices), &node.dims, first, out);
        }
        Op::OneHot(ignored) => {
            let (classes, yes) = (node.dims[node.dims.len() - 1], truth(true));
            out.fill(truth(false).all());
            for (row, &index) in run.integers(node.args[0]).1.iter().enumerate() {
                if Some(index) != *ignored {
                    out.write(row * classes + index as usize, yes.all());
                }
            }
        }
        Op::Equals(value) => {
            let truths = [truth(false), truth(true)];
            for (i, index) in run.integers(node.args[0]).1.iter().enumerate() {
                out.write(i, truths[usize::from(index == value)].all());
            }
        }
        Op::Permute(_) | Op::Broadcast => {
            Strided::of(node, run.graph).expect("it is a view").copy(args[0], portion.start, out);
        }
        Op::StandIn(kernel) => domain.stand_in(&**kernel, args, out),
        _ => unreachable!("the other operations are fused or hold no elements"),
    }
}

/// The matrix products of `node`, one for each index of its leading axes.
fn multiply(
    domain: &dyn AnyDomain,
    run: &Run,
    (node, transpose): (&Node, [bool; 2]),
    (args, reads): Operands,
    portion: Portion,
    out: SliceMut,
) {
    let matrix: usize = last_two(&node.dims).iter().product();
    let first = portion.start / matrix;
    let shape = |arg: usize| last_two(&run.graph[node.args[arg]].dims);
    let shapes = [shape(0), shape(1)];
    let stored = [0, 1].map(|arg| match reads.get(arg) {
        Some(&(id, Access::Stored)) => run.factor_in_place(domain, id),
        _ => None,
    });
    let skipped_views = [0, 1].map(|arg| {
        let holder = run.graph.holder(node.args[arg]);
        reads.get(arg).filter(|read| read.0 != holder)?;
        Strided::of(&run.graph[holder], run.graph)
    });
    let factor = |arg: usize, index: usize| {
        let ([rows, cols], view) = (shapes[arg], skipped_views[arg].as_ref());
        let by_columns = view.and_then(|view| view.lies_by_columns([rows, cols])) == Some(true);
        let (row_stride, col_stride) = if by_columns { (1, rows) } else { (cols, 1) };
        let layout = Matrix { data: &[], rows, cols, row_stride, col_stride };
        let layout = if transpose[arg] { layout.transposed() } else { layout };
        let is_part = matches!(reads.get(arg), Some((_, Access::Deferred)));
        let start = (index + if is_part { 0 } else { first }) * rows * cols;
        let start = view.map_or(start, |view| view.source(start));
        let own = start..start + rows * cols;
        match stored[arg] {
            Some(Data::F32(all)) => AnyFactor::F32(layout.over(&all[own])),
            Some(Data::F64(all)) => AnyFactor::F64(layout.over(&all[own])),
            _ => AnyFactor::Elements(layout, args[arg.min(args.len() - 1)].part(own)),
        }
    };
    let is_finite = reads.get(1).is_some_and(|read| run.is_stored_finite(read.0));
    let right_is_finite = is_finite && !portion.transposed;
    let product = Product { domain, format: node.rounds_to(), right_is_finite };
    if out.len() < matrix || portion.transposed {
        let [a, b] = [factor(0, 0), factor(1, 0)];
        let factors = if portion.transposed { [b.transposed(), a.transposed()] } else { [a, b] };
        let cols = last_two(&node.dims)[usize::from(!portion.transposed)];
        let rows = portion.start / cols..(portion.start + out.len()) / cols;
        // They are copied out of the left factor, which a domain may convert whole.
        let left = Rows::of(domain, factors[0], &[rows]);
        return product.fill([left.factor(), factors[1]], out);
    }
    let work = out.len() * shapes[0][usize::from(!transpose[0])] * domain.traits().cost / 32;
    for_blocks(out, matrix, work, &|_, index, out| {
        product.fill([factor(0, index), factor(1, index)], out);
    });
}

fn last_two(dims: &[usize]) -> [usize; 2] {
    [dims[dims.len() - 2], dims[dims.len() - 1]]
}

/// Fills the block with this index. It may keep what it likes in the two rooms.
type Fill<'a> = &'a (dyn Fn(&mut [Room; 2], usize, SliceMut) + Sync);

/// Calls `fill` for each block of `out`, on several threads if `work` is worth it.
pub(super) fn for_blocks(mut out: SliceMut, block: usize, work: usize, fill: Fill) {
    let blocks = out.len().div_ceil(block);
    let share = blocks.div_ceil(worth_splitting(work));
    let parts = (0..blocks.div_ceil(share)).map(|part| (part * share, out.take(share * block)));
    share_out(parts.collect(), |(first, mut out)| {
        let mut rooms = Default::default();
        for index in first..blocks.min(first + share) {
            fill(&mut rooms, index, out.take(block));
        }
    });
}

/// Each row of `out` is the sum, in the usual tree, of the `rows` that have its index. If `out` is
/// less than one table, it begins at the row `first`.
fn scatter(
    tree: &Tree,
    (rows, indices): (Slice, &[i64]),
    dims: &[usize],
    first: usize,
    mut out: SliceMut,
) {
    let (inner, length) = (dims[2], dims[1].min(out.len() / dims[2]));
    let target = |row: usize| (indices[row] as usize).wrapping_sub(first);
    let mut order = stable_order(indices.len(), &|row| indices[row]);
    order.retain(|&row| target(row) < length);
    out.fill(tree.domain.constant(None, None).all());
    let (mut room, mut sorted) = (Room::default(), tree.domain.scratch(order.len() * inner));
    let mut terms = sorted.all_mut();
    for outer in 0..out.len() / (length * inner) {
        for same in order.chunk_by(|&a, &b| indices[a] == indices[b]) {
            for (i, row) in same.iter().enumerate() {
                terms.write(i * inner, rows.chunk(outer * indices.len() + row, inner));
            }
            let start = (outer * length + target(same[0])) * inner;
            let terms = terms.view().part(0..same.len() * inner);
            tree.fold(terms, same.len(), inner, &mut room, out.part(start..start + inner));
        }
    }
}
