//! The error trace: an IEEE replay against the real execution, node by node.

use std::fmt;

use super::analysis::widest;
use super::point::breach;
use super::real::RealExecution;
use super::replay::Replay;
use crate::explanation::report::table;
use crate::numbers::ball::{larger, smaller};
use crate::numbers::figure;
use crate::support::error::{Error, Result};
use crate::support::text::printable;

/// How far a replay was from the real execution at each node. It prints as a table.
#[derive(Clone)]
pub struct ErrorTrace {
    rows: Vec<TraceRow>,
}

/// One node of an [`ErrorTrace`]. Each figure is the largest over its elements.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct TraceRow {
    /// Its number in the certificate.
    pub node: usize,
    /// The stored tensor, or the operation and its layer.
    pub label: String,
    /// The width of its range. Both executions are in the range, so they differ by no more.
    pub budget: f64,
    /// The round-off bound, which holds over the whole box.
    pub round_off: f64,
    /// A bound on the error at this input, from the two executions alone.
    pub error: f64,
}

impl ErrorTrace {
    /// Pairs the two executions of one input under one certificate.
    pub fn new(replay: &Replay, real: &RealExecution) -> Result<Self> {
        let (own, other) = (&replay.point, &real.point);
        if own.checked.certificate() != other.checked.certificate() || own.sha256 != other.sha256 {
            let problem =
                "the replay and the real execution are of different inputs or certificates";
            return Err(Error::Invalid(problem.into()));
        }
        let mut rows = Vec::new();
        for (((row, spans), values), balls) in own.rows().zip(&replay.values).zip(&real.balls) {
            let (budget, mut error) = (widest(spans), 0.0);
            for (index, &x) in values.data.rounded::<f64>().iter().enumerate() {
                let (least, bound) = (balls[index].nearest_to(x), spans[index].error);
                if least > bound {
                    let problem = format!("is off by {least:e}, over its bound of {bound:e}");
                    return Err(breach(row, index, &problem));
                }
                error = larger(smaller(balls[index].farthest_from(x), f64::INFINITY), error);
            }
            let (node, label) = (row.node, row.label.clone());
            rows.push(TraceRow { node, label, budget, round_off: row.error.0, error });
        }
        Ok(Self { rows })
    }

    /// The nodes, in the order of the certificate's rows.
    pub fn rows(&self) -> &[TraceRow] {
        &self.rows
    }
}

impl fmt::Display for ErrorTrace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.rows.iter().map(|row| {
            let label = format!("{}: {}", row.node, printable(&row.label));
            let figures = [row.budget, row.round_off, row.error].map(figure::up);
            [&[label], &figures[..]].concat()
        });
        f.write_str(&table(&["node", "width budget", "round-off bound", "error here"], rows))
    }
}
