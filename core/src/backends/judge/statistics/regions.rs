//! Tests the standardised errors in each region of a tensor, from the whole to one element.

use super::limits::Limits;
use super::partitions::{Partition, Partitions};
use crate::backends::judge::evidence::{Statistic, Test};
use crate::backends::judge::usual::Deviations;
use crate::numbers::data::Buffer;

/// The scale of a smaller region says no more than the size of its errors does.
const FEWEST_FOR_A_SCALE: f32 = 16.0;
/// The root mean square of a rounding's relative error, in unit roundoffs.
const ONE_ROUNDING: f64 = 0.42;

/// For each partition, a number for each region.
type ByRegion = Vec<Vec<f32>>;

/// The regions of one tensor, and their errors in sound runs.
pub(super) struct Regions {
    partitions: Partitions,
    /// The exact values times the unit roundoff, in deviations, and the sums of their squares.
    values: (Buffer<f32>, ByRegion),
    /// For each run, the sums of the squared errors, and of the errors times the values.
    seen: Vec<[ByRegion; 2]>,
}

impl Regions {
    pub fn new(dims: &[usize], deviations: &Deviations) -> Self {
        let (partitions, unit) = (Partitions::new(dims), deviations.grid.unit());
        let values = deviations.in_deviations(&Buffer::mapped(&deviations.centres, |x| x * unit));
        let energies = partitions.sums(&values, &values);
        Self { partitions, values: (values, energies), seen: Vec::new() }
    }

    fn sums(&self, scores: &[f32]) -> [ByRegion; 2] {
        [scores, &self.values.0].map(|other| self.partitions.sums(scores, other))
    }

    /// Takes in the standardised errors of a sound run.
    pub fn see(&mut self, scores: &[f32]) {
        self.seen.push(self.sums(scores));
    }

    /// For each partition, its worst region in `scores`, and last the `worst` element. A judgement
    /// tests so many `tensors`.
    pub fn test(
        &self,
        scores: &[f32],
        worst: usize,
        (limits, tensors): (Limits, usize),
    ) -> Vec<Test> {
        let (kinds, mut tests) = (tensors * (3 * self.partitions.all.len() + 1), Vec::new());
        let [squares, leanings] = self.sums(scores);
        for (index, partition) in self.partitions.all.iter().enumerate() {
            tests.push(self.test_sizes(index, &squares[index], limits, kinds));
            if partition.lengths.len() > 1 && partition.lengths[0] >= FEWEST_FOR_A_SCALE {
                tests.extend(self.test_scales(index, &leanings[index], limits, kinds));
            }
        }
        tests.push(Test {
            statistic: Statistic::Element,
            region: self.partitions.region(None, worst),
            score: scores[worst].abs().into(),
            limit: limits.of_sizes(kinds * scores.len())(independent_variance(1.0).sqrt()),
        });
        tests
    }

    /// The root mean square in each region of the partition `index`, from its sum of `squares`.
    fn test_sizes(&self, index: usize, squares: &[f32], limits: Limits, kinds: usize) -> Test {
        let (partition, limit) =
            (&self.partitions.all[index], limits.of_sizes(kinds * squares.len()));
        let size =
            |squares: &[f32], at: usize| f64::from((squares[at] / partition.lengths[at]).sqrt());
        let in_runs = |at| variance(self.seen.iter().map(|run| size(&run[0][index], at)));
        let variances = Vec::from_iter((0..squares.len()).map(in_runs));
        let pooled = variances.iter().sum::<f64>() / squares.len() as f64;
        let each =
            variances.iter().zip(&partition.lengths).enumerate().map(|(at, (own, &length))| {
                (size(squares, at), limit(own.max(pooled).max(independent_variance(length)).sqrt()))
            });
        self.worst(partition, partition.statistic, each)
    }

    /// How much each region of the partition `index` has a scale of its own: the worst one, and all
    /// together. A wrong total or deviation gives a row that, and hardly adds to its errors' size.
    fn test_scales(
        &self,
        index: usize,
        leanings: &[f32],
        limits: Limits,
        kinds: usize,
    ) -> [Test; 2] {
        let (partition, count) = (&self.partitions.all[index], leanings.len());
        let deviation = |(at, &energy): (usize, &f32)| {
            let in_runs = self.seen.iter().map(|run| f64::from(run[1][index][at]).powi(2));
            let (in_runs, energy) =
                (in_runs.sum::<f64>() / self.seen.len() as f64, f64::from(energy));
            // A rewriting may give any region a factor with a rounding of its own.
            let variance = in_runs.max(energy + (ONE_ROUNDING * energy).powi(2));
            // A smaller energy may have underflowed.
            variance.max(f32::MIN_POSITIVE.into()).sqrt()
        };
        let deviations = Vec::from_iter(self.values.1[index].iter().enumerate().map(deviation));
        let scores = |leanings: &[f32]| {
            Vec::from_iter(leanings.iter().zip(&deviations).map(|(&own, by)| f64::from(own) / by))
        };
        let size = |leanings: &[f32]| {
            (scores(leanings).iter().map(|own| own * own).sum::<f64>() / count as f64).sqrt()
        };
        let limit = limits.of_sizes(kinds * count)(independent_variance(2.0).sqrt());
        let spread = variance(self.seen.iter().map(|run| size(&run[1][index])));
        let together = Test {
            statistic: Statistic::RegionScales,
            region: self.partitions.region(Some(partition), 0),
            score: size(leanings),
            limit: limits.of_sizes(kinds)(spread.max(independent_variance(count as f32)).sqrt()),
        };
        let each = scores(leanings).into_iter().map(|own| (own, limit));
        [self.worst(partition, Statistic::RegionScale, each), together]
    }

    /// From the score and the limit of `each` region.
    fn worst(
        &self,
        partition: &Partition,
        statistic: Statistic,
        each: impl Iterator<Item = (f64, f64)>,
    ) -> Test {
        let excess = |(_, (score, limit)): &(usize, (f64, f64))| score.abs() / limit;
        let worst = each.enumerate().max_by(|a, b| excess(a).total_cmp(&excess(b)));
        let (at, (score, limit)) = worst.expect("a tensor has elements");
        Test { statistic, region: self.partitions.region(Some(partition), at), score, limit }
    }
}

fn variance(values: impl Iterator<Item = f64>) -> f64 {
    let [count, sum, squares] =
        values.fold([0.0; 3], |[count, sum, squares], x| [count + 1.0, sum + x, squares + x * x]);
    (squares - sum * sum / count).max(0.0) / (count - 1.0)
}

/// Of the root mean square of `count` independent scores. Normal numbers would have half of it, but
/// their deviations are estimates too.
fn independent_variance(count: f32) -> f64 {
    1.0 / f64::from(count)
}
