use ulpine::prelude::*;

fn join(a: Tensor![Batch; 3, 8], b: Tensor![Batch; 5, 9]) {
    a.concat(Along::<1>, b);
}

fn main() {}
