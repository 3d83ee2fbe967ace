use ulpine::ndarray::{Array2, s};
use ulpine::prelude::*;
use ulpine::{Error, Limits, Looseness, Result, Status};

use crate::Deep;

fn with_memory<T>(memory: u64, body: impl FnOnce() -> T) -> T {
    Limits { memory, ..Limits::default() }.apply(body)
}

#[test]
fn a_step_over_the_memory_limit_is_refused_with_its_estimate() -> Result<()> {
    let mut model = Deep::<64>::new(4);
    let mut optimizer = Optimizer::new(AdamW::default())?;
    let batch = Deep::<64>::batch(8, 0);
    let error =
        with_memory(100_000, || model.bound_step::<f32>(&batch, cross_entropy, &mut optimizer))
            .unwrap_err();
    let Error::Memory { needed, limit: 100_000 } = error else { panic!("{error}") };
    // The values and bounds of four results for each parameter take 12 bytes an element.
    assert!((4 * 12 * 4 * 64 * 64..4_000_000).contains(&needed), "{error}");
    assert!(error.to_string().contains("MiB"), "{error}");
    assert_eq!(optimizer.updates(), 0);
    assert_eq!(Limits::current(), Limits::default());
    Ok(())
}

#[derive(Model)]
struct Outer;

#[forward]
impl Outer {
    fn forward(&self, column: Tensor![Batch; 1], row: Tensor![1, Seq]) -> Tensor![Batch, Seq] {
        column.matmul(row)
    }
}

#[test]
fn the_default_limit_refuses_a_huge_tensor_before_making_it() {
    let zeros = |shape| Array2::<f32>::zeros(shape);
    let inputs = (zeros((65_000, 1)), zeros((1, 65_000)));
    assert!(matches!(Outer.bound_output::<f32>(&inputs), Err(Error::Memory { .. })));
    assert!(matches!(Outer.predict::<f64>(&inputs), Err(Error::Memory { .. })));
}

#[test]
fn precision_stops_where_memory_would_run_out() -> Result<()> {
    let (model, x) = (Deep::<64>::new(30), Deep::<64>::batch(512, 0).0);
    let Err(Error::Memory { needed, .. }) = with_memory(0, || model.bound_output::<f32>(&x)) else {
        panic!("no memory is not enough");
    };
    let output = with_memory(needed, || model.bound_output::<f32>(&x))?;
    assert_eq!(output.status(), Status::Loose);
    assert!(
        matches!(output.report().looseness(), Some(Looseness::MemoryLimit(more)) if more > needed)
    );
    Ok(())
}

fn needed<T>(work: impl FnOnce() -> Result<T>) -> u64 {
    let Err(Error::Memory { needed, .. }) = with_memory(0, work) else {
        panic!("no memory is not enough");
    };
    needed
}

#[derive(Model)]
struct Head;

#[forward]
impl Head {
    fn forward(&self, x: Tensor![Batch; 600], table: Tensor![Seq; 600]) -> Tensor![Batch, Seq] {
        x.matmul(table.transpose())
    }
}

#[test]
fn a_large_transposed_table_counts_once_and_gives_the_bounds_of_its_parts() -> Result<()> {
    let mut rng = Rng::new(0);
    let [x, table] =
        [2, 4000].map(|rows| Array2::from_shape_simple_fn((rows, 600), || rng.uniform(1.0)));
    let bytes = size_of::<f32>() as u64 * table.len() as u64;
    let needed = needed(|| Head.bound_output::<f32>(&(&x, &table)));
    assert!((bytes..bytes * 3 / 2).contains(&needed), "{needed}");

    let whole = with_memory(needed, || Head.bound_output::<f32>(&(&x, &table)))?;
    assert_eq!(whole.status(), Status::Tight);
    // With a declared error it is not read in place, and is transposed whole.
    let copied = Head.bound_output::<f32>(&(&x, Approx::new(&table).with_error(1e-30)?))?;
    assert_eq!(whole.values(), copied.values());
    assert!((whole.bounds() - copied.bounds()).iter().all(|gap| gap.abs() < 1e-12));
    for rows in [0..100, 1750..1850, 3900..4000] {
        let part = Head.bound_output::<f32>(&(&x, table.slice(s![rows.clone(), ..])))?;
        assert_eq!(whole.values().slice(s![.., rows.clone()]).into_dyn(), part.values());
        assert_eq!(whole.bounds().slice(s![.., rows]).into_dyn(), part.bounds());
    }
    Ok(())
}

#[test]
fn the_enclosures_of_all_gradients_are_not_held_at_once() -> Result<()> {
    let (mut model, batch) = (Deep::<64>::new(30), Deep::<64>::batch(2, 0));
    let mut optimizer = Optimizer::new(Sgd::default())?;
    let needed = needed(|| model.bound_step::<f32>(&batch, cross_entropy, &mut optimizer));
    // A weight takes 4 bytes, and its gradient and its update 16 each. A ball would add 16.
    assert!(needed < (4 + 2 * 16 + 8) * 30 * 64 * 64, "{needed}");
    Ok(())
}
