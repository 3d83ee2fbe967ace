//! Every built-in against PyTorch, against `Real`, and across scalars, threads and batches.
//!
//! `oracles/pytorch/make_function_fixtures.py` has the same table, and chooses the inputs.

use std::collections::BTreeSet;

use ndarray::{Array1, ArrayD, Axis};
use ulpine::prelude::*;
use ulpine::{Backward, Report, Result, Scalar, Status};
use ulpine_tests::audit::{Audit, gradients_by_key};
use ulpine_tests::formula::Any;
use ulpine_tests::stored::{Arrays, read_arrays};
use ulpine_tests::{BOUNDS, for_each_scalar};

type Rows = Tensor![Batch; 5];

#[derive(Clone, Copy)]
struct Inputs {
    x: Rows,
    /// Between 0 and 1.
    t: Rows,
    mask: Rows,
    labels: Indices![Batch],
}

type Entry<T> = (&'static str, fn(&Bench, Inputs) -> T);

const ROW_BY_ROW: &[Entry<Rows>] = &[
    ("abs", |_, i| i.x.abs()),
    ("exp_m1", |_, i| i.x.exp_m1()),
    ("ln_1p", |_, i| (i.t - 0.5).ln_1p()),
    ("tanh", |_, i| i.x.tanh()),
    ("erf", |_, i| i.x.erf()),
    ("erfc", |_, i| i.x.erfc()),
    ("sin", |_, i| i.x.sin()),
    ("cos", |_, i| i.x.cos()),
    ("atan", |_, i| i.x.atan()),
    ("asin", |_, i| (i.x / 7.25).asin()),
    ("acos", |_, i| (i.x / 7.25).acos()),
    ("atan2", |_, i| i.x.atan2(i.t - 0.5)),
    ("sigmoid", |_, i| i.x.sigmoid()),
    ("silu", |_, i| i.x.silu()),
    ("softplus", |_, i| i.x.softplus()),
    ("gelu", |_, i| i.x.gelu()),
    ("gelu_tanh", |_, i| i.x.gelu_tanh()),
    ("leaky_relu", |_, i| i.x.leaky_relu(0.01)),
    ("clamp", |_, i| i.x.clamp(-1.0, 1.5)),
    ("clamp_below", |_, i| i.x.clamp(-1.0, f64::INFINITY)),
    ("clamp_above", |_, i| i.x.clamp(f64::NEG_INFINITY, 1.5)),
    ("softmax", |_, i| i.x.softmax()),
    ("softmax_masked", |_, i| (i.x + i.mask).softmax()),
    ("log_softmax", |_, i| i.x.log_softmax()),
    ("log_softmax_masked", |_, i| (i.x + i.mask).log_softmax().exp()),
    ("layer_norm", |bench, i| bench.layer_norm.forward(i.x)),
    ("rms_norm", |bench, i| bench.rms_norm.forward(i.x)),
    ("embedding", |bench, i| bench.embedding.forward(i.labels)),
    ("no_bias", |bench, i| bench.no_bias.forward(i.x)),
];

const LOSSES: &[Entry<Tensor<()>>] = &[
    ("l1", |_, i| l1(i.x, i.t)),
    ("huber", |_, i| huber(i.x, i.t, 0.75)),
    ("bce", |_, i| binary_cross_entropy_with_logits(i.x, i.t)),
    ("cross_entropy", |_, i| cross_entropy(i.x, i.labels)),
    ("cross_entropy_masked", |_, i| cross_entropy(i.x + i.mask, i.labels)),
    ("cross_entropy_smoothed", |_, i| options(0.1, None).loss(i.x, i.labels)),
    ("cross_entropy_ignoring", |_, i| options(0.0, Some(0)).loss(i.x, i.labels)),
    ("cross_entropy_with_both", |_, i| options(0.1, Some(2)).loss(i.x, i.labels)),
];

fn options(label_smoothing: f64, ignore_index: Option<i64>) -> CrossEntropy {
    CrossEntropy { label_smoothing, ignore_index }
}

fn names() -> impl Iterator<Item = &'static str> {
    ROW_BY_ROW.iter().map(|entry| entry.0).chain(LOSSES.iter().map(|entry| entry.0))
}

#[derive(Model, Init)]
struct Bench {
    layer_norm: LayerNorm<5>,
    rms_norm: RmsNorm<5>,
    embedding: Embedding<6, 5>,
    no_bias: LinearNoBias<5, 5>,
    /// Entries to apply in turn, each to the last one's result.
    #[model(skip)]
    program: Vec<&'static str>,
}

#[forward]
impl Bench {
    fn forward(&self, x: Rows, t: Rows, mask: Rows, labels: Indices![Batch]) -> Any {
        let mut inputs = Inputs { x, t, mask, labels };
        for name in &self.program {
            if let Some((_, loss)) = LOSSES.iter().find(|entry| entry.0 == *name) {
                return loss(self, inputs).reshape_dyn();
            }
            inputs.x = ROW_BY_ROW.iter().find(|entry| entry.0 == *name).unwrap().1(self, inputs);
        }
        inputs.x.reshape_dyn()
    }
}

const SEED: &str = "/results/grad/output/prediction";
const ALL_ROWS: &[usize] = &[0, 1, 2, 3];

impl Bench {
    fn new(fixture: &Arrays, program: &[&'static str]) -> Result<Self> {
        let mut bench = Self { program: program.into(), ..Self::seeded(0) };
        bench.layer_norm.weight = Param::new(&fixture["layer_norm.weight"])?;
        bench.layer_norm.bias = Param::new(&fixture["layer_norm.bias"])?;
        bench.rms_norm.weight = Param::new(&fixture["rms_norm.weight"])?;
        bench.embedding.weight = Param::new(&fixture["embedding.weight"])?;
        bench.no_bias.weight = Param::new(&fixture["no_bias.weight"])?;
        Ok(bench)
    }

    /// The backward pass on these `rows` of the fixture.
    fn backward(&self, fixture: &Arrays, rows: &[usize]) -> Result<Backward<'_, Self>> {
        let pick = |key: &str| match &fixture[key] {
            scalar if scalar.ndim() == 0 => scalar.clone(),
            array => array.select(Axis(0), rows),
        };
        let labels = Array1::from_iter(pick("labels").mapv(|label| label as i64));
        let context = self.context(&(pick("x"), pick("t"), pick("mask"), labels))?;
        let mut seeds = context.seeds();
        seeds.output = Some(Approx::new(&pick(&format!("{}{SEED}", self.program[0]))));
        context.backward(&seeds)
    }
}

fn fixture() -> Arrays {
    read_arrays(include_bytes!("../../fixtures/functions.safetensors"))
}

fn report<S: Scalar>(fixture: &Arrays, name: &'static str) -> Result<Report> {
    let bench = Bench::new(fixture, &[name])?;
    Ok(bench.backward(fixture, ALL_ROWS)?.bounds::<S>(Bound::Tight)?.report().clone())
}

/// The bits of the output, and then of each gradient: first that of `x`, if it has one.
fn bits<S: Scalar>(backward: &Backward<Bench>) -> Vec<ArrayD<u64>> {
    let results = backward.runtime::<S>().unwrap();
    let grads = results.grad.iter().filter_map(|(_, grad)| grad.as_ref());
    [&results.output].into_iter().chain(grads).map(|x| x.map(|x| x.to_f64().to_bits())).collect()
}

fn assert_same_bits_everywhere(program: &[&'static str], rows: &[usize]) -> Result<()> {
    let run = |threads, bits: fn(&Backward<Bench>) -> Vec<ArrayD<u64>>| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let fixture = fixture();
            Ok(bits(&Bench::new(&fixture, program)?.backward(&fixture, rows)?))
        })
    };
    let expected: Result<_> = run(1, bits::<IEEE32Exec>);
    let expected = expected?;
    for threads in [1, 2] {
        assert!(run(threads, bits::<f32>)? == expected, "{program:?} with {threads} threads");
    }
    Ok(())
}

#[test]
fn the_fixture_has_the_same_table() {
    let fixture = fixture();
    let theirs: BTreeSet<_> = fixture.keys().filter_map(|key| key.strip_suffix(SEED)).collect();
    assert_eq!(theirs, names().collect());
}

#[test]
fn values_and_gradients_agree_with_pytorch() -> Result<()> {
    let fixture = fixture();
    for name in names() {
        let (report, prefix) = (report::<f64>(&fixture, name)?, format!("{name}/results/"));
        let theirs: BTreeSet<_> =
            fixture.keys().filter_map(|key| key.strip_prefix(&prefix)).collect();
        assert_eq!(theirs, report.tensors().map(|(key, _)| key).collect(), "{name}");
        for (key, ours) in report.tensors() {
            let (ours, theirs) = (ours.values(), &fixture[&format!("{prefix}{key}")]);
            assert_eq!(ours.shape(), theirs.shape(), "{name}: {key}");
            let close = (&ours - theirs).iter().all(|gap| gap.abs() <= 1e-12);
            assert!(close, "{name}: `{key}` is {ours}, and PyTorch's is {theirs}");
        }
    }
    Ok(())
}

#[test]
fn both_bounds_are_finite_and_contain_the_exact_value() -> Result<()> {
    let (fixture, mut audit) = (fixture(), Audit::default());
    for name in names() {
        let bench = Bench::new(&fixture, &[name])?;
        let backward = bench.backward(&fixture, ALL_ROWS)?;
        let exact = gradients_by_key(backward.exact()?);
        for method in BOUNDS {
            for_each_scalar!(S => audit.report(backward.bounds::<S>(method)?.report(), &exact, name));
        }
    }
    audit.assert_shares(10_000, 1.0, 0.3);
    Ok(())
}

#[test]
fn every_tight_bound_in_f32_is_small_and_within_a_percent() -> Result<()> {
    let fixture = fixture();
    for name in names() {
        for (key, tensor) in report::<f32>(&fixture, name)?.tensors() {
            let is_good = tensor.status() == Status::Tight && tensor.relative_error() < 1e-6;
            assert!(is_good, "{name}: `{key}` is {tensor:?}");
        }
    }
    Ok(())
}

#[test]
fn native_f32_has_the_bits_of_ieee32exec() -> Result<()> {
    names().try_for_each(|name| assert_same_bits_everywhere(&[name], ALL_ROWS))
}

#[test]
fn so_does_a_batch_that_is_worth_two_threads() -> Result<()> {
    let program = ["layer_norm", "gelu", "gelu_tanh", "rms_norm", "softmax_masked"];
    assert_same_bits_everywhere(&program, &ALL_ROWS.repeat(3001))
}

#[test]
fn a_row_does_not_depend_on_its_batch() -> Result<()> {
    let fixture = fixture();
    for &(name, _) in ROW_BY_ROW {
        let bench = Bench::new(&fixture, &[name])?;
        let whole = bits::<f32>(&bench.backward(&fixture, ALL_ROWS)?);
        // The output, and the gradient of the input unless that is an integer.
        let compared = if name == "embedding" { 1 } else { 2 };
        for rows in [&[2][..], &[3, 0, 1].repeat(23)] {
            let part = bits::<f32>(&bench.backward(&fixture, rows)?);
            for (part, whole) in part.iter().zip(&whole).take(compared) {
                assert_eq!(*part, whole.select(Axis(0), rows), "{name}");
            }
        }
    }
    Ok(())
}
