//! Turns computed values and enclosures into error bounds.

mod bounded;
mod cause;

use std::fmt;
use std::sync::Arc;

pub use bounded::{Bounded, Status};
pub use cause::{Cause, Fault};

use crate::ball::{Ball, Grid, Known, smaller};
use crate::data::{Approx, Data, Shared};
use crate::error::{Error, Result};
use crate::exec::{Machine, Masked, Run, Running, Tight, Values, midpoints, with_machine};
use crate::float::IEEE32Exec;
use crate::graph::{NodeId, Place};
use crate::kernel::default_float_mode;
use crate::scalar::Engine;

/// How errors are bounded. Both ways give |computed − exact| ≤ bound for every element.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Bound {
    /// Encloses the exact value and measures how far the computed one is from it. This gives a
    /// lower bound too, usually within 1%.
    #[default]
    Tight,
    /// Carries the worst error that each operation could have made along with the computed
    /// values. It says that a computation is safe, not that it was lucky, and grows with depth.
    Running,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tight => "tight",
            Self::Running => "running",
        })
    }
}

/// Derivatives that were taken at, or possibly at, a point where the function has none.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Kink {
    /// The ReLU or maximum.
    pub place: Place,
    /// Elements that are exactly at the kink, where the derivative is PyTorch's convention.
    pub hit: usize,
    /// Elements whose side is not known. The bounds cover both sides.
    pub undecided: usize,
}

/// One bounded evaluation.
pub(crate) struct Outcome {
    pub results: Vec<Enclosed>,
    /// A lower bound on each watched node's smallest exact element.
    pub margins: Vec<f64>,
    pub kinks: Vec<Kink>,
}

/// A result, in the forms that a report and a following step need.
pub(crate) struct Enclosed {
    pub computed: Approx,
    pub exact: Shared<Ball>,
    pub bounded: Bounded,
}

/// What the scalar of `engine` computes for each of `wanted`.
pub(crate) fn compute(run: &Run, engine: Engine, wanted: &[NodeId]) -> Result<Vec<Approx>> {
    let data: Vec<Data> = with_machine!(engine, S => {
        run.evaluate(&Values::<S>::default(), wanted)?.into_iter().map(S::into_data).collect()
    });
    Ok(wanted.iter().zip(data).map(|(&id, data)| shaped(run, id, data)).collect())
}

fn shaped(run: &Run, id: NodeId, data: Data) -> Approx {
    Approx::exact(run.graph[id].dims.clone(), data)
}

/// Balls centred on the computed values. `Real` rounds nothing, so its balls are the tight ones.
fn running(run: &Run, engine: Engine, wanted: &[NodeId]) -> Result<Vec<Shared<Ball>>> {
    match engine {
        Engine::Real => run.evaluate(&Tight, wanted),
        Engine::FP32 => run.evaluate(&Running::<Masked>::default(), wanted),
        Engine::IEEE32Exec => run.evaluate(&Running::<IEEE32Exec>::default(), wanted),
        Engine::F32 | Engine::Emulated(_) => run.evaluate(&Running::<f32>::default(), wanted),
        Engine::F64 => run.evaluate(&Running::<f64>::default(), wanted),
    }
}

/// Computes and bounds `wanted`, and finds the margins of `watched`.
pub(crate) fn bound(
    run: &Run,
    (engine, method): (Engine, Bound),
    wanted: &[NodeId],
    watched: &[NodeId],
) -> Result<Outcome> {
    if rayon::current_num_threads() > 1
        && rayon::broadcast(|_| default_float_mode()).contains(&false)
    {
        return Err(Error::FloatMode);
    }
    let kinks = &run.graph.kinks;
    let all: Vec<NodeId> =
        wanted.iter().chain(watched).copied().chain(kinks.iter().map(|kink| kink.0)).collect();
    let is_running = method == Bound::Running && engine != Engine::Real;
    let (mut balls, computed) = if is_running {
        let balls = running(run, engine, &all)?;
        let computed = wanted.iter().zip(&balls).map(|(&id, balls)| {
            shaped(run, id, with_machine!(engine, S => S::into_data(Arc::new(midpoints(balls)))))
        });
        (balls.clone(), computed.collect())
    } else {
        (run.evaluate(&Tight, &all)?, compute(run, engine, wanted)?)
    };
    let at_kinks = balls.split_off(wanted.len() + watched.len());
    let at_watched = balls.split_off(wanted.len());

    let grid = with_machine!(engine, S => S::GRID);
    let mut results: Vec<Enclosed> = std::iter::zip(computed, balls)
        .zip(wanted)
        .map(|((computed, exact), &id)| Enclosed {
            bounded: Bounded::measure(
                &computed,
                &exact,
                run.graph[id].format.map_or(grid, Grid::of),
            ),
            computed,
            exact,
        })
        .collect();

    // An overflow or a NaN shows in the computed values; an undefined exact value, in the balls.
    let in_computed = |result: &Enclosed, index| is_running || !result.bounded.is_finite_at(index);
    for look_at_computed in [true, false] {
        let mut failed: Vec<(NodeId, usize, &mut Enclosed)> = std::iter::zip(wanted, &mut results)
            .filter_map(|(&id, result)| Some((id, result.bounded.first_unbounded()?, result)))
            .filter(|(_, index, result)| in_computed(result, *index) == look_at_computed)
            .collect();
        if failed.is_empty() {
            continue;
        }
        let search = cause::Search::new(run, failed.iter().map(|failure| failure.0), |nodes| {
            if look_at_computed { running(run, engine, nodes) } else { run.evaluate(&Tight, nodes) }
        })?;
        for (id, index, result) in &mut failed {
            result.bounded.cause = Some(Arc::new(search.cause_of(*id, *index)));
        }
    }

    Ok(Outcome {
        results,
        margins: std::iter::zip(watched, at_watched)
            .map(|(&id, b)| least(&b, run.known(id)))
            .collect(),
        kinks: std::iter::zip(kinks, at_kinks)
            .filter_map(|((_, at), b)| count_kinks(at, &b))
            .collect(),
    })
}

fn least(balls: &[Ball], known: Known) -> f64 {
    let low = |ball: Ball| if ball.is_bounded() { ball.low(known) } else { f64::NEG_INFINITY };
    // Separate lanes, since one running minimum would not vectorise.
    let mut lanes = [f64::INFINITY; 16];
    crate::kernel::vectorized(
        #[inline(always)]
        || {
            for chunk in balls.chunks(lanes.len()) {
                lanes.iter_mut().zip(chunk).for_each(|(lane, &x)| *lane = smaller(*lane, low(x)));
            }
        },
    );
    lanes.into_iter().fold(f64::INFINITY, smaller)
}

fn count_kinks(place: &Place, distances: &[Ball]) -> Option<Kink> {
    let near = distances.iter().filter(|ball| ball.is_bounded() && ball.mid.abs() <= ball.rad);
    let (hit, undecided) = near.fold((0, 0), |(hit, undecided), ball| {
        if ball.rad == 0.0 { (hit + 1, undecided) } else { (hit, undecided + 1) }
    });
    (hit + undecided > 0).then(|| Kink { place: place.clone(), hit, undecided })
}
