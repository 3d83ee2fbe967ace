use ulpine::prelude::*;

fn join(a: Tensor![Batch; 3], b: Tensor![Batch; 5]) -> Tensor![Batch; 9] {
    a.concat(Along::<1>, b)
}

fn main() {}
