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
    let zeros = |shape| ulpine::ndarray::Array2::<f32>::zeros(shape);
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
