use ulpine::prelude::*;

fn scope() {
    #[derive(Model)]
    #[budgets(case = case, loss = 1e-6)]
    struct Probe;

    #[forward]
    impl Probe {
        fn forward(&self, x: Tensor![4]) -> Tensor![4] {
            x
        }
    }

    fn case() -> ulpine::Result<Step<Probe>> {
        Err(ulpine::Error::Invalid("no data".into()))
    }
}

fn main() {}
