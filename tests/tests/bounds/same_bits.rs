//! Native `f32` gives the bits of `IEEE32Exec`, whatever the instruction set, threads and batch.

use std::sync::Mutex;

use ndarray::{Array1, Array2, s};
use rand::{Rng as _, SeedableRng};
use ulpine::float::BinaryFormat;
use ulpine::formats::{BF16, Mixed};
use ulpine::kernel::SimdLevel;
use ulpine::prelude::*;
use ulpine::{Report, Scalar};
use ulpine_tests::draw::{Draw, Side};
use ulpine_tests::network::{Instruction, Network};
use ulpine_tests::operations::{OPERATIONS, Operation};
use ulpine_tests::{BOUNDS, for_each_scalar};

/// Odd sizes leave partial tiles. The first product is just large enough for two threads.
#[derive(Model, Init, Clone)]
struct Wide {
    hidden: Linear<521, 193>,
    out: Linear<193, 10>,
}

#[forward]
impl Wide {
    fn forward(&self, x: Tensor![Batch; 521]) -> Tensor![Batch; 10] {
        self.out.forward(self.hidden.forward(x).relu())
    }
}

fn batch(seed: u64) -> (Array2<f32>, Array1<usize>) {
    let mut rng = Rng::new(seed);
    let pixels = Array2::from_shape_simple_fn((67, 521), || rng.uniform(1.0).max(0.0));
    (pixels, Array1::from_shape_fn(67, |row| row * 7 % 10))
}

/// A model and an optimizer whose state is not 0, with their next batch.
#[derive(Clone)]
struct Start(Wide, Optimizer<AdamW>, (Array2<f32>, Array1<usize>));

impl Start {
    fn new() -> Self {
        let (mut model, mut optimizer) =
            (Wide::seeded(0), Optimizer::new(AdamW::default()).unwrap());
        model.step::<f32>(&batch(1), cross_entropy, &mut optimizer).unwrap();
        Self(model, optimizer, batch(2))
    }

    fn bound<S: Scalar>(&self, method: Bound) -> Report {
        let Self(mut model, mut optimizer, batch) = self.clone();
        let step = model.bound_steps::<S>(method, &[batch], cross_entropy, &mut optimizer);
        step.unwrap().report().clone()
    }

    /// The bits of the parameters and the state after a step with no bounds.
    fn plain<S: Scalar>(&self) -> Vec<(String, Vec<u64>)> {
        let Self(mut model, mut optimizer, batch) = self.clone();
        model.step::<S>(&batch, cross_entropy, &mut optimizer).unwrap();
        let params = model.params();
        let params = params.iter().map(|(name, x)| (format!("updated/{name}"), x));
        let state = optimizer.state().iter().map(|(name, x)| (format!("updated_state/{name}"), x));
        params.chain(state).map(|(key, x)| (key, bits(x.values()))).collect()
    }
}

/// The signs and payloads of NaNs may differ.
fn bits(values: ndarray::ArrayD<f64>) -> Vec<u64> {
    values.iter().map(|x| if x.is_nan() { u64::MAX } else { x.to_bits() }).collect()
}

/// The bits of each result's values, and those of its bounds.
fn all_bits(report: &Report) -> Vec<(String, [Vec<u64>; 2])> {
    report.tensors().map(|(key, x)| (key.into(), [x.values(), x.bounds()].map(bits))).collect()
}

#[track_caller]
fn assert_same<T: PartialEq>(found: &[(String, T)], expected: &[(String, T)], setting: &str) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(found == expected, "`{}` differs with {setting}", found.0);
    }
}

fn at_each_level(mut check: impl FnMut(SimdLevel)) {
    // Tests run in parallel, and the level belongs to the whole process.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    for level in SimdLevel::available() {
        level.select().unwrap();
        check(level);
    }
}

fn in_every_setting(check: impl Fn(&str) + Sync) {
    at_each_level(|level| {
        for threads in [1, 2] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| check(&format!("{level:?} and {threads} threads")));
        }
    });
}

#[test]
fn a_step_and_its_bounds_have_the_same_bits_everywhere() {
    let start = Start::new();
    let reports = BOUNDS.map(|method| start.bound::<IEEE32Exec>(method));
    assert!(reports.iter().flat_map(Report::tensors).all(|(_, x)| x.error().is_finite()));
    let bounded = reports.each_ref().map(all_bits);
    let plain = start.plain::<IEEE32Exec>();
    for (key, values) in &plain {
        let agrees = |report: &Report| bits(report.get(key).unwrap().values()) == *values;
        assert!(reports.iter().all(agrees), "bounding `{key}` changes it");
    }
    in_every_setting(|setting| {
        assert_same(&start.plain::<f32>(), &plain, setting);
        for (method, expected) in BOUNDS.into_iter().zip(&bounded) {
            assert_same(&all_bits(&start.bound::<f32>(method)), expected, setting);
        }
    });
}

/// Each scalar here has loops of its own, and tight bounds on `f64` need balls above it.
#[test]
fn every_operation_and_its_bounds_have_the_same_bits_at_each_level() {
    // Enough for the unrolled loop of the widest vectors, and a remainder.
    const ROWS: usize = 27;
    let cast: Operation = ("cast", |_, a, _| a.cast(BinaryFormat::E5M2));
    let select: Operation = ("select", |_, a, b| a.greater(b).select(a, -b));
    for (seed, &operation) in (0..).zip(OPERATIONS.iter().chain(&[cast, select])) {
        let mut draw = Draw::new(seed, if seed % 4 == 0 { Side::Declared } else { Side::Stored });
        let program = vec![Instruction { operation, other: 0 }];
        let network = Network { program, ..Network::random(&mut draw, OPERATIONS, 1) };
        let context = network.context(&draw.tensor(&[ROWS, 3])).unwrap();
        let mut seeds = context.seeds();
        seeds.output = Some(draw.tensor(&[ROWS, 3]));
        let backward = context.backward(&seeds).unwrap();
        let mut portable = None;
        at_each_level(|level| {
            let mut found = Vec::new();
            for_each_scalar!(S => for method in BOUNDS {
                found.extend(all_bits(backward.bounds::<S>(method).unwrap().report()));
            }; f32, f64, Mixed<BF16>);
            let expected = portable.get_or_insert_with(|| found.clone());
            assert_same(&found, expected, &format!("{level:?}, in {}", operation.0));
        });
    }
}

#[test]
fn random_numbers_are_those_of_another_chacha8() {
    let (mut ours, mut theirs) = (Rng::new(7), rand_chacha::ChaCha8Rng::seed_from_u64(7));
    for _ in 0..200 {
        let expected = (f64::from(theirs.next_u32().cast_signed()) + 0.5) as f32;
        assert_eq!(ours.clone().uniform(2_f64.powi(31)), expected);
        assert_eq!(ours.uniform(2_f64.powi(31)), expected);
    }
}

#[test]
fn fp32_has_the_same_values_and_bounds() {
    let start = Start::new();
    let (found, expected) = (start.bound::<FP32>(Bound::Tight), start.bound::<f32>(Bound::Tight));
    assert_eq!(found.tensors().count(), 18);
    for ((key, found), (_, expected)) in found.tensors().zip(expected.tensors()) {
        assert!(
            found.values() == expected.values() && found.bounds() == expected.bounds(),
            "{key}"
        );
    }
}

#[test]
fn a_rows_output_does_not_depend_on_its_batch() {
    let (model, (pixels, _)) = (Wide::seeded(0), batch(1));
    let whole = model.predict::<f32>(&pixels).unwrap().mapv(f32::to_bits);
    for rows in [0..1, 66..67, 3..5, 10..27] {
        let part = model.predict::<f32>(&pixels.slice(s![rows.clone(), ..])).unwrap();
        assert_eq!(part.mapv(f32::to_bits), whole.slice(s![rows, ..]));
    }
}
