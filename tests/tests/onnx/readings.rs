//! Files that can be read in two ways, and special values.

use ndarray::array;
use ulpine::{Approx, Bound, Evaluate, Options, Status};
use ulpine_tests::assert_mentions;

use crate::text::{File, bytes, computed, context, integer, refusal};

#[test]
fn two_versions_of_the_default_opset_are_refused() {
    let with = |second| {
        let mut file = File::new("opset 13; in x f32[1,2,2]; y = Softmax x");
        file.bytes.extend(bytes(8, [bytes(1, "ai.onnx"), integer(2, second)].concat()));
        file.load()
    };
    assert_mentions(with(11).unwrap_err(), &["opset 13 and opset 11", "remove one"]);
    assert_eq!(with(13).unwrap().opset(), 13);
}

#[test]
fn an_empty_list_of_axes_squeezes_all_or_is_refused() {
    let summed = "let b f32[3] {10,20,30}; t = Add s b; y = ReduceSum t";
    let x = "in x f32[3,1] {1,2,3}";
    assert_eq!(computed(&format!("opset 11; {x}; s = Squeeze x axes=[]; {summed}")), [66.0]);
    let as_input = format!("{x}; let a i64[0]; s = Squeeze x a; {summed}");
    assert_mentions(refusal(&as_input), &["empty input of axes", "name the axes"]);
}

#[test]
fn an_input_overrides_an_initializer_from_version_4_on() {
    let mut file = File::new("in x f32[1] {5}; in w f32[1] {3}; let w f32[1] {2}; y = Mul x w");
    let result = |file: &File| file.context()?.runtime::<f32>().map(|all| all["output/y"].sum());
    file.bytes.extend(integer(1, 3));
    assert_mentions(result(&file).unwrap_err(), &["no input `w`"]);
    file.bytes.extend(integer(1, 4));
    assert_eq!((result(&file).unwrap(), file.load().unwrap().optional_inputs().len()), (15.0, 1));
    let backward = file.context().unwrap().backward(&Approx::new(&array![1_f32])).unwrap();
    assert_eq!(backward.runtime::<f32>().unwrap()["grad/input/w"].sum(), 5.0);
    file.inputs.remove("w");
    assert_eq!(result(&file).unwrap(), 10.0);
}

#[test]
fn a_mask_of_one_column_is_broadcast_or_refused() {
    let nodes = "in x f32[1,1,3,2]; let m bool[3,1] {1}; y = Attention x x x";
    assert_eq!(computed(&format!("{nodes} m")), computed(nodes));
    assert_mentions(refusal(&format!("opset 24; {nodes} m")), &["mask of one column", "opset 23"]);
}

#[test]
fn a_pointer_in_place_of_external_data_is_named() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("w"), "version https://git-lfs.github.com/spec/v1\n")
        .unwrap();
    // The pointer is long enough to be read as these weights.
    let error = File::new("let w f32[2] location=w; y = Neg w").load_in(folder.path()).unwrap_err();
    assert_mentions(error, &["`w` is a Git LFS pointer", "git lfs pull"]);
}

#[test]
fn a_fractional_scale_sets_the_step() {
    let start = "in x f32[3] {0,3,6}; let s f32[1] {1.5}";
    let near = |text: &str, expected: &[f32]| {
        let y = computed(text);
        assert!(
            y.len() == expected.len() && y.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5),
            "{y:?}"
        );
    };
    near(&format!("{start}; y = Resize x _ s mode=linear"), &[0.0, 1.5, 3.5, 5.5]);
    near(&format!("opset 10; {start}; y = Resize x s mode=linear"), &[0.0, 2.0, 4.0, 6.0]);
    near(&format!("opset 10; {start}; y = Resize x s"), &[0.0, 0.0, 3.0, 6.0]);
    let corners = format!("{start}; y = Resize x _ s coordinate_transformation_mode=align_corners");
    assert_mentions(refusal(&corners), &["runtimes differ", "give sizes"]);
}

#[test]
fn a_label_of_length_1_broadcasts_in_a_sum() {
    let text = "in a f32[2] {1,2}; let b f32[1,2] {10,100}; y = Einsum a b equation=j,jk->k";
    assert_eq!(computed(text), [30.0, 300.0]);
}

#[test]
fn powers_have_the_special_values_of_c() {
    let special = [f32::NEG_INFINITY, -2.0, -1.0, -0.5, -0.0, 0.0, 0.5, 1.0, 3.0, f32::INFINITY];
    for x in special {
        let found = computed(&format!(
            "in x f32[] {{{x:?}}}; in e f32[10] {}; y = Pow x e",
            crate::text::listed(&special)
        ));
        for (y, exponent) in found.into_iter().zip(special) {
            let expected = x.powf(exponent);
            let is_near = (y - expected).abs() <= 1e-6 * expected.abs() && expected.is_finite();
            assert!(
                y == expected || is_near || y.is_nan() && expected.is_nan(),
                "{x}^{exponent} = {y}"
            );
        }
    }
}

#[test]
fn a_mask_survives_a_format_with_no_infinity() {
    let options = Options { arithmetic: "e4m3".parse().ok(), ..Options::default() };
    for mask in [
        "in m f32[3] {0,-inf,0}",
        "let c bool[3] {1,0,1}; let z f32[] {0}; let h f32[] {-inf}; m = Where c z h",
    ] {
        let model = context(&format!("in x f32[2,3]; {mask}; s = Add x m; y = Softmax s"));
        let bounds = model.bound(&options).unwrap();
        assert_eq!(bounds["output/y"].status(), Status::Tight, "{bounds}");
        assert_eq!(bounds["output/y"].values()[[1, 1]], 0.0);
    }
    let overflow = context("in x f32[1] {-300}; y = Add x x").bound(&options).unwrap();
    assert_mentions(overflow, &["overflow"]);
}

#[test]
fn rounding_to_a_small_float_counts_as_error() {
    let model = context("in x f32[3] {0.3,100,-1000}; c = Cast x to=f8uz; y = Cast c to=f32");
    let y = &model.bounds::<f32>(Bound::Tight).unwrap()["output/y"];
    assert_eq!(Vec::from_iter(y.values()), [0.3125, 96.0, -240.0]);
    assert!((760.0..768.0).contains(&y.error()));
    for (mode, expected) in
        [("up", [2.0, 2.0, 4.0]), ("down", [1.0, 1.0, 4.0]), ("nearest", [1.0, 2.0, 4.0])]
    {
        let text = format!(
            "in x f32[3] {{1.4,1.5,4}}; c = Cast x to=e8 round_mode={mode}; y = Cast c to=f32"
        );
        assert_eq!(computed(&text), expected);
    }
}
