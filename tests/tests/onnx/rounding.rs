//! Rounding to an integer, which only imported models do.

use ndarray::array;
use ulpine::certificate::InputBox;
use ulpine::profile::Profile;
use ulpine::{Approx, Bound, Evaluate, Real, Status};
use ulpine_tests::{BOUNDS, for_each_scalar};

use crate::text::{File, context};

#[test]
fn every_scalar_rounds_alike() {
    let x = [
        -2.5,
        -1.5,
        -0.500_000_06,
        -0.499_999_97,
        -1e-30,
        0.499_999_97,
        0.5,
        1.0,
        2.5,
        8_388_609.0_f32,
    ];
    let functions = [
        ("y = Round x", f32::round_ties_even as fn(f32) -> f32),
        ("y = Floor x", f32::floor),
        ("y = Ceil x", f32::ceil),
        ("i = Cast x to=i32; y = Cast i to=f32", f32::trunc),
    ];
    for (nodes, function) in functions {
        let context =
            context(&format!("in x f32[10] {{{}}}; {nodes}", x.map(|x| x.to_string()).join(",")));
        for_each_scalar!(S => for method in BOUNDS {
            let y = &context.bounds::<S>(method).unwrap()["output/y"];
            assert_eq!(y.values().into_iter().collect::<Vec<_>>(), x.map(|x| f64::from(function(x))), "{nodes}");
            assert!(method == Bound::Running || y.error() == 0.0, "{nodes}");
        });
    }
}

/// The exact sum is just past a tie that the computed one is on.
#[test]
fn a_rounding_that_goes_the_other_way_is_an_error_of_one() {
    for tiny in ["1e-10", "1e-30"] {
        let context = context(&format!("in x f32[2] {{0.5,{tiny}}}; s = ReduceSum x; y = Round s"));
        assert_eq!(context.exact().unwrap()["output/y"][0], Real::from(1));
        let tight = context.bounds::<f32>(Bound::Tight).unwrap();
        assert_eq!(
            (tight["output/y"].values()[0], tight["output/y"].status()),
            (0.0, Status::Tight)
        );
        let running = context.bounds::<f32>(Bound::Running).unwrap();
        let under = context.bounds_under::<f32>(&Profile::any_order()).unwrap();
        for bounds in [tight, running, under] {
            assert!((1.0..1.01).contains(&bounds["output/y"].error()), "{bounds}");
        }
    }
}

/// 0.5 rounds to 0, and 0.5 + 3 to 4.
#[test]
fn a_wide_ball_reaches_one_past_its_radius() {
    let model = File::new("in x f32[]; y = Round x").load().unwrap();
    let error = |x: f32, declared| {
        let x = Approx::new(&array![x].into_shape_with_order(()).unwrap())
            .with_error(declared)
            .unwrap();
        let context = model.context([("x".into(), x)].into()).unwrap();
        let under = context.bounds_under::<f32>(&Profile::any_order());
        let own = BOUNDS.map(|method| context.bounds::<f32>(method));
        own.into_iter()
            .chain([under])
            .map(|bounds| bounds.unwrap()["output/y"].error())
            .collect::<Vec<_>>()
    };
    assert!(error(0.5, 3.0).iter().all(|error| (4.0..4.01).contains(error)));
    assert_eq!(error(0.25, 0.125), [0.0; 3]);
}

/// No enclosure of (√x)² is a point, and x is a half-integer.
#[test]
fn a_floor_is_decided_at_a_computed_half_integer() {
    for (nodes, expected) in [
        ("y = Floor s", [0.0, 2.0]),
        ("y = Ceil s", [1.0, 3.0]),
        ("i = Cast s to=i32; y = Cast i to=f32", [0.0, 2.0]),
    ] {
        let context =
            context(&format!("in x f32[2] {{0.5,2.5}}; r = Sqrt x; s = Mul r r; {nodes}"));
        assert!(context.exact().unwrap()["output/y"].iter().eq(&expected.map(Real::from_f64)));
        for method in BOUNDS {
            assert_eq!(context.bounds::<f32>(method).unwrap()["output/y"].error(), 0.0, "{nodes}");
        }
        let inputs = InputBox::new().range("x", 0.25..=0.75).cells(1);
        let ranges = context.ranges(&inputs, &Profile::any_order()).unwrap();
        assert_eq!(ranges["output/y"].error(), 0.0, "{nodes}");
    }
}

/// 0.75 has the floor 0, and 0.75 + 1.25 the floor 2.
#[test]
fn a_floor_moves_by_the_ceiling_of_its_radius() {
    let model = File::new("in x f32[1]; y = Floor x").load().unwrap();
    let x = Approx::new(&array![0.75_f32]).with_error(1.25).unwrap();
    let context = model.context([("x".into(), x)].into()).unwrap();
    let under = context.bounds_under::<f32>(&Profile::any_order());
    for bounds in BOUNDS.map(|method| context.bounds::<f32>(method)).into_iter().chain([under]) {
        assert!((2.0..2.01).contains(&bounds.unwrap()["output/y"].error()));
    }
}

#[test]
fn a_cast_out_of_range_is_unbounded() {
    let bounds = context("in x f32[3] {127.9,128,-128.9}; y = Cast x to=i8; out y i8")
        .bounds::<f32>(Bound::Tight)
        .unwrap();
    assert_eq!(bounds["output/y"].bounds(), array![0.0, f64::INFINITY, 0.0].into_dyn());
}
