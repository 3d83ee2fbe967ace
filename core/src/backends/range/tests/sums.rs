//! The rules for sums, against the inequalities that `terms.rs` and `product.rs` derive.

use super::*;
use crate::backends::profile::Direction;
use crate::backends::range::product::{Chain, find_partners, multiply};
use crate::backends::range::terms::{Summing, Terms};
use crate::kernel::Matrix;
use crate::numbers::ball::U;
use crate::numbers::float::{BinaryFormat, power_of_two};

/// Sums whose terms have one sign, cancel, are tiny, or are almost all 0.
fn sums() -> [Vec<Span>; 6] {
    let wide = |x: f64| Span::new(x, x + x.abs() / 4.0, x.abs() / 1024.0);
    [
        &[1.5, 0.25, 3.0, 0.125][..],
        &[-1.5, -0.25, -3.0],
        &[5.0, -2.75, -3.0, 0.5, 0.0],
        &[0.75, 0.0, -7.0],
        &[3e-7, -5e-7, 1e-7],
        &[0.0, 1.75],
    ]
    .map(|terms| terms.iter().map(|&x| wide(x)).collect())
}

fn terms_of(x: &[Span]) -> Terms {
    x.iter().fold(Terms::default(), |sum, &x| sum + Terms::single(x))
}

fn total(x: &[Span], each: impl Fn(&Span) -> f64) -> Exact {
    x.iter().fold(exact(0.0), |sum, x| sum + each(x))
}

#[track_caller]
fn assert_masses(terms: Terms, [above, below, exposure]: [Exact; 3]) {
    assert_rounded_up(terms.above, above, terms);
    assert_rounded_up(terms.below, below, terms);
    assert_rounded_up(terms.exposure, exposure, terms);
}

#[test]
fn terms_keep_their_masses_through_signs_scales_and_narrowing() {
    let narrow = Rounder::new(Some(BinaryFormat::F16), Underflow::Flush);
    let (u, eta) = constants(narrow);
    for x in sums() {
        let terms = terms_of(&x);
        let (above, below) = (total(&x, |x| x.high.max(0.0)), total(&x, |x| -x.low.min(0.0)));
        let exposure = total(&x, |x| if x.is_zero() { 0.0 } else { x.size().max(1.0) });
        assert_eq!(terms.count, x.iter().filter(|x| !x.is_zero()).count() as f64);
        assert_masses(terms, [above, below, exposure]);
        assert_masses(-terms, [below, above, exposure]);
        assert_eq!((-terms).sum, -terms.sum);

        for scale in [Span::new(0.25, 0.5, 0.0), Span::new(-5.0, -3.0, 0.125)] {
            let ([rising, falling], size) = if scale.low > 0.0 {
                ([above, below], scale.high)
            } else {
                ([below, above], -scale.low)
            };
            let scaled = terms.scaled(scale);
            assert_masses(scaled, [rising * size, falling * size, exposure * size.max(1.0)]);
            assert_eq!(scaled.sum, terms.sum * scale);
            assert_rounded_up(scaled.peak, total(&x, |x| x.size()) * size.max(1.0), scale);
        }

        let grown = |mass: Exact| if mass.to_f64() > 0.0 { mass * (u + 1.0) + eta } else { mass };
        let (narrowed, sum) = (terms.narrowed(narrow), terms.sum);
        assert_masses(narrowed, [above, below, exposure].map(grown));
        assert_rounded_up(narrowed.peak, grown(exact(terms.peak)), sum);
        let moved = |end: f64| u * end.abs() + eta;
        assert_ordered((moved(sum.high) + sum.high).min(grown(above)), narrowed.sum.high, sum);
        assert_ordered((moved(sum.low) - sum.low).min(grown(below)), -narrowed.sum.low, sum);
        assert_rounded_up(narrowed.sum.error, moved(sum.size()) + sum.error, sum);
    }
}

#[test]
fn a_folded_scale_meets_its_formula() {
    let factors = Rounder::new(Some(BinaryFormat::F16), Underflow::Gradual);
    let (u, eta) = constants(factors);
    let plain = Summing::plain(Rounder::new(Some(BinaryFormat::F32), Underflow::Gradual));
    let twice = Summing { relative: 0.125, ..plain }.scaled(factors, 0.0).scaled(factors, 0.25);
    let truncating = Summing::plain(plain.rounder.toward(Direction::TowardZero));
    for merged in [twice.merge(truncating), truncating.merge(twice)] {
        assert_rounded_up(merged.relative, u.times(8).and(0.125).and(0.25), "relative");
        assert_rounded_up(merged.folded_underflow.unwrap(), eta * 10.0, "underflow");
        assert_eq!(merged.rounder, truncating.rounder);
    }
}

#[test]
fn a_finished_sum_meets_its_formula() {
    let f16 = |underflow| Rounder::new(Some(BinaryFormat::F16), underflow);
    let summings = [
        (f16(Underflow::Gradual), 0.0, None),
        (f16(Underflow::Flush), 0.125, None),
        (f16(Underflow::Gradual).toward(Direction::TowardZero), 1e-3, None),
        (f16(Underflow::Gradual), 1e-3, Some(1e-6)),
    ];
    let coarse = Rounder::new(Some(BinaryFormat::E5M2), Underflow::Gradual);
    let extras = [(0.0, 0.0, 0.0), (0.25, 3.0, 0.0), (0.0, 0.0, 1.0), (0.0, 0.0, 30.0)];
    for ((rounder, relative, folded_underflow), (least_normal, partner, splits)) in
        summings.into_iter().flat_map(|summing| extras.map(|extra| (summing, extra)))
    {
        for terms in sums().map(|x| Terms { partner, splits, ..terms_of(&x) }) {
            let ((u, eta), Terms { sum, above, below, count, .. }) = (constants(rounder), terms);
            let splits = splits.min(count);
            let (stored, stored_eta) =
                if splits > 0.0 { constants(coarse) } else { (exact(0.0), exact(0.0)) };
            let gamma =
                u.times(count as usize - 1).and(relative).and(stored.times(splits as usize + 1));
            let cuts = u * count * least_normal;
            let per_term = eta * (u * 2.0 + 1.0);
            let underflows = match folded_underflow {
                Some(folding) => (per_term + folding + cuts + stored_eta * 3.0) * terms.exposure,
                None => per_term * count + cuts * partner + stored_eta * 3.0 * splits,
            } * (gamma + 1.0);
            let mass = exact(above) + below;
            let drift = gamma * mass + underflows;
            let partial = drift + above.max(below);
            let is_nearest = rounder.direction == Direction::Nearest;
            let last = if is_nearest { partial.min(drift + sum.size()) } else { partial };
            let loss = |size: Exact| match folded_underflow {
                Some(_) => u * size,
                None => exact(rounder.loss(size.to_f64())),
            };
            let rounding = loss(partial) * (count - 2.0).max(0.0)
                + loss(last) * (count - 1.0).min(1.0)
                + (gamma + 1.0) * relative * mass
                + (stored * (mass + drift + partial * splits)).min(drift)
                + underflows;
            let outward = |end: f64, opposed: f64| {
                let by_terms = gamma * (exact(opposed) * 2.0 + end.abs()) + underflows;
                let moved = if gamma.to_f64() < 1.0 { rounding.min(by_terms) } else { rounding };
                (moved + end).min(if opposed == 0.0 { 0.0 } else { f64::MAX })
            };

            let storage = Some(coarse);
            let is_rescaled = folded_underflow.is_some();
            let summing =
                Summing { rounder, relative, folded_underflow, least_normal, storage, is_rescaled };
            let ours = terms.finish(summing, f64::INFINITY);
            let case = (terms, rounder, relative);
            assert_rounded_up(ours.error, (rounding + sum.error).min(ours.width()), case);
            assert_rounded_up(ours.high, outward(sum.high, above), case);
            assert_rounded_up(-ours.low, outward(-sum.low, below), case);
        }
    }
}

#[test]
fn a_sum_is_unbounded_if_any_arrangement_may_overflow() {
    let rounder = Rounder::new(Some(BinaryFormat::F16), Underflow::Gradual);
    let finish = |x: &[f64], summing| {
        terms_of(&x.iter().map(|&x| Span::point(x)).collect::<Vec<_>>()).finish(summing, 0.0)
    };
    let (plain, folding) = (Summing::plain(rounder), Summing::plain(rounder).scaled(rounder, 0.0));
    assert!(!finish(&[4e4, -4e4, 4e4], plain).is_bounded());
    // The first three round up to 65,504, although all four add up to less than that.
    assert!(!finish(&[65_440.0, 17.0, 17.0, 17.0], plain).is_bounded());
    assert!(finish(&[32_730.0, -32_730.0], plain).is_bounded());
    assert!(!finish(&[32_730.0, -32_730.0], folding).is_bounded());
}

#[test]
fn a_stored_part_must_fit_whichever_scales_are_applied() {
    let [rounder, storage] = [BinaryFormat::F32, BinaryFormat::F16]
        .map(|own| Rounder::new(Some(own), Underflow::Gradual));
    let summing =
        Summing { storage: Some(storage), ..Summing::plain(rounder) }.scaled(rounder, 0.0);
    let finish = |size: f64| {
        let term = Terms::single(Span::point(size));
        let scaled = term.plus(term, true).scaled(Span::point(0.25)).scaled(Span::point(4.0));
        scaled.finish(summing, f64::INFINITY)
    };
    assert!(finish(8000.0).is_bounded() && !finish(8200.0).is_bounded());
}

#[test]
fn only_a_stored_addition_of_two_parts_counts_as_a_split() {
    let (term, zero) = (Terms::single(Span::point(1.0)), Terms::default());
    let pair = term.plus(term, true);
    let sums = [
        pair.plus(pair, true),
        pair.plus(pair, false),
        pair.plus(zero, true),
        zero.plus(term, true),
    ];
    assert_eq!(sums.map(|sum| sum.splits), [3.0, 2.0, 1.0, 0.0]);
}

#[test]
fn merged_products_have_the_parts_of_their_total_length() {
    let product = |length| Terms::single(Span::point(1.0)).in_parts(length, 32);
    for lengths in [&[24, 24][..], &[16, 16], &[32, 1], &[40, 56, 1], &[5; 40], &[64, 64]] {
        let merged = lengths.iter().fold(Terms::default(), |sum, &length| sum + product(length));
        assert_eq!(merged.splits + 1.0, lengths.iter().sum::<usize>().div_ceil(32) as f64);
    }
    let stored = product(20).plus(product(20), true);
    assert_eq!([stored.splits, (stored + product(20)).splits], [1.0, 2.0]);
}

fn dot(a: &[Span], b: &[Span], chain: Option<Chain>) -> (Terms, f64) {
    let mut out = [Default::default()];
    multiply(Matrix::row_major(a, 1, a.len()), Matrix::row_major(b, b.len(), 1), chain, &mut out);
    out[0]
}

#[test]
fn a_product_has_the_terms_of_its_factors() {
    let b = [(-2.0, 3.0), (0.25, 0.5), (-4.0, -1.5), (0.0, 2.0), (1.0, 9.0)];
    let b = b.map(|(low, high)| Span::new(low, high, 0.125));
    for a in sums() {
        let (ours, _) = dot(&a, &b[..a.len()], None);
        let each: Vec<Span> = a.iter().zip(b).map(|(&a, b)| a * b).collect();
        let pairs = || a.iter().zip(b).filter(|(a, _)| !a.is_zero());
        let sum = |term: fn(&Span, Span) -> Exact| {
            pairs().fold(exact(0.0), |sum, (a, b)| sum + term(a, b))
        };
        // The slack of f64, for each term and the few operations that make one.
        let slack = exact(2.0 * U).times(a.len() + 8);
        let (above, below) = (total(&each, |x| x.high.max(0.0)), total(&each, |x| -x.low.min(0.0)));
        let exposure = sum(|a, b| exact(a.size().max(1.0)) * b.size().max(1.0));
        assert_masses(ours, [above, below, exposure].map(|mass| mass * (slack + 1.0)));
        assert_eq!(ours.count, pairs().count() as f64);
        let error = sum(|a, b| exact(a.size()) * b.error + exact(a.error) * b.size());
        assert_rounded_up(ours.sum.error, error * (slack + 1.0), &a);
        assert_rounded_up(ours.sum.high, total(&each, |x| x.high), &a);
        assert_rounded_up(-ours.sum.low, -total(&each, |x| x.low), &a);
    }
}

#[test]
fn products_that_underflow_in_f64_are_still_enclosed() {
    for (a, b) in [(1e-200, 1e-200), (-1e-200, 1e-200), (5e-324, -0.25)] {
        let (ours, _) = dot(&[Span::point(a)], &[Span::point(b)], None);
        assert_holds(ours.sum, [exact(a) * b; 2], (a, b));
        let (ours, _) = dot(&[Span::new(0.0, 1.0, a.abs())], &[Span::point(b)], None);
        assert_holds(ours.sum, [exact(a.abs()) * b, exact(0.0)], (a, b));
    }
}

#[test]
fn each_element_of_a_product_is_that_of_its_row_and_column() {
    let x: Vec<Span> = (0..3 * 11).map(|i| Span::point(f64::from(i * i % 17))).collect();
    let (a, b) = (Matrix::row_major(&x[..15], 5, 3), Matrix::row_major(&x, 11, 3).transposed());
    let mut out = [Default::default(); 5 * 11];
    multiply(a, b, None, &mut out);
    for (i, (terms, _)) in out.into_iter().enumerate() {
        assert_eq!(terms.sum, dot(&x[i / 11 * 3..][..3], &x[i % 11 * 3..][..3], None).0.sum);
    }
}

#[test]
fn a_subnormal_factor_has_the_largest_partner_on_the_other_side() {
    let min_normal = power_of_two(-14);
    let (tiny, ordinary) = ([min_normal / 4.0, 3.0, -2.0], [5.0, -7.0, 0.5]);
    let (zero, least) = ([0.0, 3.0, -2.0], [min_normal, 3.0, -2.0]);
    for (a, b, partner) in [
        (tiny, ordinary, 7.0),
        (ordinary, tiny, 7.0),
        (zero, ordinary, 0.0),
        (least, ordinary, 0.0),
    ] {
        let (a, b) = (a.map(Span::point), b.map(Span::point));
        let mut out = [dot(&a, &b, None)];
        let factors = [Matrix::row_major(&a, 1, 3), Matrix::row_major(&b, 3, 1)];
        find_partners(factors, min_normal, &mut out);
        assert_eq!((Terms::default() + out[0].0).partner, partner, "{a:?} {b:?}");
    }
}

/// Each step rounds the partial sum, plus what f64 leaves unsure of it and all that was lost before.
/// In these rows that reaches the next binade only if every part of it is counted.
#[test]
fn a_chain_loses_half_an_ulp_of_what_it_has_computed() {
    let (coarse, large) = (BinaryFormat::E5M2, 1.5 * power_of_two(20));
    let rows: [(_, &[f64]); _] = [
        (coarse, &[1.5, 0.375, 0.0, 0.0625]),
        (coarse, &[-1.25, -0.59375]),
        (coarse, &[1.0, 1.0]),
        (coarse, &[1.96875]),
        (BinaryFormat::F32, &[large, 0.9375 - power_of_two(-32) - large]),
        (BinaryFormat::F32, &[1.0 - 26.0 * U]),
    ];
    for ((format, row), rounds_products) in rows.into_iter().flat_map(|x| [(x, false), (x, true)]) {
        let rounder = Rounder::new(Some(format), Underflow::Gradual);
        let slack = exact(2.0 * U).times(row.len() + 8);
        let lost = |size: Exact| rounder.loss((size * (slack + 1.0)).to_f64());
        let (mut sum, mut mass, mut loss) = (exact(0.0), exact(0.0), 0.0);
        for &term in row.iter().filter(|&&term| term != 0.0) {
            (sum, mass) = (sum + term, mass + term.abs());
            loss += if rounds_products { lost(exact(term.abs())) } else { 0.0 };
            loss += lost(sum.abs() + slack * mass + loss);
        }
        let a: Vec<Span> = row.iter().map(|&x| Span::point(x)).collect();
        let chain = Some(Chain { rounder, rounds_products });
        assert_rounded_up(dot(&a, &vec![Span::point(1.0); a.len()], chain).1, loss, row);
    }
}
