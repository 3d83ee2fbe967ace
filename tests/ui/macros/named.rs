use ulpine::prelude::*;

#[derive(Model)]
struct Probe;

#[forward]
impl Probe {
    fn forward(&self, mut x: Tensor![4]) -> Tensor![4] {
        #[named]
        let h = x.relu();
        #[named]
        let h = h.square();
        #[named]
        let (a, b) = (h, x);
        for _ in 0..2 {
            #[named]
            let step = a * b;
            x = x + step;
        }
        x
    }
}

fn main() {}
