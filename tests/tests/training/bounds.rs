//! Bounds against exact arithmetic, and native f32 against `IEEE32Exec`.

use ndarray::{Array1, Array2};
use ulpine::formats::{BF16, Mixed};
use ulpine::prelude::*;
use ulpine::{Result, Scalar, Status};
use ulpine_tests::BOUNDS;
use ulpine_tests::audit::{Audit, gradients_by_key, step_by_key};

use crate::net::{Net, RECIPES, batch, optimizer, snapshot};

#[test]
fn both_bounds_contain_the_exact_step_of_every_recipe() -> Result<()> {
    let mut audit = Audit::default();
    for recipe in RECIPES {
        let (mut net, mut optimizer) = (Net::start().with_dropout(), optimizer(recipe));
        net.train::<f32>(0..1, &mut optimizer);
        let (x, labels) = batch(1);
        let context = net.training_context(&x, optimizer.updates())?;
        let exact = context.loss(cross_entropy, &labels)?.descend(&optimizer)?.exact()?;
        let norm = exact.grad_norm.clone().map(|norm| ("clipping/grad_norm".into(), norm));
        let mut exact = step_by_key(exact);
        exact.extend(norm);
        for method in BOUNDS {
            let step = net.clone().bound::<f32>(method, 1..2, &mut optimizer.clone());
            audit.report(step.report(), &exact, recipe);
        }
    }
    audit.assert_shares(7000, 0.99, 0.4);
    Ok(())
}

#[test]
fn both_bounds_contain_the_exact_gradients_in_evaluation_mode() -> Result<()> {
    let mut net = Net::start().with_dropout();
    net.train::<f32>(0..2, &mut optimizer("adamw"));
    let (x, labels) = batch(2);
    let backward = net.context(&x)?.loss(cross_entropy, &labels)?;
    let (exact, mut audit) = (gradients_by_key(backward.exact()?), Audit::default());
    for method in BOUNDS {
        audit.report(backward.bounds::<f32>(method)?.report(), &exact, "evaluation");
    }
    audit.assert_shares(200, 1.0, 0.4);
    Ok(())
}

#[test]
fn the_errors_of_buffers_are_carried_from_step_to_step() {
    let mut exact = Net::start().with_dropout();
    exact.train::<Real>(0..2, &mut optimizer("cosine"));
    let (exact, mut audit) = (exact.params(), Audit::default());
    for method in BOUNDS {
        let mut net = Net::start().with_dropout();
        let run = net.bound::<f32>(method, 0..2, &mut optimizer("cosine"));
        for (name, exact) in exact.iter().filter(|(name, _)| !name.ends_with("tracked")) {
            let updated = run.updated.get(&name).unwrap();
            assert_eq!(audit.tensor(updated, &exact.values()), Ok(()), "{name}");
            assert!(method == Bound::Running || updated.status() == Status::Tight, "{run}");
        }
        assert_eq!(net.flat.num_batches_tracked.count(), 2);
    }
    audit.assert_shares(180, 1.0, 0.4);
}

#[test]
fn native_f32_has_the_bits_of_ieee32_under_every_recipe() {
    fn trained<S: Scalar>(recipe: &str) -> crate::net::Snapshot {
        let (mut net, mut optimizer) = (Net::start().with_dropout(), optimizer(recipe));
        net.train::<S>(0..3, &mut optimizer);
        snapshot(&net, &optimizer)
    }
    for recipe in RECIPES {
        assert_eq!(trained::<f32>(recipe), trained::<IEEE32Exec>(recipe), "{recipe}");
    }
}

#[test]
fn the_bits_of_a_large_batch_do_not_depend_on_the_threads() {
    fn trained<S: Scalar>() -> crate::net::Snapshot {
        let mut rng = Rng::new(0);
        let x = Array2::from_shape_simple_fn((9001, 3), || rng.uniform(2.0));
        let batch = (Approx::new(&x), Array1::from_shape_fn(9001, |row| row % 3));
        let (mut net, mut optimizer) = (Net::start().with_dropout(), optimizer("everything"));
        net.step::<S>(&batch, cross_entropy, &mut optimizer).unwrap();
        snapshot(&net, &optimizer)
    }
    let expected = trained::<IEEE32Exec>();
    for threads in [1, 2] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(pool.install(trained::<f32>), expected, "{threads} threads");
    }
}

#[test]
fn mixed_precision_keeps_buffers_in_the_master_format() {
    let is_bf16 = |x: &f32| x.to_bits().trailing_zeros() >= 16;
    let mut net = Net::start();
    let step = net.bound::<Mixed<BF16>>(Bound::Tight, 0..2, &mut optimizer("cosine"));
    assert!(!net.spatial.running_var.values::<f32>().iter().any(is_bf16));
    assert!(step.updated.spatial.running_var.error() < 0.01, "{step}");

    let mut net = Net::start();
    net.train::<BF16>(0..2, &mut optimizer("cosine"));
    assert!(net.spatial.running_var.values::<f32>().iter().all(is_bf16));
}

#[derive(Model, Init)]
struct Normalise(BatchNorm<1>);

#[forward]
impl Normalise {
    fn forward(&self, x: Tensor![Batch; 1, 3]) -> Tensor![Batch; 1, 3] {
        self.0.forward(x)
    }
}

#[test]
fn batch_norm_keeps_its_digits_under_large_offsets() -> Result<()> {
    let spread = ndarray::array![[[-3.0_f32, 1.0, 0.5]], [[2.0, -1.25, 0.75]]];
    let model = Normalise::seeded(0);
    let context = model.training_context(&(&spread + 4096.0), 0)?;
    let mut seeds = context.seeds();
    seeds.output = Some(Approx::new(&(&spread * &spread * 6.0 + 65536.0)));
    let bounds = context.backward(&seeds)?.bounds::<f32>(Bound::Tight)?;
    assert!(bounds.output.relative_error() < 1e-6, "{bounds}");
    assert!(bounds.grad.input.x.relative_error() < 1e-3, "{bounds}");
    Ok(())
}
