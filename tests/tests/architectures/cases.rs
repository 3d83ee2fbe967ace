//! Known numerical faults, each under its `id` in `fixtures/numerics.json`.

use ndarray::{Array, Array2, array, aview1};
use ulpine::float::BinaryFormat;
use ulpine::formats::{BF16, Mixed};
use ulpine::prelude::*;
use ulpine::{Result, Status};
use ulpine_tests::case::Case;
use ulpine_tests::formula::{Formula, only};
use ulpine_tests::{BOUNDS, for_each_scalar};

use crate::subject::shaped;

#[test]
fn attention_masked_row() {
    let case = Case::new("attention_masked_row");
    let input = (Approx::new(&aview1(&case.input("x"))), Approx::new(&array![[0., 0.], [1., 1.]]));
    let by_hand = Formula::new(|x, allowed| {
        let x = shaped!(x => 2, 1);
        let allowed = shaped!(allowed => 2, 2).greater(0.0);
        allowed.select(x.matmul_transposed(x), f64::NEG_INFINITY).softmax().matmul(x).reshape_dyn()
    });
    let built_in = Formula::new(|x, allowed| {
        let x = shaped!(x => 1, 1, 2, 1);
        let mask = AttentionMask::allowing(shaped!(allowed => 2, 2).greater(0.0));
        shaped!(scaled_dot_product_attention(x, x, x, mask) => 2, 1).reshape_dyn()
    });
    for method in BOUNDS {
        let plain = by_hand.bound::<f32>(method, &input);
        case.assert_covers("/exact", &plain);
        let ours = built_in.bound::<f32>(method, &input);
        assert_eq!([ours.values()[[0, 0]], ours.bounds()[[0, 0]]], [0.0; 2]);
        assert_eq!(ours.values()[[1, 0]], plain.values()[[1, 0]]);
        assert!((plain.error_lower()..1e-6).contains(&ours.bounds()[[1, 0]]), "{ours:?}");
    }
}

#[test]
fn a_query_with_no_key_gives_exact_zeros_under_every_scalar() {
    let hidden = Formula::new(|x, _| {
        let x = shaped!(x => 1, 1, 2, 1);
        let mask = AttentionMask::padding(shaped!(x => 1, 2).greater(0.0));
        scaled_dot_product_attention(x, x, x, mask).reshape_dyn()
    });
    for method in BOUNDS {
        for_each_scalar!(S => {
            let results = hidden.bound_gradients::<S>(method, &only(&[1.0, 2.0]));
            for zeros in [&results.output, &results.grad.input.a] {
                assert_eq!([zeros.magnitude(), zeros.error()], [0.0; 2], "{results}");
            }
        }; Real, FP32, IEEE32Exec, f32, f64, BF16, ulpine::formats::E4M3);
    }
}

#[test]
fn max_ties() {
    let case = Case::new("max_ties");
    let maxima = [
        Formula::new(|x, _| shaped!(x => 4).max_along::<0>().reshape_dyn()),
        Formula::new(|x, _| MaxPool1d::<4>.forward(shaped!(x => 1, 1, 4)).reshape_dyn()),
        Formula::new(|x, _| MaxPool2d::<2>.forward(shaped!(x => 1, 1, 2, 2)).reshape_dyn()),
    ];
    for (max, method) in maxima.iter().flat_map(|max| BOUNDS.map(|method| (max, method))) {
        let tied = max.bound_gradients::<f32>(method, &only(&case.input("x")));
        case.assert_covers("/pytorch_f32/max_pool", &tied.grad.input.a);
        assert_eq!(tied.grad.input.a.error(), 0.0);
        assert!(tied.report().kinks().iter().any(|kink| kink.hit > 0), "{tied}");
        let among_losers = max.bound_gradients::<f32>(method, &only(&[1.0, 1.0, 2.0, 0.0]));
        assert!(among_losers.report().kinks().is_empty(), "{among_losers}");
    }
}

#[test]
fn rope_bf16_position() {
    let case = Case::new("rope_bf16_position");
    assert_eq!([case.input("pos"), case.input("freq")], [[1027.0], [1.0]]);
    let cast = Formula::new(|position, freq| (position.cast(BinaryFormat::BF16) * freq).cos());
    // The first feature of (1, 0), once it is turned, is the angle's cosine.
    let built_in = Formula::new(|x, _| {
        shaped!(x => 1, 2).rotary(10_000.0, 1027).slice::<1, 1>(0).reshape_dyn()
    });
    let unit = only(&[1.0, 0.0]);
    for method in BOUNDS {
        let wrong = [
            cast.bound::<f32>(method, &case.pair("pos", "freq")),
            built_in.bound::<BF16>(method, &unit),
        ];
        for wrong in wrong {
            case.assert_covers("/exact", &wrong);
            assert!(wrong.error() > 1.9, "{wrong:?}");
        }
        let mixed = built_in.bound::<Mixed<BF16>>(method, &unit);
        case.assert_covers("/exact", &mixed);
        assert!(mixed.error() < 0.004, "{mixed:?}");
    }
}

#[test]
fn batch_size_dependence() -> Result<()> {
    let case = Case::new("batch_size_dependence");
    let kernel = Array::from(case.input("w"));
    let weight = Param::new(&kernel.broadcast((64, 1, 4)).unwrap())?;
    let model = Filter(Conv1d { weight, bias: None });
    let outputs = [1, 2, 16].map(|batch| {
        let ones = Array::<f32, _>::ones((batch, 1, 4));
        let output = model.context(&ones)?.bounds::<f32>(Bound::Tight)?.output.clone();
        case.assert_covers("/exact", &output);
        assert_eq!(output.status(), Status::Tight);
        Ok(output.values())
    });
    let outputs = outputs.into_iter().collect::<Result<Vec<_>>>()?;
    assert!(outputs.iter().flatten().all(|&y| y == outputs[0][[0, 0, 0]]));
    Ok(())
}

#[derive(Model)]
struct Filter(Conv1d<1, 64, 4>);

#[forward]
impl Filter {
    fn forward(&self, x: Tensor![Batch; 1, 4]) -> Tensor![Batch; 64, 1] {
        self.0.forward(x)
    }
}

/// Attention whose only parameter is a bias of the keys, which softmax cannot see.
#[derive(Model)]
struct KeyBias {
    bias: Param![1],
}

#[forward]
impl KeyBias {
    fn forward(&self, qkv: Tensor![3, 3]) -> Tensor![3] {
        let [q, k, v] = [0, 1, 2].map(|row| shaped!(qkv.slice::<0, 1>(row) => 1, 1, 3, 1));
        scaled_dot_product_attention(q, k + self.bias.tensor(), v, AttentionMask::none()).reshape()
    }
}

#[test]
fn adam_noise_key_bias() -> Result<()> {
    let case = Case::new("adam_noise_key_bias");
    let qkv = ["q", "k", "v"].map(|name| case.input(name)).concat();
    let batch = (Array2::from_shape_vec((3, 3), qkv).unwrap(), array![0.0]);
    let (start, rate, epsilon) = (case.input("b"), case.input("lr")[0], case.input("eps")[0]);
    let mut model = KeyBias { bias: Param::new(&aview1(&start))? };
    let mut adam = Optimizer::new(AdamW { rate, epsilon, weight_decay: 0.0, ..AdamW::default() })?;
    let step =
        model.bound_step::<f32>(&batch, |y: Tensor![3], _: Tensor![1]| y.sum(), &mut adam)?;

    case.assert_covers("/exact/grad", &step.grad.bias);
    assert!(step.grad.bias.magnitude() > 0.0 && step.grad.bias.error() < 1e-5, "{step}");
    // The exact step is 0, so all of the one that was taken is error.
    let taken = (step.updated.bias.values()[0] - start[0]).abs();
    assert!(taken > 0.5 * rate, "{step}");
    assert!((taken..=1.01 * taken).contains(&step.updated.bias.error()), "{step}");
    Ok(())
}
