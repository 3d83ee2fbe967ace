use ulpine::prelude::*;

fn bias() -> Param<(Batch,)> {
    Param::filled(0.0)
}

fn main() {}
