use ulpine::prelude::*;

type Empty = Tensor![Batch; 0];
type Fractional = Tensor![2.5, 0];
type TwoSemicolons = Tensor![Batch; 3; 4];
type TooManyAxes = Tensor![1, 2, 3, 4, 5, 6, 7];
type MissingComma = Indices![Batch Seq];

fn main() {}
