//! Branches, loops, functions and sequences.

use ulpine::{Bound, Evaluate};
use ulpine_tests::assert_mentions;

use crate::text::{computed, context, refusal};

const X: &str = "in x f32[2] {2,3}";

#[test]
fn only_the_branch_that_is_taken_is_imported() {
    // The other one has shapes that do not fit.
    let graphs = "graph a _ -> p; p = Mul n x; end; graph b _ -> p; let w f32[3]; p = Add x w; end";
    let with = |c| {
        format!(
            "{X}; in c bool[] {{{c}}}; {graphs}; y = If c then_branch=@a else_branch=@b; n = Neg x; out y f32"
        )
    };
    assert_eq!(computed(&with(1)), [-4.0, -9.0]);
    assert_mentions(refusal(&with(0)), &["`make_y` (If): node `make_p` (Add)"]);
    let computed = format!(
        "{X}; {graphs}; n = ReduceSum x; c = Cast n to=bool; y = If c then_branch=@a else_branch=@b"
    );
    assert_mentions(refusal(&computed), &["(If)", "depends on a float input"]);
}

#[test]
fn a_loop_ends_by_its_count_or_by_its_condition() {
    let body = "graph g i,c,a -> d,b,a; b = Mul a x; let two i64[] {2}; d = Less i two; end";
    let start =
        format!("{X}; let yes bool[] {{1}}; let two i64[] {{2}}; let none i64[] {{0}}; {body}");
    assert_eq!(computed(&format!("{start}; y = Loop _ yes x body=@g")), [16.0, 81.0]);
    assert_eq!(
        computed(&format!("{start}; z,y = Loop two yes x body=@g; out y f32")),
        [2.0, 3.0, 4.0, 9.0]
    );
    let plain = "graph g i,c,a -> c,b; b = Mul a x; end";
    assert_eq!(computed(&format!("{start}; {plain}; y = Loop none _ x body=@g")), [2.0, 3.0]);
    assert_mentions(
        refusal(&format!("{start}; y = Loop _ _ x body=@g")),
        &["give the loop the condition"],
    );
}

#[test]
fn a_scan_follows_its_axes_and_directions() {
    let text =
        "in x f32[2,3] {1,2,3,10,20,30}; let s f32[2] {0}; graph g a,b -> c,c; c = Add a b; end;
        z,y = Scan s x body=@g num_scan_inputs=1 scan_input_axes=[1] scan_input_directions=[1]
        scan_output_axes=[-1] scan_output_directions=[1]; out y f32";
    assert_eq!(computed(text), [6.0, 5.0, 3.0, 60.0, 50.0, 30.0]);
}

#[test]
fn each_call_of_a_function_has_its_own_attributes_and_inputs() {
    let functions =
        "function F a,low -> b; n = Neg a; r = LeakyRelu n alpha=$slope; b = Clip r low; end;
        function G a -> b; b = local.F a slope=$rate; end";
    assert_eq!(computed(&format!("{X}; {functions}; y = local.G x rate=0.5")), [-1.0, -1.5]);
    // With no `rate`, the operator has its default.
    assert_eq!(computed(&format!("{X}; {functions}; y = local.G x")), [-0.02, -3.0 * 0.01]);
    let clipped = format!("{X}; let m f32[] {{-5}}; {functions}; y = local.F x m slope=2.0");
    assert_eq!(computed(&clipped), [-4.0, -5.0]);
    assert_mentions(
        refusal(&format!("{X}; function F a -> b; b = Add a x; end; y = local.F x")),
        &["reads `x`"],
    );
    assert_mentions(
        refusal(&format!("{X}; function F a -> b; b = Det a; end; y = local.F x")),
        &["`Det`"],
    );
}

#[test]
fn a_node_inside_a_function_is_named_with_its_call() {
    let model =
        context(&format!("{X}; function F a -> b; n = Neg a; b = Sqrt n; end; y = local.F x"));
    assert_mentions(model.bounds::<f32>(Bound::Tight).unwrap(), &["`make_y/make_b` (Sqrt"]);
}

#[test]
fn what_never_ends_is_refused() {
    let forever =
        format!("{X}; let yes bool[] {{1}}; graph g i,c,a -> c,a; end; y = Loop _ yes x body=@g");
    assert_mentions(refusal(&forever), &["limit of 65536 rounds"]);
    let recursive = format!("{X}; function F a -> b; b = local.F a; end; y = local.F x");
    assert_mentions(refusal(&recursive), &["limit of 32 deep"]);
    let call =
        |k: usize| format!("function F{k} a -> b; c = local.F{0} a; b = local.F{0} c; end;", k + 1);
    let doubling: String = (0..30).map(call).collect();
    let doubling = format!("{X}; {doubling} function F30 a -> a; end; y = local.F0 x");
    assert_mentions(refusal(&doubling), &["limit of 65536"]);
}

#[test]
fn sequences_are_cut_changed_and_joined() {
    let start = "in x f32[5] {1,2,3,4,5}; let two i64[] {2}; let zero i64[] {0}; let back i64[] {-2}; s = SplitToSequence x two";
    let with = |nodes: &str| computed(&format!("{start}; {nodes}"));
    assert_eq!(with("y = SequenceAt s back"), [3.0, 4.0]);
    assert_eq!(
        with("t = SequenceErase s; y = ConcatFromSequence t axis=1 new_axis=1"),
        [1.0, 3.0, 2.0, 4.0]
    );
    let moved = "a = SequenceAt s two; t = SequenceErase s zero; u = SequenceInsert t a zero";
    assert_eq!(with(&format!("{moved}; y = ConcatFromSequence u axis=0")), [5.0, 3.0, 4.0, 5.0]);
    let mapped = "graph g a -> b; b = ReduceSum a; end; t = SequenceMap s body=@g";
    assert_eq!(with(&format!("{mapped}; y = ConcatFromSequence t axis=0")), [3.0, 7.0, 5.0]);
    assert_eq!(with("n = SequenceLength s; y = Gather x n"), [4.0]);
    assert_mentions(refusal(&format!("{start}; y = Relu s")), &["not a sequence"]);
    assert_mentions(
        refusal(&format!("{start}; n = SequenceLength s; y = SequenceAt s n")),
        &["index 3"],
    );
}
