//! What a composite knows beyond the spans of its expansion.

use super::backend::{Backend, Slack};
use super::terms::{Summing, Terms};
use super::{Span, elementwise, normalise, outward, softmax};
use crate::backends::operations::row_of;
use crate::backends::profile::{Function, Order};
use crate::graph::{Composite, Role};
use crate::numbers::ball::{Known, up};

/// The spans of a tensor, and its shape.
pub(super) type Shaped<'a> = (&'a [Span], &'a [usize]);

type RowRule = fn(Backend, &[Span]) -> Option<Vec<Span>>;

impl Backend<'_> {
    /// Changes `y`, the spans of the expansion of `composite`, given what its [`Role`] reads.
    /// `stores` says whether a running sum may be rounded to the storage format at each term.
    pub fn composite(
        self,
        composite: &Composite,
        stores: bool,
        operands: &[Shaped],
        (y, dims): (&mut [Span], &[usize]),
    ) {
        let Known { low, high } = composite.range();
        let of = |arg: usize| operands[arg].0;
        match composite.role {
            // Only the exact value is known to be in the range.
            Role::Plain => y.iter_mut().filter(|y| y.is_bounded()).for_each(|y| {
                let reach =
                    |end: f64| if end.is_finite() { outward::sum(end, y.error)[1] } else { end };
                *y = y.clamped(-reach(-low), reach(high));
            }),
            Role::Confined => y.iter_mut().for_each(|y| *y = y.clamped(low, high)),
            Role::Seamless => {
                for (i, y) in y.iter_mut().enumerate().filter(|(_, y)| y.is_bounded()) {
                    *y = elementwise::seamless(*y, of(0)[i], of(1)[i]);
                }
            }
            Role::Approximated(function) => self.approximate(function, operands.first(), (y, dims)),
            Role::Softmax | Role::LogSoftmax => {
                let (function, rule): (_, RowRule) = match composite.role {
                    Role::Softmax => (Function::Softmax, softmax::softmax),
                    _ => (Function::LogSoftmax, softmax::log_softmax),
                };
                for row in rows(dims, operands[1].1) {
                    let x = pick(of(0), &row);
                    let own = rule(self, &x);
                    for (k, &i) in row.iter().enumerate() {
                        y[i] = self.either(function, y[i], own.as_ref().map(|own| own[k]));
                    }
                    if function == Function::LogSoftmax {
                        let stored = self.by_stored_total(&x);
                        row.iter().for_each(|&i| y[i] = stored(y[i]));
                    }
                }
                self.approximate(function, None, (y, dims));
            }
            Role::CrossEntropy => {
                for (y, row) in y.iter_mut().zip(rows(operands[0].1, dims)) {
                    // A row with no label is never used.
                    let Some(label) = row.iter().position(|&i| of(1)[i].low > 0.5) else {
                        continue;
                    };
                    let x = pick(of(0), &row);
                    let own = softmax::log_softmax(self, &x).map(|own| -own[label]);
                    *y = self.by_stored_total(&x)(self.either(Function::LogSoftmax, *y, own));
                }
                self.approximate(Function::LogSoftmax, None, (y, dims));
            }
            Role::RunningSum { .. }
            | Role::OwnFormula
            | Role::OtherFormula
            | Role::Product
            | Role::Interpolation
                if self.profile.order == Order::Ulpine => {}
            Role::RunningSum { reverse } => {
                let (length, summing) =
                    (dims[dims.len() - 1], self.storing(Summing::plain(self.own), stores));
                for (y, x) in y.chunks_mut(length).zip(of(0).chunks(length)) {
                    let mut terms = Terms::default();
                    for i in (0..length).map(|i| if reverse { length - 1 - i } else { i }) {
                        terms = terms.plus(Terms::single(x[i]), stores);
                        y[i] = terms.finish(summing, f64::INFINITY);
                    }
                }
            }
            Role::OwnFormula => y.fill(Span::UNBOUNDED),
            // With no error, so that a selection by it joins its sides.
            Role::OtherFormula => y.fill(Span::new(0.0, 1.0, 0.0)),
            Role::Product => {
                let stored = Backend::computing_in(self.profile, self.profile.storage);
                let steps = if self.profile.stores_steps() { stored } else { self };
                for (y, row) in y.iter_mut().zip(rows(operands[0].1, dims)) {
                    *y = steps.product_in_any_order(&pick(of(0), &row));
                }
            }
            // A backend may interpolate along three axes at once, as one sum over eight corners. A
            // corner then meets three multiplications and seven additions, and eight products may
            // underflow. That is charged on each axis, and the later axes' weights add up to 1.
            Role::Interpolation => {
                let gamma = self.roundings(10);
                let underflows = up::mul(8.0 * self.own.underflow(), up::add(1.0, gamma));
                for (i, y) in y.iter_mut().enumerate() {
                    let mass = operands.iter().map(|term| term.0[i].size()).fold(0.0, up::add);
                    let absolute = up::add(up::mul(gamma, mass), underflows);
                    *y = self.moved(*y, Slack { relative: 0.0, absolute });
                }
            }
            Role::Projection if self.profile.stores_steps() => {
                for (i, row) in rows(operands[1].1, dims).iter().enumerate() {
                    y[i] = self.uncentred(y[i], of(0)[i], &pick(of(1), row));
                }
            }
            Role::Projection | Role::SumOfPowers | Role::RunningScale | Role::Mask => {}
            Role::Mean | Role::Variance => {
                for (y, row) in y.iter_mut().zip(rows(operands[0].1, dims)) {
                    let x = pick(of(0), &row);
                    *y = match composite.role {
                        Role::Mean => normalise::mean(self, &x, *y),
                        _ => normalise::variance(self, &x, *y),
                    };
                }
            }
            Role::Normalised => {
                for (index, row) in rows(dims, operands[1].1).iter().enumerate() {
                    let (mut own, mean) = (pick(y, row), operands.get(3).map(|mean| mean.0[index]));
                    normalise::narrow(
                        self,
                        &pick(of(0), row),
                        [of(1)[index], of(2)[0]],
                        mean,
                        &mut own,
                    );
                    row.iter().zip(own).for_each(|(&i, own)| y[i] = own);
                }
                self.approximate(Function::Normalisation, None, (y, dims));
            }
        }
    }

    /// Widens the normalised `y` to what stored statistics give. `operands` are those of its role.
    pub fn renormalise(self, operands: &[Shaped], y: (&mut [Span], &[usize])) {
        with_statistics(operands, y, |y, mean, d| self.by_stored_statistics(y, mean, d));
    }

    /// Widens the result `y` of a composite with this `role` to what a variance about the stored mean gives.
    pub fn recentre(self, role: Role, operands: &[Shaped], (y, dims): (&mut [Span], &[usize])) {
        match role {
            Role::Variance => {
                let (x, whole) = operands[0];
                for (y, row) in y.iter_mut().zip(rows(whole, dims)) {
                    *y = self.about_stored_mean(*y, &pick(x, &row));
                }
            }
            Role::Normalised => with_statistics(operands, (y, dims), |y, mean, d| {
                self.by_variance_about_stored_mean(y, mean, d)
            }),
            _ => {}
        }
    }

    /// Any tree has n − 1 multiplications, so γ is that of so many roundings. No partial product
    /// is larger than R, which is 1 + γ times the product of the sizes above 1. Each of them may
    /// lose η to underflow, which the factors after it multiply by R at most.
    fn product_in_any_order(self, factors: &[Span]) -> Span {
        let steps = factors.len() - 1;
        let gamma = self.roundings(steps);
        let reach = factors.iter().map(|x| x.size().max(1.0)).fold(up::add(1.0, gamma), up::mul);
        if self.own.overflows(reach) {
            return Span::UNBOUNDED;
        }
        let underflows = up::mul(up::mul(steps as f64, self.own.underflow()), reach);
        factors[1..].iter().fold(factors[0], |product, &x| product * x).rescaled(gamma, underflows)
    }

    /// The rule for a whole row covers every algorithm. The expansion covers only Ulpine's.
    fn either(self, function: Function, written: Span, of_row: Option<Span>) -> Span {
        let is_as_written =
            !self.profile.algorithms.online_softmax && self.stated(function).is_none();
        match of_row {
            _ if !written.is_bounded() => Span::UNBOUNDED,
            Some(own) if is_as_written => own.meet(written),
            None if is_as_written => written,
            own => own.unwrap_or(Span::UNBOUNDED),
        }
    }

    /// Adds the stated accuracy of `function`, whose absolute term is relative to `scale` if there
    /// is one. The spans hold the exact function of the computed operands, as they do any execution
    /// that leaves roundings out.
    fn approximate(
        self,
        function: Function,
        scale: Option<&Shaped>,
        (y, dims): (&mut [Span], &[usize]),
    ) {
        let Some(slack) = self.stated(function) else { return };
        let Some(&(scales, reduced)) = scale else {
            return y.iter_mut().for_each(|y| *y = self.moved(*y, slack));
        };
        for (row, scale) in rows(dims, reduced).iter().zip(scales) {
            let slack = Slack { absolute: up::mul(slack.absolute, scale.size()), ..slack };
            row.iter().for_each(|&i| y[i] = self.moved(y[i], slack));
        }
    }
}

/// Puts each centred and normalised `y` through `rule`, with its row's mean and deviation. `operands`
/// are those of its role.
fn with_statistics(
    operands: &[Shaped],
    (y, dims): (&mut [Span], &[usize]),
    rule: impl Fn(Span, Span, Span) -> Span,
) {
    let ((deviations, reduced), (means, _)) = (operands[1], operands[3]);
    for (at, row) in rows(dims, reduced).into_iter().enumerate() {
        row.into_iter().for_each(|i| y[i] = rule(y[i], means[at], deviations[at]));
    }
}

/// For each element of a tensor of shape `reduced`, those of shape `dims` that it broadcasts to.
pub(super) fn rows(dims: &[usize], reduced: &[usize]) -> Vec<Vec<usize>> {
    let mut rows = vec![Vec::new(); reduced.iter().product()];
    (0..dims.iter().product()).for_each(|index| rows[row_of(index, dims, reduced)].push(index));
    rows
}

fn pick(spans: &[Span], row: &[usize]) -> Vec<Span> {
    row.iter().map(|&i| spans[i]).collect()
}
