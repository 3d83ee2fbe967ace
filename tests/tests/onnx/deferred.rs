//! Tensors that are far larger than their operands are made a part at a time.

use ndarray::{Array2, ArrayD, Axis, Ix2, IxDyn, Slice};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::onnx::{ElementType, OnnxBuilder, OnnxContext, Operation, Setting};
use ulpine::optim::{AdamW, Optimizer};
use ulpine::{Approx, Bound, Bounded, Limits, Options, Program, Report, Status};

use crate::built::{F32, builder, context, operation};

fn random(dims: &[usize], seed: u64) -> ArrayD<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    ArrayD::from_shape_simple_fn(IxDyn(dims), || rng.random_range(-1.0..1.0))
}

/// Each thread has a part of its own in memory, so this takes one thread.
fn within(mebibytes: u64, bound: Bound, program: &Program) -> Report {
    let limits = Some(Limits { memory: mebibytes << 20, ..Limits::default() });
    let options = Options { bound: Some(bound), limits, ..Options::default() };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(|| program.bound(&options)).unwrap().into_report()
}

/// A depthwise convolution or a pool of 7 × 7 over these channels, with its backward pass.
fn sliding(operator: &str, channels: std::ops::Range<usize>) -> OnnxContext {
    let own = |all: ArrayD<f32>, axis| {
        Approx::new(&all.slice_axis(Axis(axis), Slice::from(channels.clone())))
    };
    let mut settings = vec![("kernel_shape", Setting::Ints(vec![7, 7]))];
    settings.push(("pads", Setting::Ints(vec![3; 4])));
    let is_pool = operator != "Conv";
    settings.extend((!is_pool).then(|| ("group", Setting::Int(channels.len() as i64))));
    let inputs: &[&str] = if is_pool { &["x"] } else { &["x", "w"] };
    let mut model = builder(F32, operation(operator, inputs, &settings));
    model.weight("w", F32, own(random(&[23, 1, 7, 7], 0), 0));
    let [x, cotangent] = [1, 2].map(|seed| own(random(&[1, 23, 30, 31], seed), 1));
    context(model, x).backward(&cotangent).unwrap()
}

#[test]
fn windows_are_never_held_and_give_the_bits_and_errors_of_each_channel_alone() {
    // As balls, the windows alone would take 16 MiB.
    for operator in ["Conv", "AveragePool"] {
        let all = within(5, Bound::Tight, &sliding(operator, 0..23));
        for channel in [0, 9, 22] {
            let alone = sliding(operator, channel..channel + 1).bound(&Options::default()).unwrap();
            for (key, expected) in alone.report().tensors() {
                let axis = Axis(usize::from(key != "grad/w"));
                let own = |x: ArrayD<f64>| x.index_axis_move(axis, channel).insert_axis(axis);
                let found = all.get(key).unwrap();
                assert_eq!(own(found.values()), expected.values(), "{operator} {key}");
                let differences = own(found.bounds()) - expected.bounds();
                assert!(differences.iter().all(|own| own.abs() < 1e-3 * expected.error()));
            }
        }
    }
}

const WORDS: usize = 4001;
const WIDTH: usize = 160;
const TOKENS: [i64; 4] = [4000, 500, 0, 500];

/// An embedding that is the head too. A `shift` that cancels needs more bits than f64 has.
fn tied(shift: f32, cotangent: &ArrayD<f32>) -> Program {
    let mut model = OnnxBuilder::new(23);
    model.input("x", ElementType::Int(64)).output("y", F32);
    model.weight("w", F32, Approx::new(&random(&[WORDS, WIDTH], 0)));
    model.constant("shift", F32, Approx::new(&ndarray::arr0(shift)));
    for line in ["e Gather w x", "s Add e shift", "h Sub s shift", "t Transpose w", "y MatMul h t"]
    {
        let words: Vec<&str> = line.split(' ').collect();
        let (name, outputs) = (words[0].into(), vec![words[0].into()]);
        model.operation(Operation { name, outputs, ..operation(words[1], &words[2..], &[]) });
    }
    let forward = context(model, Approx::new(&ndarray::arr1(&TOKENS)));
    Program::clone(&forward.backward(&Approx::new(cotangent)).unwrap())
}

#[track_caller]
fn assert_holds(found: &Bounded, exact: &Array2<f64>) {
    let errors = (found.values() - exact).mapv(f64::abs);
    assert!(errors.iter().zip(&found.bounds()).all(|(error, bound)| *error <= bound + 1e-12));
    let largest = errors.iter().copied().fold(0.0, f64::max);
    assert!(found.status() != Status::Tight || found.error() <= 1.01 * largest);
}

#[test]
fn the_gradient_of_a_large_tied_weight_is_enclosed_by_rows() {
    let cotangent = random(&[TOKENS.len(), WORDS], 1);
    let wide = |x: &ArrayD<f32>| x.mapv(f64::from).into_dimensionality::<Ix2>().unwrap();
    let (g, w) = (wide(&cotangent), wide(&random(&[WORDS, WIDTH], 0)));
    let mut exact = g.t().dot(&w.select(Axis(0), &TOKENS.map(|token| token as usize)));
    for (token, row) in TOKENS.into_iter().zip(g.dot(&w).rows()) {
        exact.row_mut(token as usize).scaled_add(1.0, &row);
    }
    // Beside the weight and the result, its two terms would take 20 MiB in f64, and 40 above it.
    for (shift, bound, memory) in
        [(0.0, Bound::Tight, 16), (0.0, Bound::Running, 16), (1e30, Bound::Tight, 24)]
    {
        let program = tied(shift, &cotangent);
        let report = within(memory, bound, &program);
        let (found, plain) =
            (report.get("grad/w").unwrap(), program.run(&Options::default()).unwrap());
        assert_eq!(found.values(), plain["grad/w"].values::<f64>());
        assert_eq!(found.status() == Status::Tight, bound == Bound::Tight);
        assert_eq!(report.precision() > 53, shift > 0.0);
        assert_holds(found, &exact);
    }
}

#[test]
fn an_update_is_enclosed_in_f64_from_a_gradient_that_needs_more() {
    let cotangent = random(&[TOKENS.len(), WORDS], 1);
    let adam = Optimizer::new(AdamW::default()).unwrap();
    let step =
        |shift| within(1 << 10, Bound::Tight, &tied(shift, &cotangent).update(&adam).unwrap());
    // The shift changes the computed values, and not the exact ones.
    let (plain, shifted) = (step(0.0), step(1e30));
    assert_eq!((plain.precision(), shifted.precision() > 53), (53, true));
    for (key, found) in shifted.tensors() {
        let near = plain.get(key).unwrap();
        let gaps = (found.values() - near.values()).mapv(f64::abs) - found.bounds();
        assert!(
            gaps.iter()
                .zip(&near.bounds())
                .all(|(gap, slack)| gap.abs() <= slack + 1e-9 * found.error()),
            "{key}"
        );
        assert_eq!(found.status(), Status::Tight, "{key}");
    }
}
