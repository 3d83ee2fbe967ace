//! Verdicts on the pieces of a model, and their summaries.

use ndarray::{Array1, Array2, Axis};
use ulpine::float::BinaryFormat;
use ulpine::judge::{Candidate, Label, Summary, Verdict};
use ulpine::onnx::ElementType;
use ulpine::profile::Format;
use ulpine::{Approx, Options, Rng};

use crate::built::{F32, builder, context, operation};

fn label(own: &str, key: &str, module: &str, order: i64) -> (String, Label) {
    (own.into(), Label { key: key.into(), module: module.into(), order })
}

/// A tanh in `module`, whose results are multiplied by `factor`.
fn piece(module: &str, order: i64, factor: f32) -> Summary {
    let mut rng = Rng::new(order as u64);
    let x = Array1::from_shape_simple_fn(200, || rng.normal(1.0));
    let program = context(builder(F32, operation("Tanh", &["x"], &[])), Approx::new(&x));
    let candidate = Candidate::new().with("output/y", &x.mapv(|x| x.tanh() * factor));
    let labels = [label("output/y", &format!("named/{module}"), module, order)].into();
    program.judge_piece(&candidate, &labels, &Options::default()).unwrap().summary()
}

#[test]
fn the_first_wrong_piece_speaks_for_all_in_whatever_order_they_come() {
    let pieces = vec![piece("c", 2, 1.5), piece("a", 0, 1.0), piece("b", 1, 1.001)];
    let sent = serde_json::to_string(&pieces).unwrap();
    let all = Summary::join(serde_json::from_str(&sent).unwrap()).unwrap();
    assert_eq!(Some(&all), Summary::join(pieces.into_iter().rev().collect()).as_ref());
    assert_eq!((all.verdict, all.pieces), (Verdict::Impossible, 3));
    assert_eq!(
        Vec::from_iter(all.tensors.iter().map(|own| &*own.key)),
        ["named/a", "named/b", "named/c"]
    );
    assert!(all.to_string().contains("First wrong: the forward pass of `b`, where `named/b`"));
    assert_eq!(all.first_wrong.unwrap().module.as_deref(), Some("b"));

    assert!(Summary::join(vec![piece("a", 0, 1.0), piece("b", 1, 1.0)]).unwrap().passes());
    assert_eq!(Summary::join(Vec::new()), None);
}

#[test]
fn a_gradient_whose_cotangents_cancel_passes_in_a_piece_if_it_is_small() {
    let mut rng = Rng::new(0);
    let seed = Array2::from_shape_simple_fn((64, 8), || rng.normal(1.0));
    let seed = &seed - seed.mean_axis(Axis(0)).unwrap();
    let mut biased = builder(F32, operation("Add", &["x", "b"], &[]));
    biased.weight("b", F32, Approx::new(&Array1::<f32>::zeros(8)));
    let program = context(biased, Approx::new(&seed)).backward(&Approx::new(&seed)).unwrap();
    let verdicts = |gradient: f32| {
        let gradient = Array1::from_elem(8, gradient);
        let candidate = Candidate::new().with("output/y", &seed).with("grad/b", &gradient);
        let (labels, options) = ([label("grad/b", "grad/b", "", 0)].into(), Options::default());
        let whole = program.judge(&candidate, &options).unwrap();
        [whole, program.judge_piece(&candidate, &labels, &options).unwrap()]
            .map(|own| own.verdict())
    };
    assert_eq!(verdicts(0.0), [Verdict::Inconclusive, Verdict::Consistent]);
    assert!(verdicts(1e-3).iter().all(|&own| own >= Verdict::Suspicious));
}

#[test]
fn a_stored_sum_that_cancels_among_small_ones_is_no_fault() {
    const ROWS: usize = 6;
    const COLUMNS: usize = 400;
    let bf16 = |x: f32| BinaryFormat::BF16.round(x.into()) as f32;
    let mut rng = Rng::new(0);
    let mut terms = Array2::from_shape_simple_fn((ROWS, COLUMNS), || bf16(rng.normal(1e-3)));
    terms.column_mut(0).assign(&ndarray::array![300.0, 1.25, 0.875, -299.0, 0.5, -1.0].mapv(bf16));
    let element = ElementType::Float(Format::BF16);
    let mut gather = builder(element, operation("Gather", &["x", "at"], &[]));
    let at = Array2::from_shape_fn((ROWS, COLUMNS), |(_, column)| column as i64);
    gather.constant("at", ElementType::Int(64), Approx::new(&at));
    let forward = context(gather, Approx::new(&Array1::<f32>::zeros(COLUMNS)));
    let program = forward.backward(&Approx::new(&terms)).unwrap();

    let verdict = |factor: f32| {
        let sums = terms.fold_axis(Axis(0), 0.0, |&sum, &term| bf16(sum + term));
        let candidate =
            Candidate::new().with("output/y", &Array2::<f32>::zeros((ROWS, COLUMNS))).with_format(
                "grad/input/x",
                &Approx::new(&sums.mapv(|x| bf16(x * factor))),
                Format::BF16,
            );
        program.judge(&candidate, &Options::default()).unwrap().verdict()
    };
    assert!(verdict(1.0) < Verdict::Suspicious && verdict(1.2) >= Verdict::Suspicious);
}
