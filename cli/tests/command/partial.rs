//! `ulpine judge --partial`, and gradients of weights that an exporter has rewritten.

use crate::judge::{JUDGE, SCALED, honest, offer};
use crate::text::File;
use crate::{Desk, X};

#[test]
fn a_partial_candidate_lists_all_that_was_not_judged() {
    let unused: String = (0..20).map(|n| format!("let buffer{n} f32[1]; ")).collect();
    let desk = Desk::with(&format!("{unused}{SCALED}"));
    let (y, partial) =
        (("output/y", &[2, 3][..], &honest()[..]), format!("{JUDGE} --grad --partial"));
    offer(&desk, &[y, ("grad/w", &[1], &[X.iter().sum()])]);
    desk.run(2, &format!("{JUDGE} --grad")).says("--partial");
    desk.run(0, &partial).says("NOT judged, since the candidate lacks them").says("`grad/c`");
    assert!(desk.json(0, &partial)["notes"].to_string().contains("`grad/c`"));
    desk.run(2, &format!("{partial} --budget grad/c=1")).says("applies to no result");
    offer(&desk, &[y, ("grad/w", &[1], &[7.0])]);
    desk.run(1, &partial).says("impossible");
    offer(&desk, &[y]);
    desk.run(2, &partial).says("is missing");
}

#[test]
fn a_gradient_that_the_file_lacks_is_refused() {
    let desk = Desk::with(SCALED);
    let (y, w) = (honest(), [X.iter().sum()]);
    offer(&desk, &[("output/y", &[2, 3], &y), ("grad/w", &[1], &w), ("grad/folded", &[1], &[0.0])]);
    for flag in ["", "--partial"] {
        desk.run(2, &format!("{JUDGE} --grad {flag}")).says("`grad/folded`").says("optimize=False");
    }
}

#[test]
fn a_weight_that_kept_its_name_but_not_its_meaning_is_not_accused() {
    const CALL: &str = "pkg.torch.onnx.fx_node";
    let model = "in x f32[2,3]; let a.w f32[1] {1}; let c f32[1] {0}; h = Mul x a.w; g = Mul h a.w;
        y = Add g c";
    let first = ("h", CALL, &b"(args = (%x, %p_a_w), kwargs = {})"[..]);
    let tied = ("g", CALL, &b"(args = (%h, %p_a_w), kwargs = {})"[..]);
    let merged = ("g", CALL, &b"(args = (%h, %p_b_w), kwargs = {})"[..]);
    let folded = ("g", "pkg.onnxscript.rewriter.rule_name", &b"FuseBatchNormIntoConv"[..]);
    let (desk, partial) = (Desk::with(model), format!("{JUDGE} --grad --partial"));
    // The gradient through the first product alone, which is wrong only if the weights are tied.
    let (y, w) = (("output/y", &[2, 3][..], &X[..]), [X.iter().sum()]);
    for (second, code) in [(tied, 1), (merged, 2), (folded, 2)] {
        desk.write("m.onnx", File::with_metadata(model, &[first, second]).unwrap().bytes);
        offer(&desk, &[y, ("grad/a.w", &[1], &w)]);
        assert_eq!(desk.run(code, &partial).err.contains("optimize=False"), code == 2);
        offer(&desk, &[y, ("grad/a.w", &[1], &w), ("grad/c", &[1], &[6.0])]);
        let whole = desk.run(1, &format!("{JUDGE} --grad"));
        assert_eq!(whole.out.contains("optimize=False"), code == 2);
        offer(&desk, &[y, ("grad/c", &[1], &[6.0])]);
        desk.run(0, &partial).says("`grad/a.w`");
        offer(&desk, &[y, ("param/a.w", &[1], &[1.0]), ("grad/a.w", &[1], &[2.0 * w[0]])]);
        desk.run(0, &partial);
    }
}
