//! A small network with state, and the ways to train it.
//!
//! `oracles/pytorch/make_training_fixtures.py` mirrors both, name for name.

use std::ops::Range;
use std::sync::LazyLock;

use ndarray::{Array1, ArrayD, Axis};
use ulpine::optim::Contract;
use ulpine::prelude::*;
use ulpine::{Result, Scalar};
use ulpine_tests::network::AnyRule;
use ulpine_tests::stored::{Arrays, read_arrays};

pub static FIXTURE: LazyLock<Arrays> =
    LazyLock::new(|| read_arrays(include_bytes!("../../fixtures/training.safetensors")));

#[derive(Model, Init, Clone)]
pub struct Net {
    pub features: Linear<3, 8>,
    pub spatial: BatchNorm<2>,
    pub mix: Linear<8, 3>,
    pub flat: BatchNorm<3>,
    pub dropout: Dropout,
    pub out: Linear<3, 3>,
    /// Keeps `spatial` in evaluation mode.
    #[model(skip)]
    pub held: bool,
}

#[forward]
impl Net {
    pub fn forward(&self, x: Tensor![Batch; 3]) -> Tensor![Batch; 3] {
        let image = self.features.forward(x).tanh().reshape::<Tensor![Batch; 2, 2, 2]>();
        let normalise = || self.spatial.forward(image);
        let image = if self.held { Mode::evaluating(normalise) } else { normalise() };
        let mixed = self.mix.forward(image.reshape::<Tensor![Batch; 8]>()).tanh();
        self.out.forward(self.dropout.forward(self.flat.forward(mixed)))
    }
}

impl Net {
    /// PyTorch's hyperparameters, with other weights.
    pub fn blank() -> Self {
        let mut net = Self::seeded(7);
        (net.spatial.epsilon, net.spatial.momentum, net.dropout) = (1e-3, 0.3, Dropout::new(0.0));
        net
    }

    /// Where PyTorch starts.
    pub fn start() -> Self {
        let mut net = Self::blank();
        macro_rules! copy {
            ($($layer:ident),*) => {$(
                let start = |name| &FIXTURE[&format!("start/{}.{name}", stringify!($layer))];
                net.$layer.weight = Param::new(start("weight")).unwrap();
                net.$layer.bias = Param::new(start("bias")).unwrap();
            )*};
        }
        copy!(features, spatial, mix, flat, out);
        net
    }

    pub fn with_dropout(self) -> Self {
        Self { dropout: Dropout { probability: 0.25, seed: 3 }, ..self }
    }

    /// Takes the plain steps `steps`.
    pub fn train<S: Scalar>(&mut self, steps: Range<usize>, optimizer: &mut Optimizer<AnyRule>) {
        for batch in batches(steps) {
            self.step::<S>(&batch, cross_entropy, optimizer).unwrap();
        }
    }

    pub fn bound<S: Scalar>(
        &mut self,
        method: Bound,
        steps: Range<usize>,
        optimizer: &mut Optimizer<AnyRule>,
    ) -> Step<Self> {
        self.bound_steps::<S>(method, &batches(steps), cross_entropy, optimizer).unwrap()
    }

    /// Takes two steps with the middle layers frozen, and lets them go.
    pub fn thawed(optimizer: &mut Optimizer<AnyRule>) -> Self {
        let mut net = Self { held: true, ..Self::start() };
        net.spatial.freeze();
        net.mix.freeze();
        net.train::<f64>(0..2, optimizer);
        net.unfreeze();
        Self { held: false, ..net }
    }
}

pub type Example = (Approx, Array1<usize>);

pub fn batch(step: usize) -> Example {
    let x = Approx::new(&FIXTURE["inputs"].index_axis(Axis(0), step));
    (x, Array1::from_shape_fn(4, |row| row % 3))
}

pub fn batches(steps: Range<usize>) -> Vec<Example> {
    steps.map(batch).collect()
}

pub const RECIPES: [&str; 15] = [
    "adamw",
    "adam",
    "nesterov",
    "rmsprop",
    "rmsprop_centered",
    "adagrad",
    "adagrad_decaying",
    "clip_norm",
    "clip_norm_idle",
    "clip_value",
    "step_decay",
    "warm_up",
    "cosine",
    "own_schedule",
    "everything",
];

pub fn any(rule: impl Contract + Sync + 'static) -> AnyRule {
    AnyRule(Box::leak(Box::new(rule)))
}

pub fn optimizer(recipe: &str) -> Optimizer<AnyRule> {
    build(recipe).unwrap()
}

fn build(recipe: &str) -> Result<Optimizer<AnyRule>> {
    let adamw = AdamW { rate: 0.05, weight_decay: 0.1, ..AdamW::default() };
    let rule = match recipe {
        "adamw" | "everything" => any(adamw),
        "adam" => any(Adam { rate: 0.05, weight_decay: 0.1, ..Adam::default() }),
        "nesterov" => any(Nesterov { rate: 0.05, momentum: 0.9, weight_decay: 0.01 }),
        "rmsprop" => any(RmsProp::default()),
        "rmsprop_centered" => any(RmsProp {
            alpha: 0.9,
            weight_decay: 0.01,
            momentum: 0.5,
            centered: true,
            ..RmsProp::default()
        }),
        "adagrad" => any(Adagrad::default()),
        "adagrad_decaying" => any(Adagrad {
            rate: 0.05,
            rate_decay: 0.1,
            weight_decay: 0.01,
            initial_sum: 0.1,
            ..Adagrad::default()
        }),
        _ => any(Sgd { rate: 0.05, weight_decay: 0.0 }),
    };
    let plain = Optimizer::new(rule)?;
    Ok(match recipe {
        "clip_norm" => plain.with_clipping(Clipping::Norm(0.1))?,
        "clip_norm_idle" => plain.with_clipping(Clipping::Norm(100.0))?,
        "clip_value" => plain.with_clipping(Clipping::Value(0.05))?,
        "step_decay" => plain.with_schedule(Schedule::step_decay(2, 0.3)?),
        "warm_up" => plain.with_schedule(Schedule::warm_up(3, 0.1)?),
        "cosine" => plain.with_schedule(Schedule::cosine(4, 0.1)?),
        "own_schedule" => plain
            .with_schedule(Schedule::new(|taken| 1.0 / Constant::from(1.0 + taken as f64).sqrt())),
        "everything" => plain
            .with_group(&["out"], any(AdamW { rate: 0.01, ..adamw }))?
            .with_group(
                &["f*.bias", "mix.bias", "flat"],
                any(AdamW { weight_decay: 0.0, ..adamw }),
            )?
            .with_clipping(Clipping::Norm(0.1))?
            .with_schedule(Schedule::warm_up(2, 0.25)?.then(2, Schedule::cosine(5, 0.0)?)),
        _ => plain,
    })
}

/// The step count, and the bits of every value and declared error.
pub type Snapshot = (u64, Vec<(String, Vec<u64>)>);

pub fn snapshot(model: &impl Model, optimizer: &Optimizer<AnyRule>) -> Snapshot {
    let params = model.params();
    let state = optimizer.state().iter().map(|(name, x)| (name.clone(), x));
    let bits =
        |x: &Approx| x.values::<f64>().iter().chain(&x.errors()).map(|x| x.to_bits()).collect();
    (optimizer.updates(), params.iter().chain(state).map(|(name, x)| (name, bits(x))).collect())
}

#[track_caller]
pub fn assert_close(ours: &ArrayD<f64>, key: &str) {
    let theirs = &FIXTURE[key];
    assert_eq!(ours.shape(), theirs.shape(), "{key}");
    let scale = theirs.fold(0.0, |largest, x| x.abs().max(largest));
    let close = (ours - theirs).iter().all(|gap| gap.abs() <= 1e-10 * scale);
    assert!(close, "`{key}` is {ours}, and PyTorch's is {theirs}");
}

/// Takes the steps from `first` on, and compares the last one and the trained model with PyTorch's.
#[track_caller]
pub fn assert_ends_like(case: &str, first: usize, mut net: Net, mut optimizer: Optimizer<AnyRule>) {
    let step = net.bound::<f64>(Bound::Running, first..5, &mut optimizer);
    let prefix = format!("{case}/results/");
    let theirs = FIXTURE.keys().filter(|key| key.starts_with(&prefix));
    assert_eq!(theirs.count(), step.report().tensors().count(), "{case}");
    for (key, ours) in step.report().tensors() {
        assert_close(&ours.values(), &format!("{prefix}{key}"));
    }
    assert_close(
        &net.predict::<f64>(&batch(0).0).unwrap().into_dyn(),
        &format!("{case}/evaluated"),
    );
    let tracked = FIXTURE[&format!("{case}/batches_tracked")].sum();
    assert_eq!(net.spatial.num_batches_tracked.count() as f64, tracked);
}
