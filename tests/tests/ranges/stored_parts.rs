//! Sums whose parts are rounded to the storage format.

use ulpine::certificate::InputBox;
use ulpine::float::BinaryFormat;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Error, Result};
use ulpine_tests::formula::{Any, Formula, dot};

use crate::{Function, at, floats, used};

/// Each profile, the same with f32 sums, and their format.
fn sixteen_bits() -> [(Profile, Profile, BinaryFormat); 2] {
    [
        (Profile::bf16(), Profile::bf16_f32_sums(), BinaryFormat::BF16),
        (Profile::f16(), Profile::f16_f32_sums(), BinaryFormat::F16),
    ]
}

/// Half an ulp of 1.
fn unit(format: BinaryFormat) -> f32 {
    1.0 / (1 << format.precision()) as f32
}

/// An inner product with these terms, 32 to a part.
fn in_parts(parts: &[&[f32]]) -> (Approx, Approx) {
    let padded = |part: &&[f32]| [part, &vec![0.0; 32 - part.len()][..]].concat();
    let terms: Vec<f32> = parts.iter().flat_map(padded).collect();
    (floats(&terms), floats(&vec![1.0; terms.len()]))
}

/// `computed` uses most of the bound under `profile`, and is outside the range under `sharper`.
#[track_caller]
fn assert_needed(
    function: Function,
    input: &(Approx, Approx),
    computed: f64,
    [profile, sharper]: [&Profile; 2],
) {
    let exact = Formula::new(function).exact(input);
    let share = used(&at(function, input, profile), &[computed], &exact, &profile.name);
    assert!(share > 0.6, "{share} under {}", profile.name);
    let sharper = at(function, input, sharper);
    assert!(!(sharper.low()..=sharper.high()).contains(&computed));
}

#[test]
fn each_part_that_is_added_in_place_may_be_lost() {
    for (profile, sharper, format) in sixteen_bits() {
        let small = [unit(format) * 127.0 / 128.0];
        let parts = [&[&[1.0][..]], &[&small[..]; 15][..]].concat();
        assert_needed(dot, &in_parts(&parts), 1.0, [&profile, &sharper]);
        // The same beside a bias that the first part starts from.
        let biased: Function = |a, b| dot(a, b) + 1.0;
        assert_needed(biased, &in_parts(&[&small[..]; 16]), 1.0, [&profile, &sharper]);
    }
}

#[test]
fn parts_that_cancel_keep_their_roundings() {
    for (profile, sharper, format) in sixteen_bits() {
        let [under, over] = [127.0, 129.0].map(|share| unit(format) * share / 128.0);
        let computed = format.round((1.0 + under).into()) + format.round((-1.0 - over).into());
        let input = in_parts(&[&[1.0, under], &[-1.0, -over]]);
        assert_needed(dot, &input, computed, [&profile, &sharper]);
    }
}

/// The inner products of `N` equal pieces, added up.
fn in_pieces<const N: usize>(a: Any, b: Any) -> Any {
    let rows: Tensor<(Size<N>, Size<1>, Seq)> = a.reshape_dyn();
    let columns: Tensor<(Size<N>, Seq, Size<1>)> = b.reshape_dyn();
    rows.matmul(columns).sum().reshape_dyn()
}

#[test]
fn merged_products_are_split_as_one() {
    let ones = floats(&[1.0; 48]);
    for (profile, sharper, format) in sixteen_bits() {
        // In parts of 32 and 16, the first is rounded to 1.
        let mut terms = [0.0; 48];
        (terms[0], terms[24], terms[47]) = (unit(format) * 127.0 / 128.0, 1.0, -1.0);
        let apart = (floats(&terms[..24]), floats(&terms[24..]));
        let added: Function = |a, b| dot(a, a * 0.0 + 1.0) + dot(b, b * 0.0 + 1.0);
        for (function, input) in [(added, apart), (in_pieces::<2>, (floats(&terms), ones.clone()))]
        {
            let exact = Formula::new(function).exact(&input);
            assert!(used(&at(function, &input, &profile), &[0.0], &exact, &profile.name) > 0.2);
            assert!(at(function, &input, &sharper).low() > 0.0);
        }
    }
}

#[test]
fn merged_products_have_a_part_for_each_32_of_their_terms() {
    for (profile, sharper, format) in sixteen_bits() {
        // Half of the pieces are all 0, and still lengthen the sum.
        let small = [unit(format) * 127.0 / 128.0];
        let parts = [&[&[1.0][..]], &[&small[..]; 15][..]].concat();
        assert_needed(in_pieces::<32>, &in_parts(&parts), 1.0, [&profile, &sharper]);
        for (terms, is_split) in [(32, false), (34, true)] {
            let input = (floats(&vec![1.0; terms]), floats(&vec![1.0; terms]));
            let [own, sharp] =
                [&profile, &sharper].map(|own| at(in_pieces::<2>, &input, own).error());
            assert_eq!(own > sharp, is_split, "{terms} terms");
        }
    }
}

#[test]
fn a_short_product_and_a_plain_sum_are_not_split() {
    let total: Function = |a, _| a.sum().reshape_dyn();
    for (profile, sharper, _) in sixteen_bits() {
        for (function, terms, is_split) in
            [(dot as Function, 32, false), (dot, 33, true), (total, 99, false)]
        {
            let input = (floats(&vec![1.0; terms]), floats(&vec![1.0; terms]));
            let [own, sharp] = [&profile, &sharper].map(|own| at(function, &input, own).error());
            assert_eq!(own > sharp, is_split, "{terms} terms");
        }
    }
}

#[test]
fn a_part_may_overflow_where_the_sum_does_not() -> Result<()> {
    let ranges = |input, profile| {
        Formula::new(dot).context(&input)?.ranges(&InputBox::new().cells(1), &profile).map(drop)
    };
    let cancelling = |size| in_parts(&[&[size; 2], &[-size; 2]]);
    assert!(matches!(ranges(cancelling(32_768.0), Profile::f16()), Err(Error::Hazard { .. })));
    ranges(cancelling(32_768.0), Profile::f16_f32_sums())?;
    ranges(cancelling(32_000.0), Profile::f16())
}

#[test]
fn a_finite_mask_may_overflow_a_stored_part_of_the_scores() -> Result<()> {
    let ranges = |scores: Function, features: usize, mask: f32, profile| {
        let input = (floats(&vec![0.125; features]), floats(&[mask]));
        Formula::new(scores).context(&input)?.ranges(&InputBox::new().cells(1), &profile).map(drop)
    };
    let is_hazard = |outcome| matches!(outcome, Err(Error::Hazard { .. }));
    let plain: Function = |a, mask| dot(a, a) + mask;
    assert!(is_hazard(ranges(plain, 33, -65_504.0, Profile::f16())));
    ranges(plain, 32, -65_504.0, Profile::f16())?;
    ranges(plain, 33, -65_504.0, Profile::f16_f32_sums())?;
    // A scale that may be folded in charges the mask too with roundings to f16.
    let scaled: Function = |a, mask| dot(a, a) * 0.3 + mask;
    assert!(is_hazard(ranges(scaled, 8, -65_504.0, Profile::f16_f32_sums())));
    for (scores, mask) in [(plain, f32::NEG_INFINITY), (scaled, f32::NEG_INFINITY), (scaled, -1e4)]
    {
        ranges(scores, 33, mask, Profile::f16())?;
    }
    Ok(())
}

#[test]
fn simulations_split_their_products_and_stay_in_range() -> Result<()> {
    let mut rng = Rng::new(0);
    let mut normal = || floats(&Vec::from_iter((0..700).map(|_| rng.normal(1.0))));
    let input = (normal(), normal());
    let scaled: Function = |a, b| (dot(a, b) + 0.3) * 1.7;
    for (profile, sharper, _) in sixteen_bits() {
        for function in [dot, scaled] {
            let formula = Formula::new(function);
            let (context, exact) = (formula.context(&input)?, formula.exact(&input));
            let (ranged, mut split) = (at(function, &input, &profile), Vec::new());
            for seed in 0..16 {
                let computed = context.simulate(&profile, seed)?.output;
                used(&ranged, &[computed.sum()], &exact, &profile.name);
                split
                    .extend((computed != context.simulate(&sharper, seed)?.output).then_some(seed));
            }
            assert!(split.len() >= 2 && split.iter().all(|seed| seed % 2 == 1), "{split:?}");
        }
    }
    Ok(())
}
