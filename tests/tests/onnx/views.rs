//! Stored tensors that a product reads through a view, and tensors that are cut into many parts.

use ulpine::{Bound, Evaluate, Result, Status};
use ulpine_tests::BOUNDS;

use crate::text::{context, with_gradients};

/// Two negations make a computed tensor of `w`, whose view is then copied.
#[test]
fn a_view_of_stored_weights_multiplies_as_its_copy_does() -> Result<()> {
    let cases = [
        ("3,4", "5,4", "t = Transpose v; y = MatMul x t"),
        ("4,3", "4,5", "t = Transpose v; y = MatMul t x"),
        ("3,5", "5,4", "t = Transpose v; y = Gemm x t transB=1"),
        ("2,3,4", "2,5,4", "t = Transpose v perm=[0,2,1]; y = MatMul x t"),
        ("3,2,4", "4,3,5", "t = Transpose v perm=[1,0,2]; y = MatMul x t"),
        ("3,2,2,4", "2,3,4,5", "t = Transpose v perm=[1,0,2,3]; y = MatMul x t"),
        ("3,2,2,4", "2,3,5,4", "t = Transpose v perm=[1,0,3,2]; y = MatMul x t"),
        ("2,6", "4,6", "t = Transpose v; let s i64[2] {6,4}; r = Reshape t s; y = MatMul x r"),
        ("2,4", "4,6", "t = Transpose v; let s i64[2] {4,6}; r = Reshape t s; y = MatMul x r"),
        ("3,2,2,4", "3,1,4,5", "y = MatMul x v"),
        ("3,2,6", "2,2,3", "y = Conv x v"),
    ];
    for (x, w, nodes) in cases {
        let [viewed, copied] = ["v = Identity w", "n = Neg w; v = Neg n"]
            .map(|v| context(&format!("in x f32[{x}]; let w f32[{w}]; {v}; {nodes}")));
        let [viewed, copied] = [with_gradients(&viewed)?, with_gradients(&copied)?];
        for bound in BOUNDS {
            let narrow = [viewed.bounds::<f32>(bound)?, copied.bounds::<f32>(bound)?];
            let wide = [viewed.bounds::<f64>(bound)?, copied.bounds::<f64>(bound)?];
            for [ours, theirs] in [narrow, wide] {
                for (key, ours) in ours.report().tensors() {
                    let theirs = theirs.report().get(key).unwrap();
                    assert_eq!(ours.values(), theirs.values(), "{key} of {nodes}");
                    let gap = (ours.error() - theirs.error()).abs();
                    assert!(gap <= 0.02 * ours.error(), "{key} of {nodes}");
                    assert!(bound == Bound::Running || ours.status() == Status::Tight);
                }
            }
        }
    }
    Ok(())
}

#[test]
fn each_of_many_parts_is_its_own_slice() -> Result<()> {
    let lengths: Vec<usize> = (0..37).map(|part| 1 + part % 3).collect();
    let names: Vec<String> = (0..lengths.len()).map(|part| format!("p{part}")).collect();
    let (whole, listed) = (lengths.iter().sum::<usize>(), format!("{lengths:?}").replace(' ', ""));
    let outputs: String = names.iter().map(|name| format!("out {name} f32;")).collect();
    let text = format!(
        "in x f32[2,{whole}]; let n i64[37] {{{}}}; {} = Split x n axis=1; y = Identity x; {outputs} out y f32",
        listed.trim_matches(['[', ']']),
        names.join(",")
    );
    let (found, mut start) = (context(&text).bounds::<f32>(Bound::Tight)?, 0);
    let x = found["output/y"].values();
    for (name, length) in names.iter().zip(lengths) {
        let expected = x.slice(ndarray::s![.., start..start + length]).into_dyn();
        assert_eq!(found[&format!("output/{name}")[..]].values(), expected);
        start += length;
    }
    Ok(())
}
