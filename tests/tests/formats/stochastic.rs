//! Stochastic rounding.

use ulpine::certificate::InputBox;
use ulpine::float::BinaryFormat;
use ulpine::formats::{Accumulated, BF16, Mixed, ScaledFormat};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Result, Status};
use ulpine_tests::BOUNDS;
use ulpine_tests::audit::Audit;
use ulpine_tests::formula::{Any, Trainable, only, vector};

use crate::{Function, OWN, compute};

#[derive(Model)]
struct Cast {
    #[model(skip)]
    format: BinaryFormat,
}

#[forward]
impl Cast {
    fn forward(&self, x: Any) -> Any {
        x.cast_stochastic(self.format, 0)
    }
}

/// Each pair of neighbours from 0 up, by their encodings.
fn neighbours(format: BinaryFormat) -> Vec<[f32; 2]> {
    let pairs =
        (0..1 << (format.width() - 1)).map(|code| [code, code + 1].map(|own| format.decode(own)));
    pairs.take_while(|pair| pair[1].is_finite()).collect()
}

#[test]
fn every_number_stays_and_every_gap_is_crossed_with_the_right_chance() {
    const DRAWS: usize = 400;
    let mut rng = Rng::new(0);
    for format in [BinaryFormat::E4M3, BinaryFormat::E5M2, OWN] {
        for share in [0.0, 0.125, 0.5, 0.75] {
            let (pairs, mut all) = (neighbours(format), 0);
            for &[low, high] in &pairs {
                let x = -(low + (high - low) * share);
                let results = [(); DRAWS].map(|()| -format.round_stochastic(x, &mut rng));
                assert!(results.iter().all(|y| [low, high].contains(y)), "{format} of {x}");
                let ups = results.iter().filter(|&&y| y == high).count();
                assert!(is_binomial(ups, DRAWS, share), "{format} of {x}: {ups}");
                all += ups;
            }
            assert!(is_binomial(all, DRAWS * pairs.len(), share), "{format} at {share}: {all}");
        }
    }
}

/// Whether `count` is within five deviations of what this `chance` gives.
fn is_binomial(count: usize, draws: usize, chance: f32) -> bool {
    let mean = draws as f32 * chance;
    (count as f32 - mean).abs() <= 5.0 * (mean * (1.0 - chance)).sqrt()
}

#[test]
fn the_ends_of_the_range_are_those_of_the_format() {
    let (e4m3, mut rng) = (BinaryFormat::E4M3, Rng::new(0));
    assert!(e4m3.round_stochastic(500.0, &mut rng).is_nan());
    assert_eq!(e4m3.saturating(true).round_stochastic(f32::INFINITY, &mut rng), 448.0);
    assert_eq!(e4m3.flushing_results(true).round_stochastic(0.005, &mut rng), 0.0);
    assert_eq!(BinaryFormat::F16.round_stochastic(-1e9, &mut rng), f32::NEG_INFINITY);
    assert!(BinaryFormat::BF16.round_stochastic(f32::NAN, &mut rng).is_nan());
}

#[test]
fn all_three_bounds_hold_in_every_gap_and_are_reached() -> Result<()> {
    let (e4m3, mut audit) = (BinaryFormat::E4M3, Audit::default());
    for format in
        [e4m3, BinaryFormat::E5M2, OWN, e4m3.saturating(true), e4m3.flushing_results(true)]
    {
        // Among many roundings of each, one goes the long way.
        let near_low = |[low, high]: [f32; 2]| [f64::from(low + (high - low) / 4.0); 48];
        let mut x = Vec::from_iter(neighbours(format).into_iter().flat_map(near_low));
        x.extend(format.saturates().then_some([1e4; 48]).into_iter().flatten());
        let (model, input) = (Cast { format }, vector(&x));
        let context = model.context(&input)?;
        for method in BOUNDS {
            audit.tensor(&context.bounds::<f32>(method)?.output, &input.values()).unwrap();
        }
        let errors = (model.predict::<f64>(&input)? - input.values::<f64>()).abs();
        let ranges = context.ranges(&InputBox::new(), &Profile::ulpine())?;
        let used = Vec::from_iter(errors / ranges.output.errors());
        for (x, used) in x.chunks(48).zip(used.chunks(48)) {
            let most = used.iter().copied().fold(0.0, f64::max);
            // All that may be flushed is charged the least normal number.
            let is_tiny = format.flushes_results() && x[0] < 8.0 * format.min_normal();
            let is_flushed_whole = (0.6..0.85).contains(&(x[0] / format.min_normal()));
            assert!(most <= 1.0, "{format} of {}", x[0]);
            assert!(most > 0.6 || is_tiny && !is_flushed_whole, "{format} of {}: {most}", x[0]);
        }
    }
    audit.assert_shares(50_000, 1.0, 0.99);
    Ok(())
}

#[test]
fn the_choices_follow_the_seed_and_differ_between_calls() {
    let x = [1.3; 64];
    let draw = |function: Function| compute::<f32>(function, &x, &[0.0]);
    let first: Function = |a, _| a.cast_stochastic(BinaryFormat::E4M3, 1);
    assert_eq!(draw(first), compute::<f64>(first, &x, &[0.0]));
    assert_ne!(draw(first), draw(|a, _| a.cast_stochastic(BinaryFormat::E4M3, 2)));
    let twice = draw(|a, _| {
        a.cast_stochastic(BinaryFormat::E4M3, 1) - a.cast_stochastic(BinaryFormat::E4M3, 1)
    });
    assert!(twice.iter().any(|&gap| gap != 0.0));
}

#[test]
fn a_block_rounded_stochastically_keeps_its_mean() {
    let y =
        compute::<f32>(|a, _| a.quantize(ScaledFormat::MXFP4.stochastic(0)), &[4.5; 4096], &[0.0]);
    assert!(y.iter().all(|y| [4.0, 6.0].contains(y)));
    assert!(is_binomial(y.iter().filter(|&&y| y == 6.0).count(), y.len(), 0.25));
}

#[test]
fn small_steps_move_bf16_weights_on_average_only_if_they_round_stochastically() -> Result<()> {
    let start = || Trainable::new([1.0; 1024], |p, _| p);
    let (batches, sum) = (vec![only(&[0.0]); 16], |y: Any, _: Any| y.sum());
    let mut sgd = Optimizer::new(Sgd { rate: 1.0 / 1024.0, weight_decay: 0.0 })?;
    let (mut nearest, mut stochastic) = (start(), start());
    nearest.bound_steps::<Accumulated<BF16>>(Bound::Tight, &batches, sum, &mut sgd.clone())?;
    assert!(nearest.p.values::<f32>().iter().all(|&p| p == 1.0));

    sgd = sgd.with_stochastic_rounding(BinaryFormat::BF16, 0);
    let run = stochastic.bound_steps::<Mixed<BF16>>(Bound::Tight, &batches, sum, &mut sgd)?;
    let p = stochastic.p.values::<f64>();
    let ulps = (1.0 - &p).sum() * 256.0;
    assert!(ulps.fract() == 0.0 && is_binomial(ulps as usize, 16 * 1024, 0.25), "{ulps}");
    // Each step draws anew. Otherwise a weight would move in all steps or in none.
    assert!(p.iter().all(|&p| p > 1.0 - 16.0 / 256.0));
    let exact = p.mapv(|_| Real::from_f64(1.0 - 16.0 / 1024.0)).into_dyn();
    Audit::default().tensor(&run.updated.p, &exact).unwrap();
    assert_eq!(run.updated.p.status(), Status::Tight);
    Ok(())
}
