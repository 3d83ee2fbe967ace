//! Fusing loops and reusing tiles changes no bit. `Real` follows the same plan as the other
//! scalars, so comparing with it would not show that.

use ndarray::{Array1, Array2, Axis, concatenate};
use ulpine::prelude::*;
use ulpine_tests::draw::{Draw, Side};
use ulpine_tests::formula::{Any, Formula};
use ulpine_tests::network::{Instruction, Network, Rows};
use ulpine_tests::operations::OPERATIONS;
use ulpine_tests::operations::Operation;
use ulpine_tests::trial::seeds;

/// Several tiles, and a partial one.
const ROWS: usize = 701;

/// One operation of a program, run by itself.
#[derive(Model)]
struct Alone {
    network: Network,
    #[model(skip)]
    operation: Operation,
}

#[forward]
impl Alone {
    fn forward(&self, a: Rows, b: Rows) -> Rows {
        (self.operation.1)(&self.network, a, b)
    }
}

/// Runs `operation` on less than a tile at a time, unless it mixes rows.
fn apply(network: &Network, operation: Operation, [a, b]: [&Array2<f32>; 2]) -> Array2<f32> {
    let rows = if ["gram", "sum", "mean"].contains(&operation.0) { ROWS } else { 80 };
    let alone = Alone { network: network.clone(), operation };
    let pieces = a.axis_chunks_iter(Axis(0), rows).zip(b.axis_chunks_iter(Axis(0), rows));
    let results: Vec<_> = pieces.map(|piece| alone.predict::<f32>(&piece).unwrap()).collect();
    concatenate(Axis(0), &Vec::from_iter(results.iter().map(|piece| piece.view()))).unwrap()
}

fn bits(value: f64) -> Option<u64> {
    (!value.is_nan()).then(|| value.to_bits())
}

#[test]
fn a_program_gives_the_bits_of_its_operations_run_one_by_one() {
    let (mut elements, mut numbers) = (0, 0);
    for seed in seeds(200, 60) {
        let mut draw = Draw::new(seed, Side::Stored);
        let network = Network::random(&mut draw, OPERATIONS, 12);
        let x: Array2<f32> = draw.tensor(&[ROWS, 3]).values().into_dimensionality().unwrap();
        let mut values = vec![x.clone(), &x * &network.row.values::<f32>()];
        for &Instruction { operation, other } in &network.program {
            values.push(apply(&network, operation, [&values[values.len() - 1], &values[other]]));
        }
        let expected = values[values.len() - 1].mapv(|value| bits(value.into())).into_dyn();

        let context = network.context(&x).unwrap();
        let plain = network.predict::<f32>(&x).unwrap().mapv(f64::from).into_dyn();
        let in_balls = context.bounds::<f32>(Bound::Running).unwrap().output.values();
        for found in [plain, in_balls] {
            assert!(found.mapv(bits) == expected, "seed {seed}: {}", network.listing());
        }
        elements += expected.len();
        numbers += expected.iter().flatten().count();
    }
    assert!(3 * numbers > 2 * elements, "only {numbers} of {elements} are numbers");
}

/// Lines of arithmetic: an operation, and the places of two earlier values.
#[derive(Model)]
struct Arithmetic {
    #[model(skip)]
    lines: Vec<[usize; 3]>,
}

/// Every value of the `lines`, from tensors or from numbers.
macro_rules! arithmetic {
    ($lines:expr, $inputs:expr) => {{
        let mut values = Vec::from($inputs);
        for &[operation, a, b] in $lines {
            let (a, b) = (values[a], values[b]);
            values.push(match operation {
                0..3 => a + b,
                3 => a - b,
                4 => a * b,
                5 => a / b,
                6..9 => a * 0.9,
                9 => a + 0.3,
                10 => a - 0.7,
                11 => a / 1.1,
                12 => (a * a).sqrt(),
                _ => a.abs(),
            });
        }
        let last = values.len() - 1;
        (values[last], values[last - 1], values[last / 2])
    }};
}

#[forward]
impl Arithmetic {
    fn forward(&self, a: Any, b: Any) -> (Any, Any, Any) {
        arithmetic!(&self.lines, [a, b])
    }
}

#[test]
fn arithmetic_that_stays_in_registers_has_the_bits_of_rusts_own() {
    let mut rng = Rng::new(0);
    let [a, b] = [(); 2].map(|()| Array1::from_shape_simple_fn(2100, || rng.uniform(2.0)));
    for seed in seeds(200, 300) {
        let mut draw = Draw::new(seed, Side::Stored);
        let lines = (2..4 + draw.below(60)).map(|count| {
            let mut operand = || match draw.below(4) {
                0 => draw.below(2),
                1 => draw.below(count),
                _ => count - 1 - draw.below(count.min(3)),
            };
            let [a, b] = [operand(), operand()];
            [draw.below(14), a, b]
        });
        let model = Arithmetic { lines: lines.collect() };
        let found = model.predict::<f32>(&(Approx::new(&a), Approx::new(&b))).unwrap();
        for index in [0, 63, 1000, 2047, 2099] {
            let expected = arithmetic!(&model.lines, [a[index], b[index]]);
            let found = (found.0[index], found.1[index], found.2[index]);
            let all_bits =
                |values: (f32, f32, f32)| <[f32; 3]>::from(values).map(|x| bits(x.into()));
            assert_eq!(all_bits(found), all_bits(expected), "seed {seed}: {:?}", model.lines);
        }
    }
}

/// The sum of `terms` in the documented tree.
fn tree_sum(mut terms: Vec<f32>) -> f32 {
    while terms.len() > 1 {
        let folded = terms.split_off(terms.len().div_ceil(2));
        terms.iter_mut().zip(folded).for_each(|(sum, term)| *sum += term);
    }
    terms[0]
}

#[test]
fn rows_that_share_a_loop_are_each_summed_in_their_own_tree() {
    let formula = Formula::new(|a: Any, _| {
        a.reshape_dyn::<Tensor![67, Seq]>().sum_along::<1>().reshape_dyn()
    });
    let mut rng = Rng::new(0);
    for length in (1..70).chain([196, 1023, 1025, 4096, 4097]) {
        let x = Array2::from_shape_simple_fn((67, length), || rng.uniform(1.0));
        let expected = x.map_axis(Axis(1), |row| f64::from(tree_sum(row.to_vec()))).into_dyn();
        let input = (Approx::new(&x), Approx::new(&x));
        let plain = formula.predict::<f32>(&input).unwrap().mapv(f64::from);
        assert_eq!(plain, expected, "{length} terms");
        assert_eq!(
            formula.bound::<f32>(Bound::Running, &input).values(),
            expected,
            "{length} terms"
        );
    }
}
