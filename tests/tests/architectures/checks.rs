//! What holds of every operation and layer.

use std::collections::{BTreeMap, BTreeSet};

use ndarray::{Array, ArrayD, Axis, Slice};
use ulpine::prelude::*;
use ulpine::{Report, Result, Scalar};
use ulpine_tests::BOUNDS;
use ulpine_tests::audit::Audit;

use crate::subject::{Arithmetic, FIXTURE, Stored, Subject};
use crate::{layers, operations};

fn subjects() -> impl Iterator<Item = Box<dyn Subject>> {
    operations::all().into_iter().chain(layers::all())
}

#[test]
fn every_case_of_the_fixture_is_tested() {
    let stored: BTreeSet<_> =
        FIXTURE.keys().filter_map(|key| key.strip_suffix("/cotangent")).collect();
    assert_eq!(stored, subjects().map(|subject| subject.name()).collect());
}

#[test]
fn values_and_gradients_agree_with_pytorch() {
    for subject in subjects() {
        let (name, report) = (subject.name(), subject.bound(Arithmetic::F64, Bound::Running));
        let results = Stored(format!("{name}/results/"));
        let theirs: BTreeSet<_> =
            FIXTURE.keys().filter_map(|key| key.strip_prefix(&results.0)).collect();
        let ours: BTreeMap<_, _> = (report.tensors())
            .filter(|(key, _)| !key.starts_with("grad/output/"))
            .map(|(key, x)| (key.replace("layer.", ""), x.values()))
            .collect();
        assert_eq!(ours.keys().map(String::as_str).collect::<BTreeSet<_>>(), theirs, "{name}");
        for (key, ours) in ours {
            let theirs = results.get(&key).unwrap();
            assert_eq!(ours.shape(), theirs.shape(), "{name}: {key}");
            let close = (&ours - theirs).iter().all(|gap| gap.abs() <= 1e-12);
            assert!(close, "{name}: `{key}` is {ours}, and PyTorch's is {theirs}");
        }
    }
}

#[test]
fn both_bounds_are_finite_and_contain_the_exact_value() {
    let mut audit = Audit::default();
    for subject in subjects() {
        let exact = subject.exact();
        for method in BOUNDS {
            for arithmetic in
                [Arithmetic::F64, Arithmetic::F32, Arithmetic::Fp32, Arithmetic::MixedBf16]
            {
                let case = format!("{} in {arithmetic:?}, {method:?}", subject.name());
                let report = subject.bound(arithmetic, method);
                audit.report(&report, &exact, &case);
                assert!(report.tensors().all(|(_, x)| x.error().is_finite()), "{case}\n{report}");
            }
        }
    }
    audit.assert_shares(40_000, 0.95, 0.2);
}

#[test]
fn tight_bounds_in_f32_are_a_few_roundings() {
    for subject in subjects() {
        let report = subject.bound(Arithmetic::F32, Bound::Tight);
        let is_small = report.tensors().all(|(_, x)| x.error() < 1e-5 * x.magnitude().max(1.0));
        assert!(is_small, "{}\n{report}", subject.name());
    }
}

fn bits(report: &Report) -> Vec<[ArrayD<u64>; 2]> {
    report.tensors().map(|(_, x)| [x.values(), x.bounds()].map(|x| x.mapv(f64::to_bits))).collect()
}

fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn native_f32_has_the_bits_of_ieee32exec() {
    for subject in subjects() {
        let expected = bits(&subject.bound(Arithmetic::Ieee32, Bound::Tight));
        for threads in [1, 2] {
            let found = with_threads(threads, || subject.bound(Arithmetic::F32, Bound::Tight));
            assert!(bits(&found) == expected, "{} with {threads} threads", subject.name());
        }
    }
}

/// Large enough for its windows, products and sums to be split among threads.
#[derive(Model, Init)]
struct Large {
    conv: Conv2d<2, 4, 3, 1, 1>,
    attention: MultiHeadAttention<4, 2>,
}

#[forward]
impl Large {
    fn forward(&self, x: Tensor![Batch; 2, 64, 64]) -> Tensor![Batch; 64, 4] {
        let x = AvgPool2d::<4>.forward(MaxPool2d::<3, 2, 1>.forward(self.conv.forward(x)));
        let tokens = x.reshape::<Tensor![Batch; 4, 64]>().transpose();
        self.attention.forward(tokens, AttentionMask::causal())
    }
}

fn large_gradients<S: Scalar>() -> Result<Vec<ArrayD<u64>>> {
    let (model, mut rng) = (Large::seeded(0), Rng::new(1));
    let images = Array::from_shape_simple_fn((9, 2, 64, 64), || rng.uniform(1.0));
    let target = Array::<f32, _>::zeros((9, 64, 4));
    let results = model.context(&images)?.loss(mse, &target)?.runtime::<S>()?;
    let grads = results.grad.iter().filter_map(|(_, grad)| grad.as_ref());
    Ok(grads.chain([&results.output]).map(|x| x.map(|x| x.to_f64().to_bits())).collect())
}

#[test]
fn splitting_among_threads_changes_no_bit() -> Result<()> {
    let expected = large_gradients::<IEEE32Exec>()?;
    assert_eq!(expected.len(), 13);
    for threads in [1, 2] {
        assert!(with_threads(threads, large_gradients::<f32>)? == expected, "{threads} threads");
    }
    Ok(())
}

#[test]
fn a_rows_output_does_not_depend_on_its_batch() {
    for layer in layers::all() {
        let whole = layer.predict(0..3).mapv(f32::to_bits);
        for rows in [0..1, 2..3, 1..3] {
            let part = layer.predict(rows.clone()).mapv(f32::to_bits);
            assert_eq!(part, whole.slice_axis(Axis(0), Slice::from(rows)), "{}", layer.name());
        }
    }
}
