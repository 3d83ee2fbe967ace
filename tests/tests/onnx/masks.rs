//! Huge addends that a sum may start from, and scores that a mask hides.

use ndarray::{Array4, aview1};
use ulpine::certificate::InputBox;
use ulpine::nn::{AttentionMask, scaled_dot_product_attention};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Evaluate, Result};

use crate::text::context;

fn bounds(text: &str, profile: &Profile) -> Vec<f64> {
    let bounds = context(text).bounds_under::<f32>(profile).unwrap();
    bounds["output/y"].bounds().into_iter().collect()
}

#[test]
fn a_sum_may_start_from_a_huge_bias_and_lose_every_term() {
    // Each term is just under half an ulp of the bias.
    let (bias, term) = (1.001 * 2_f32.powi(101), 0.98 * 2_f32.powi(77));
    assert_eq!(bias + term, bias);
    let cases = [
        ("1,64", "64,1", "y = Gemm x w b"),
        ("1,64", "64,1", "p = MatMul x w; y = Add b p"),
        ("1,64", "64,1", "p = MatMul x w; s = Add p b; let c f32[] {1}; y = Mul s c"),
        ("1,1,64", "1,1,64", "y = Conv x w b"),
    ];
    for (x, w, nodes) in cases {
        let text = format!(
            "in x f32[{x}] {{1}}; let w f32[{w}] {{{term:e}}}; let b f32[1] {{{bias:e}}}; {nodes}"
        );
        let share = 64.0 * f64::from(term) / bounds(&text, &Profile::any_order())[0];
        assert!((0.8..=1.0).contains(&share), "{nodes}: {share}");
    }
}

#[test]
fn the_lowest_number_is_still_a_mask_in_a_sum_that_starts_from_it() -> Result<()> {
    let lowest_bf16 = f32::from_bits(0xff7f_0000);
    let profiles = [
        (Profile::any_order(), f32::MIN),
        (Profile::tf32(), f32::MIN),
        (Profile::bf16(), lowest_bf16),
        (Profile::bf16_f32_sums(), lowest_bf16),
    ];
    let endings = ["z = Identity s", "z = Add s c", "z = Mul s c", "t = Add s c; z = Add t c"];
    for ((profile, mask), ending) in profiles.iter().flat_map(|own| endings.map(|end| (own, end))) {
        let model = context(&format!(
            "in x f32[1,64]; let w f32[64,2]; let m f32[2] {{0,{mask:e}}}; let c f32[] {{0.3}};
            s = Gemm x w m; {ending}; y = Softmax z"
        ));
        let ranges = model.ranges(&InputBox::new().range("x", -0.01..=0.01), profile)?;
        assert!(ranges["output/y"].highs()[[0, 1]] < 1e-30, "{}: {ending}", profile.name);
    }
    Ok(())
}

#[test]
fn a_hidden_score_that_overflows_leaves_its_row_unbounded() {
    let masks = ["is_causal=1", "m"];
    for (mask, (large, is_bounded)) in
        masks.into_iter().flat_map(|mask| [(mask, (1e20, false)), (mask, (1e10, true))])
    {
        let text = format!(
            "in q f32[1,1,2,1] {{{large:e},0}}; in k f32[1,1,2,1] {{0,{large:e}}};
            in v f32[1,1,2,1] {{1,2}}; let m bool[2,2] {{1,0,1,1}}; y = Attention q k v {mask}"
        );
        let rows = bounds(&text, &Profile::any_order());
        assert_eq!([rows[0].is_finite(), rows[1].is_finite()], [is_bounded, true], "{text}");
        assert!(bounds(&text, &Profile::ulpine())[0].is_finite(), "{text}");
    }
}

#[derive(Model)]
struct Causal {}

#[forward]
impl Causal {
    fn forward(&self, q: Tensor![1, 1, 2, 1], k: Tensor![1, 1, 2, 1]) -> Tensor![1, 1, 2, 1] {
        scaled_dot_product_attention(q, k, k, AttentionMask::causal())
    }
}

#[test]
fn so_it_does_in_the_typed_attention() -> Result<()> {
    let column = |x: [f32; 2]| -> Array4<f32> {
        aview1(&x).into_shape_with_order((1, 1, 2, 1)).unwrap().to_owned()
    };
    let context = Causal {}.context(&(column([1e20, 0.0]), column([0.0, 1e20])))?;
    let error = |profile| context.bounds_under::<f32>(&profile).map(|b| b.output.error());
    assert!(error(Profile::ulpine())?.is_finite() && error(Profile::any_order())?.is_infinite());
    Ok(())
}
