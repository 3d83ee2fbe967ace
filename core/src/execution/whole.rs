//! Evaluates the nodes that need their operands whole.
//!
//! This is compiled for each domain, and so would be every iterator adapter that took a closure.
//! Hence the plain loops.

use super::reduce::Tree;
use super::{Domain, Run};
use crate::graph::primitive::window::Lines;
use crate::graph::primitive::{Repeats, Structure};
use crate::graph::{Elementwise, Node, Op, Reduction};
use crate::kernel::{Matrix, share_out, worth_splitting};
use crate::numbers::data::{Buffer, Data};
use crate::numbers::precise::Factor;
use crate::support::error::Result;

/// Fills `out` with the elements of `node`. `args` are its operands, less any integers and any
/// that are read where they are stored.
pub(super) fn evaluate<D: Domain>(
    domain: &D,
    run: &Run,
    node: &Node,
    args: &[&[D::Element]],
    out: &mut [D::Element],
) -> Result<()> {
    let dims = |arg: usize| &run.graph[node.args[arg]].dims;
    let truth = |truth: bool| domain.constant(None, &i64::from(truth).into());
    let tree = |op| Tree { domain, op, site: run.site(node, &[], D::ENCLOSES) };
    let copying = size_of_val(out) / 8;
    match &node.op {
        Op::MatMul(transpose) => multiply(domain, run, node, *transpose, args, out),
        Op::Reduce(reduction, axes) => {
            let tree = tree(match reduction {
                Reduction::Sum => Elementwise::Add,
                Reduction::Peak => Elementwise::Max,
            });
            let Repeats { length, inner } = Repeats::along(axes, dims(0));
            let block = Tree::<D>::outputs_at_once(inner);
            for_blocks(out, block, args[0].len() * D::COST / 2, &|[scratch, _], index, out| {
                let input = &args[0][index * block * length..][..out.len() * length];
                tree.fold(input, length, inner, scratch, out);
            });
        }
        Op::Window(window) => {
            let lines = Lines::new(*window, dims(0));
            for_blocks(out, lines.tap_size(), copying, &|_, block, out| {
                let whole = &args[0][block / window.taps * lines.whole_size()..];
                lines.window(whole, block % window.taps, &args[1][0], out);
            });
        }
        Op::Fold(window) => {
            let (lines, tree) = (Lines::new(*window, &node.dims), tree(Elementwise::Add));
            for_blocks(
                out,
                lines.whole_size(),
                copying * window.taps,
                &|[taps, scratch], block, out| {
                    let seen = |tap| &args[0][(block * window.taps + tap) * lines.tap_size()..];
                    if window.taps == 1 {
                        return lines.spread(seen(0), 0, out);
                    }
                    taps.resize(window.taps * out.len(), Default::default());
                    for (tap, own) in taps.chunks_mut(out.len()).enumerate() {
                        lines.spread(seen(tap), tap, own);
                    }
                    tree.fold(taps, window.taps, out.len(), scratch, out);
                },
            );
        }
        Op::Concat(_) | Op::Gather => {
            if matches!(node.op, Op::Gather) {
                run.indices(node.args[1], dims(0)[1], None)?;
            }
            let Structure::Copy(map) = run.structure(node) else { unreachable!("both copy") };
            if args.is_empty() {
                let table = run.graph.holder(node.args[0]);
                for (i, row) in out.chunks_mut(dims(0)[2]).enumerate() {
                    let start = map.stretch(i * row.len()).start;
                    domain.load(run.graph[table].rounds_to(), run.source(table), start, row);
                }
            } else {
                map.copy(args, out);
            }
        }
        Op::Scatter => {
            let tree = tree(Elementwise::Add);
            scatter(
                &tree,
                args[0],
                run.indices(node.args[1], node.dims[1], None)?,
                &node.dims,
                out,
            );
        }
        Op::OneHot(ignored) => {
            let (classes, yes) = (node.dims[node.dims.len() - 1], truth(true));
            out.fill(truth(false));
            for (row, &index) in run.indices(node.args[0], classes, *ignored)?.iter().enumerate() {
                if Some(index) != *ignored {
                    out[row * classes + index as usize] = yes.clone();
                }
            }
        }
        Op::Equals(value) => {
            let truths = [truth(false), truth(true)];
            for (i, index) in run.integers(node.args[0]).1.iter().enumerate() {
                out[i] = truths[usize::from(index == value)].clone();
            }
        }
        Op::StandIn(kernel) => domain.stand_in(&**kernel, args, out),
        _ => unreachable!("the other operations are fused or hold no elements"),
    }
    Ok(())
}

/// The matrix products of `node`, one for each index of its leading axes.
fn multiply<D: Domain>(
    domain: &D,
    run: &Run,
    node: &Node,
    transpose: [bool; 2],
    args: &[&[D::Element]],
    out: &mut [D::Element],
) {
    let shape = |arg: usize| last_two(&run.graph[node.args[arg]].dims);
    let shapes = [shape(0), shape(1)];
    let in_place = |arg: usize| run.factor_in_place::<D>(run.graph.holder(node.args[arg]));
    let stored = if args.len() < 2 { [in_place(0), in_place(1)] } else { [None; 2] };
    let factor = |arg: usize, index: usize| {
        let (shape, transpose) = (shapes[arg], transpose[arg]);
        match stored[arg] {
            Some(Data::F32(all)) => Factor::F32(matrix(all, index, shape, transpose)),
            Some(Data::F64(all)) => Factor::F64(matrix(all, index, shape, transpose)),
            _ => Factor::Elements(matrix(args[arg.min(args.len() - 1)], index, shape, transpose)),
        }
    };
    let work = out.len() * shapes[0][usize::from(!transpose[0])] * D::COST / 32;
    let product = |_: &mut _, index, out: &mut _| match (factor(0, index), factor(1, index)) {
        (Factor::Elements(a), Factor::Elements(b)) => domain.matmul(node.rounds_to(), a, b, out),
        (a, b) => {
            let product = D::STORED_PRODUCT.expect("only then is a factor in place");
            product(domain, node.rounds_to(), a, b, out);
        }
    };
    for_blocks(out, last_two(&node.dims).iter().product(), work, &product);
}

fn last_two(dims: &[usize]) -> [usize; 2] {
    [dims[dims.len() - 2], dims[dims.len() - 1]]
}

/// Matrix number `index` of those in `all`.
fn matrix<T>(all: &[T], index: usize, [rows, cols]: [usize; 2], transpose: bool) -> Matrix<'_, T> {
    let matrix = Matrix::row_major(&all[index * rows * cols..][..rows * cols], rows, cols);
    if transpose { matrix.transposed() } else { matrix }
}

/// Fills the block with this index. It may keep what it likes in the two vectors.
type Fill<'a, T> = &'a (dyn Fn(&mut [Vec<T>; 2], usize, &mut [T]) + Sync);

/// Calls `fill` for each block of `out`, on several threads if `work` is worth it.
fn for_blocks<T: Send>(out: &mut [T], block: usize, work: usize, fill: Fill<T>) {
    let share = out.len().div_ceil(block).div_ceil(worth_splitting(work));
    share_out(out.chunks_mut(share * block).enumerate().collect(), |(part, out)| {
        let mut scratch = Default::default();
        for (index, out) in out.chunks_mut(block).enumerate() {
            fill(&mut scratch, part * share + index, out);
        }
    });
}

/// Each row of `out` is the sum, in the usual tree, of the `rows` that have its index.
fn scatter<D: Domain>(
    tree: &Tree<D>,
    rows: &[D::Element],
    indices: &[i64],
    dims: &[usize],
    out: &mut [D::Element],
) {
    let inner = dims[2];
    let order = rows_by_index(indices);
    out.fill(D::Element::default());
    let (mut scratch, mut sorted) = (Vec::new(), Buffer::scratch(indices.len() * inner));
    for (outer, out) in out.chunks_mut(dims[1] * inner).enumerate() {
        let rows = &rows[outer * sorted.len()..];
        for same in with_one_index(&order, indices) {
            let terms = &mut sorted[..same.len() * inner];
            for (i, term) in terms.chunks_mut(inner).enumerate() {
                term.clone_from_slice(&rows[same[i] * inner..][..inner]);
            }
            let sum = &mut out[indices[same[0]] as usize * inner..][..inner];
            tree.fold(terms, same.len(), inner, &mut scratch, sum);
        }
    }
}

fn rows_by_index(indices: &[i64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..indices.len()).collect();
    order.sort_by_key(|&row| indices[row]);
    order
}

fn with_one_index<'a>(order: &'a [usize], indices: &[i64]) -> impl Iterator<Item = &'a [usize]> {
    order.chunk_by(|&a, &b| indices[a] == indices[b])
}
