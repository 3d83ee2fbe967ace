//! Holds reported bounds against exact results.

use std::cmp::Ordering::{Greater, Less};
use std::collections::BTreeMap;

use ndarray::ArrayD;
use ulpine::{
    Bound, Bounded, Forward, Gradients, Real, Report, Status, Stepped, Tensor, shape::Shape,
};

/// Exact results, under the keys of a [`Report`].
pub type Exact = BTreeMap<String, ArrayD<Real>>;

/// The results of a backward pass, by key.
pub fn gradients_by_key<M, S: Shape>(results: Gradients<M, ArrayD<Real>>) -> Exact
where
    M: Forward<Output = Tensor<S>>,
{
    let grads = results.grad.iter().filter_map(|(key, grad)| {
        Some((format!("grad/{}", key.trim_start_matches("param/")), grad.clone()?))
    });
    let mut all: Exact = grads.collect();
    all.insert("output/prediction".into(), results.output);
    all.extend(results.loss.map(|loss| ("output/loss".into(), loss)));
    all
}

/// The results of a training step, by key.
pub fn step_by_key<M, S: Shape, A: Clone>(
    results: Stepped<M, ArrayD<A>>,
) -> BTreeMap<String, ArrayD<A>>
where
    M: Forward<Output = Tensor<S>>,
{
    let mut all = BTreeMap::from([("output/prediction".into(), results.output)]);
    all.extend(results.loss.map(|loss| ("output/loss".into(), loss)));
    for (group, tree) in [("grad", results.grad), ("updated", results.updated)] {
        all.extend(
            tree.iter().filter_map(|(name, x)| Some((format!("{group}/{name}"), x.clone()?))),
        );
    }
    all.extend(results.state.into_iter().map(|(name, x)| (format!("updated_state/{name}"), x)));
    all
}

/// |computed − exact|, which is 0 for equal infinities.
pub fn distance(computed: f64, exact: &Real) -> Real {
    let computed = Real::from_f64(computed);
    if computed == *exact && !exact.is_undefined() {
        Real::default()
    } else {
        (computed - exact).abs()
    }
}

/// Checks bounds, and counts how many of them said something.
#[derive(Default, Debug)]
pub struct Audit {
    elements: usize,
    /// Elements with a finite bound that the exact error is known not to exceed.
    confirmed: usize,
    /// Those of them whose error is above half of the bound.
    sharp: usize,
}

impl Audit {
    /// Panics, naming `case`, unless every result of `report` keeps its promises about `exact`.
    #[track_caller]
    pub fn report(&mut self, report: &Report, exact: &Exact, case: &str) {
        // A target's gradient is in the report, but has no field among the exact results.
        let tensors = || report.tensors().filter(|(key, _)| !key.starts_with("grad/input/target"));
        assert_eq!(tensors().count(), exact.len(), "{case}: {:?}\n{report}", exact.keys());
        for (key, tensor) in tensors() {
            if let Err(problem) = self.tensor(tensor, &exact[key]) {
                panic!("{case}: `{key}`: {problem}\n{report}");
            }
        }
    }

    /// The first promise that `tensor` breaks.
    pub fn tensor(&mut self, tensor: &Bounded, exact: &ArrayD<Real>) -> Result<(), String> {
        let (values, bounds) = (tensor.values(), tensor.bounds());
        assert_eq!([values.shape(), bounds.shape()], [exact.shape(); 2]);
        let lower = Real::from_f64(tensor.error_lower());
        let mut lower_is_reached = tensor.error_lower() == 0.0;
        self.elements += exact.len();
        for (index, ((&value, &bound), exact)) in values.iter().zip(&bounds).zip(exact).enumerate()
        {
            if bound == f64::INFINITY {
                continue;
            }
            let error = distance(value, exact);
            let order = error.compare(&Real::from_f64(bound));
            if bound.is_nan() || error.is_undefined() || order == Some(Greater) {
                let (exact, error) = (exact.to_f64(), error.to_f64());
                return Err(format!(
                    "element {index} is {value:e} ± {bound:e}, but {error:e} from {exact:e}"
                ));
            }
            self.confirmed += usize::from(order.is_some());
            self.sharp += usize::from(error.to_f64() > bound / 2.0);
            lower_is_reached = lower_is_reached || error.compare(&lower) != Some(Less);
        }
        let is_unbounded = tensor.error() == f64::INFINITY;
        if !lower_is_reached {
            Err(format!("every error is below the lower bound {:e}", tensor.error_lower()))
        } else if tensor.error() != bounds.fold(0.0, |largest, &bound| bound.max(largest)) {
            Err("its error is not its largest bound".into())
        } else if [tensor.status() == Status::Unbounded, tensor.cause().is_some()]
            != [is_unbounded; 2]
        {
            Err("its status, cause and error disagree".into())
        } else {
            Ok(())
        }
    }

    /// Guards against passing with bounds that say nothing: of at least `elements` elements, these
    /// shares must have had a finite bound, and one within twice their error.
    #[track_caller]
    pub fn assert_shares(&self, elements: usize, bounded: f64, sharp: f64) {
        let share = |count: usize| count as f64 / self.elements as f64;
        println!("{self:?}");
        assert!(self.elements >= elements, "too few elements: {self:?}");
        assert!(share(self.confirmed) >= bounded, "too few are bounded: {self:?}");
        assert!(share(self.sharp) >= sharp, "too few are sharp: {self:?}");
    }
}

/// Holds the fast path to the audit mode. Both must be tight, their ranges for the largest error must
/// meet, and no fast bound may lie below the audit's by more than an enclosure's width explains.
#[track_caller]
pub fn assert_confirmed(bound: impl Fn(Bound) -> Report) {
    let (fast, plain) = (bound(Bound::Tight), bound(Bound::Audit));
    assert_eq!(fast.tensors().count(), plain.tensors().count());
    for ((key, ours), (_, second)) in fast.tensors().zip(plain.tensors()) {
        let meet = ours.error() >= second.error_lower() && second.error() >= ours.error_lower();
        let below = (second.bounds() - ours.bounds()).fold(0.0, |most, x| x.max(most));
        let are_tight = [ours.status(), second.status()] == [Status::Tight; 2];
        assert!(are_tight && meet && below <= 0.01 * second.error(), "`{key}`\n{fast}\n{plain}");
    }
}

/// The bound must hold for all of `exact`, and be less than twice some element's error.
#[track_caller]
pub fn assert_sharp(bounded: &Bounded, exact: &[ArrayD<Real>]) {
    let mut best: f64 = 0.0;
    for exact in exact {
        Audit::default().tensor(bounded, exact).unwrap();
        for ((&value, bound), exact) in bounded.values().iter().zip(bounded.bounds()).zip(exact) {
            best = best.max((distance(value, exact) / Real::from_f64(bound)).to_f64());
        }
    }
    assert!(best > 0.55, "the error is at most {best} of the bound: {bounded:?}");
}
