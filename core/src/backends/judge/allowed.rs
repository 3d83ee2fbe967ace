//! What a profile allows: the guarantee behind `impossible`.

use super::question::{Question, is_comparison, narrow_formats, stored_in};
use crate::backends::profile::{Format, Profile, Underflow};
use crate::backends::range::{Boxes, Span, analyse};
use crate::graph::{Elementwise, Op, Pass};
use crate::numbers::ball::{Ball, Grid, TINY, up};
use crate::numbers::data::{Approx, Buffer, Shared};
use crate::numbers::float::BinaryFormat;
use crate::support::error::Result;
use crate::support::key::Role;

/// For each element of each result, a span that holds every value that `profile` allows, with any
/// subgradient at a tie.
pub(super) fn spans(question: &Question, profile: &Profile) -> Result<Vec<Shared<Span>>> {
    let mut open = with_open_ties(question)?;
    allow_for_last_rounding(&mut open, profile);
    let analysis = analyse(&open.run()?, &Boxes::new(), profile, &open.results, &mut |_, _| {})?;
    Ok(analysis.results)
}

/// Adds a 0 of uncertain sign to one side of each comparison in the backward pass.
///
/// No tie is decided then, so a selection takes the hull of its sides. The hull holds their convex
/// combinations too, and those are the subgradients.
fn with_open_ties(question: &Question) -> Result<Question> {
    let zero = Approx::from_f32(vec![], || 0.0).with_error(TINY)?;
    Ok(question.rewritten(|open, _, mut node| {
        if is_comparison(&node) && node.place.pass == Pass::Backward {
            let zero = open.store(&node, Role::Other.key("tie"), zero.clone());
            let zeros = open.push_like(&node, Op::Broadcast, &[zero]);
            let op = Op::Map(Elementwise::Add);
            node.args[1] = open.push_like(&node, op, &[node.args[1], zeros]);
        }
        open.push(node)
    }))
}

/// A backend may round a tensor to save it, and go on with the unrounded one. A span does not say
/// which of two values within its error is the exact one, so a declared error covers that.
fn allow_for_last_rounding(question: &mut Question, profile: &Profile) {
    let narrow = narrow_formats(&question.graph);
    for node in &question.graph.nodes {
        let Op::Source(key, _) = &node.op else { continue };
        let Some(given) = question.sources.stored.get_mut(key).filter(|_| key.given().is_some())
        else {
            continue;
        };
        let values = given.data.rounded::<f64>();
        let holds = |format: BinaryFormat| values.iter().all(|&x| format.round(x) == x);
        let formats = narrow.iter().copied().filter(|own| own.binary().is_some_and(holds));
        let grid_of = |format: Format| format.binary().map_or(Grid::F64, Grid::of);
        let grids: Vec<Grid> = formats.chain([stored_in(node, profile)]).map(grid_of).collect();
        let lost = |grid: &Grid, x: f64| match profile.underflow {
            // A cut leaves no infinity but a mask's, which is exact.
            _ if !x.is_finite() => 0.0,
            // That is the least normal number, or more.
            Underflow::Flush => grid.half_ulp(x).max(grid.underflow / grid.unit()),
            Underflow::Gradual => grid.half_ulp(x),
        };
        let error = |&x: &f64| grids.iter().map(|grid| lost(grid, x)).fold(0.0, f64::max);
        given.error = Some(Buffer::mapped(&values, error).into());
    }
}

/// Whether `value` is certainly not among those of `span`, whose exact value is in `exact`.
pub(super) fn excludes(span: Span, exact: Ball, value: f64) -> bool {
    // A NaN is in no range. An enclosure that says nothing is at no distance above 0.
    span.is_bounded()
        && (!(span.low..=span.high).contains(&value) || exact.nearest_to(value) > span.error)
}

/// No value of `span` is farther than this from `exact.mid`.
pub(super) fn reach(span: Span, exact: Ball) -> f64 {
    if !span.is_bounded() || exact.mid.is_nan() {
        return f64::INFINITY;
    }
    let to_ends = up::distance(span.low, exact.mid).max(up::distance(span.high, exact.mid));
    to_ends.min(up::add(span.error, exact.rad))
}
