//! A small mixture of experts, which its budgets test, and choices that rounding changes.

use ndarray::{Array, Array2, array};
use ulpine::prelude::*;
use ulpine::{FindingKind, Result, Status};
use ulpine_tests::audit::assert_confirmed;
use ulpine_tests::formula::Formula;

use crate::subject::shaped;

#[derive(Model, Init)]
struct Expert {
    up: LinearNoBias<8, 128>,
    down: LinearNoBias<128, 8>,
}

#[forward]
impl Expert {
    fn forward(&self, x: Tensor![Batch; 8]) -> Tensor![Batch; 8] {
        self.down.forward(self.up.forward(x).silu())
    }
}

#[derive(Model, Init)]
#[budgets(case = one_step, output = 1e-6)]
struct Mixture {
    #[budget(relative_grad = 1e-5, update = 1e-7)]
    router: LinearNoBias<8, 4>,
    #[budget(relative_grad = 1e-5, update = 1e-7)]
    experts: [Expert; 4],
}

#[forward]
impl Mixture {
    fn forward(&self, x: Tensor![Batch; 8]) -> Tensor![Batch; 8] {
        let (best, chosen) = self.router.forward(x).top_k::<2>();
        x + x.through_experts((best.softmax(), chosen), &self.experts, Expert::forward)
    }
}

/// The same function, where every expert runs on every row.
#[derive(Model, Init)]
struct Dense {
    mixture: Mixture,
}

#[forward]
impl Dense {
    fn forward(&self, x: Tensor![Batch; 8]) -> Tensor![Batch; 8] {
        let scores = self.mixture.router.forward(x);
        let (best, chosen) = scores.top_k::<2>();
        let shares = best.softmax().scatter_add(chosen, scores.length::<1>());
        let each = self.mixture.experts.iter().zip(shares.unstack(Along::<1>));
        each.fold(x, |sum, (expert, share)| sum + expert.forward(x) * share.unsqueeze::<1>())
    }
}

fn batch() -> (Array2<f32>, Array2<f32>) {
    let mut rng = Rng::new(0);
    [(); 2].map(|()| Array::from_shape_simple_fn((32, 8), || rng.normal(1.0))).into()
}

fn one_step() -> Result<Step<Mixture>> {
    let mut optimizer = Optimizer::new(Sgd { rate: 0.1, ..Sgd::default() })?;
    Mixture::seeded(0).bound_step::<f32>(&batch(), mse, &mut optimizer)
}

#[test]
fn a_mixture_whose_scores_do_not_tie_is_tight() -> Result<()> {
    let step = one_step()?;
    assert!(step.report().tensors().all(|(_, own)| own.status() == Status::Tight), "{step}");
    assert!(step.report().kinks().is_empty(), "{step}");
    Ok(())
}

#[test]
fn routing_gives_the_results_and_gradients_of_running_every_expert() -> Result<()> {
    let (dense, (x, y)) = (Dense::seeded(0), batch());
    let routed = dense.mixture.context(&x)?.loss(mse, &y)?;
    assert_confirmed(|method| routed.bounds::<f32>(method).unwrap().report().clone());
    let routed = routed.bounds::<f64>(Bound::Tight)?;
    let plain = dense.context(&x)?.loss(mse, &y)?.bounds::<f64>(Bound::Tight)?;
    for (key, theirs) in plain.report().tensors() {
        let apart =
            routed.report().get(&key.replace("mixture.", "")).unwrap().values() - theirs.values();
        assert!(apart.iter().all(|own| own.abs() < 1e-13), "{key}");
    }
    Ok(())
}

#[test]
fn a_choice_that_rounding_changes_is_a_true_error_and_a_finding() -> Result<()> {
    // In f32 the second score loses what makes it the larger.
    let pick = Formula::new(|scores, rewards| {
        let best = (shaped!(scores => 2) + 1.0).top_k::<1>().1;
        shaped!(rewards => 2).take(best).reshape_dyn()
    });
    let input = (Approx::new(&array![0_f32, 1e-9]), Approx::new(&array![10_f32, 17.0]));
    let found = pick.bound_output::<f32>(&input)?;
    assert_eq!((found.values()[[0]], found.status()), (10.0, Status::Tight));
    assert!((7.0..7.001).contains(&found.error()));
    let findings = found.report().findings()?;
    let mut branches = findings.of_kind(FindingKind::Branch);
    assert!(branches.any(|own| own.to_string().contains("top_k")), "{findings}");
    Ok(())
}

#[test]
fn positions_are_whole_in_a_format_that_could_not_count_so_far() -> Result<()> {
    let pick = Formula::new(|scores, rewards| {
        shaped!(rewards => 1000).take(shaped!(scores => 1000).top_k::<1>().1).reshape_dyn()
    });
    let only_at_301 = Approx::new(&Array::from_shape_fn(1000, |at| f32::from(at == 301)));
    let found = pick.bound_output::<ulpine::formats::BF16>(&(&only_at_301, &only_at_301))?;
    assert_eq!((found.values()[[0]], found.error()), (1.0, 0.0));
    Ok(())
}

#[test]
fn a_choice_with_too_few_experts_is_refused() {
    let mixture = Formula::new(|scores, x| {
        let chosen = shaped!(scores => 3).top_k::<2>();
        shaped!(x => 3).through_experts(chosen, [1.0, 2.0], |gain, x| x * gain).reshape_dyn()
    });
    let x = Approx::new(&array![1_f32, 2.0, 3.0]);
    let refusal = mixture.predict::<f32>(&(&x, &x)).unwrap_err();
    assert!(refusal.to_string().contains("among 3 has only 2 experts"), "{refusal}");
}
