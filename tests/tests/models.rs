//! What the macros make of models: names, mirrors, layer paths and inputs.

#![deny(warnings)]

use ulpine::Forward;
use ulpine::ndarray::array;
use ulpine::prelude::*;

fn names(model: &impl Model) -> Vec<String> {
    model.params().iter().map(|(name, _)| name).collect()
}

fn scaling(factor: f32) -> Linear<1, 1> {
    Linear { weight: Param::filled(factor), bias: Param::filled(0.0) }
}

#[derive(Model)]
struct Gain {
    gain: Param![],
}

fn gain(value: f32) -> Gain {
    Gain { gain: Param::filled(value) }
}

fn value(param: &Approx) -> f32 {
    param.values::<f32>().sum()
}

#[test]
fn containers_are_named_as_in_pytorch() {
    #[derive(Model)]
    struct Net {
        array: [Gain; 2],
        list: Vec<Gain>,
        present: Option<Gain>,
        absent: Option<Gain>,
        pair: (Gain, Box<Gain>),
    }

    let net = Net {
        array: [gain(0.0), gain(1.0)],
        list: vec![gain(2.0)],
        present: Some(gain(3.0)),
        absent: None,
        pair: (gain(4.0), Box::new(gain(5.0))),
    };
    let layers = ["array.0", "array.1", "list.0", "present", "pair.0", "pair.1"];
    assert_eq!(names(&net), layers.map(|layer| format!("{layer}.gain")));
    let params = net.params();
    let by_field = [
        &params.array[0],
        &params.array[1],
        &params.list[0],
        params.present.as_ref().unwrap(),
        &params.pair.0,
        &params.pair.1,
    ];
    assert_eq!(by_field.map(|layer| value(&layer.gain)), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    assert!(params.absent.is_none());
}

#[test]
fn fields_can_be_skipped_and_renamed() {
    #[derive(Model)]
    struct Net {
        #[model(skip)]
        rate: f64,
        #[model(rename = "output.LayerNorm")]
        norm: Gain,
        r#type: Gain,
    }

    let net = Net { rate: 0.5, norm: gain(1.0), r#type: gain(2.0) };
    assert_eq!(names(&net), ["output.LayerNorm.gain", "type.gain"]);
    assert_eq!(value(&net.params().norm.gain), 1.0);
    assert_eq!(net.params().get("type.gain").map(value), Some(2.0));
    assert_eq!(net.rate, 0.5);
}

#[test]
fn a_tuple_struct_keeps_its_numbers() {
    #[derive(Model)]
    struct Relu;

    #[derive(Model)]
    struct Stack(Gain, Relu, #[model(skip)] bool, Gain);

    let stack = Stack(gain(1.0), Relu, true, gain(2.0));
    assert_eq!(names(&stack), ["0.gain", "3.gain"]);
    assert_eq!(value(&stack.params().3.gain), 2.0);
    assert!(stack.2);
}

#[test]
fn a_model_can_be_generic_over_layers_shapes_sizes_and_settings() {
    #[derive(Model)]
    struct Net<'a, L, S, T: Copy, const N: usize = 2>
    where
        S: ulpine::shape::Fixed,
    {
        layers: [L; N],
        shaped: Param<S>,
        sized: Param![N, 3],
        #[model(skip)]
        setting: &'a T,
    }

    let net: Net<_, (Size<5>,), _> = Net {
        layers: [gain(1.0), gain(2.0)],
        shaped: Param::filled(0.0),
        sized: Param::filled(0.0),
        setting: &'x',
    };
    assert_eq!(names(&net), ["layers.0.gain", "layers.1.gain", "shaped", "sized"]);
    assert_eq!(value(&net.params().layers[1].gain), 2.0);
    assert_eq!(net.params().sized.shape(), [2, 3]);
    assert_eq!(*net.setting, 'x');
}

#[test]
fn a_model_can_hold_its_own_kind() {
    #[derive(Model)]
    struct Node<L> {
        own: L,
        children: Vec<Self>,
    }

    let leaf = Node { own: gain(2.0), children: vec![] };
    let root = Node { own: gain(1.0), children: vec![leaf] };
    assert_eq!(names(&root), ["own.gain", "children.0.own.gain"]);
    assert_eq!(value(&root.params().children[0].own.gain), 2.0);

    #[derive(Model)]
    struct Chain(Gain, Option<Box<Self>>);

    let chain = Chain(gain(1.0), Some(Box::new(Chain(gain(2.0), None))));
    assert_eq!(names(&chain), ["0.gain", "1.0.gain"]);
}

/// The generated code must compile with these names around, and in a public model's interface.
#[deny(missing_docs)]
pub mod hygiene {
    use ulpine::{Init, Model, Tensor, forward};

    #[derive(Model, Init)]
    struct NetMirror(ulpine::nn::Linear<1, 1>);

    #[derive(Model, Init)]
    struct Vec;

    #[derive(Model, Init)]
    struct String;

    /// A public model with private layers.
    #[derive(Model, Init)]
    pub struct Net {
        path: NetMirror,
        mirror: Vec,
        rng: String,
    }

    #[forward]
    impl Net {
        /// Applies the model.
        pub fn forward(&self, leaf: Tensor![1]) -> Tensor![1] {
            #[named]
            let found = self.path.0.forward(leaf);
            found
        }
    }
}

#[test]
fn generated_names_do_not_collide_with_the_users() {
    assert_eq!(names(&hygiene::Net::seeded(0)), ["path.0.weight", "path.0.bias"]);
}

#[test]
fn init_draws_the_fields_in_order() {
    #[derive(Model, Init)]
    struct Net<L> {
        second: L,
        #[model(skip)]
        calls: u32,
        first: [Linear<3, 1>; 1],
    }

    let net = Net::<Linear<2, 3>>::seeded(7);
    let mut rng = Rng::new(7);
    let (second, first) = (Linear::<2, 3>::init(&mut rng), Linear::<3, 1>::init(&mut rng));
    assert_eq!(net.second.weight.values::<f32>(), second.weight.values::<f32>());
    assert_eq!(net.first[0].bias.values::<f32>(), first.bias.values::<f32>());
    assert_eq!(net.calls, 0);
}

#[derive(Model)]
struct Block {
    scale: Linear<1, 1>,
}

#[forward]
impl Block {
    fn forward(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        #[named]
        let scaled = self.scale.forward(x);
        self.logarithm(scaled)
    }

    const LINE: u32 = line!() + 2;
    fn logarithm(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        x.ln()
    }
}

#[derive(Model)]
struct Tower {
    blocks: [Block; 2],
}

#[forward]
impl Tower {
    fn forward(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        #[named]
        let mut h: Tensor![Batch; 1] = x + 1.0;
        for block in &self.blocks {
            h = block.forward(h);
        }
        h
    }
}

fn tower(factors: [f32; 2]) -> Tower {
    Tower { blocks: factors.map(|factor| Block { scale: scaling(factor) }) }
}

#[test]
fn named_values_are_fields_at_the_top_and_paths_below() {
    let model = tower([2.0, 1.0]);
    let nodes = model.context(&array![[3.0_f32]]).unwrap().runtime::<f32>().unwrap();
    assert_eq!(nodes.named.h.sum(), 4.0);
    assert_eq!(Vec::from_iter(nodes.inner.keys()), ["blocks.0.scaled", "blocks.1.scaled"]);
    assert_eq!(nodes.inner["blocks.0.scaled"].sum(), 8.0);
}

#[test]
fn an_operation_knows_its_layer_and_line() {
    let output = tower([2.0, -1.0]).bound_output::<f32>(&array![[3.0_f32]]).unwrap();
    let place = output.cause().unwrap().place.clone().unwrap();
    assert_eq!(&*place.layer, "blocks.1");
    assert_eq!((place.location.file(), place.location.line()), (file!(), Block::LINE));
}

#[test]
fn inputs_are_named_after_the_arguments() {
    type Rows = Tensor![Batch; 2];

    #[derive(Model)]
    struct Scorer;

    #[forward]
    impl Scorer {
        fn forward(&self, pair: (Rows, Rows), r#true: Indices![Batch]) -> (Rows, Tensor![]) {
            let logits = pair.0 - pair.1;
            (logits, cross_entropy(logits, r#true))
        }
    }

    let input = ((array![[5.0_f32, 1.0]], array![[1.0_f32, 1.0]]), array![1_u8]);
    let (logits, loss) = Scorer.predict::<f64>(&input).unwrap();
    assert_eq!(logits, array![[4.0, 0.0]]);
    assert!((loss.sum() - 4.0_f64.exp().ln_1p()).abs() < 1e-14);

    let context = Scorer.context(&input).unwrap();
    let names: Vec<_> = context.input.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["pair.0", "pair.1", "true"]);
    assert_eq!(value(&context.input.pair.0), 6.0);
    assert_eq!(context.input.r#true.shape(), [1]);
}

#[test]
fn a_layer_can_take_more_than_tensors() {
    #[derive(Clone, Copy)]
    enum Sign {
        Minus,
    }

    #[derive(Model)]
    struct Signed;

    #[forward]
    impl Signed {
        fn forward(&self, x: Tensor![1], sign: Sign) -> Tensor![1] {
            match sign {
                Sign::Minus => -x.named("before"),
            }
        }
    }

    #[derive(Model)]
    struct Flagged(Gain);

    #[forward]
    impl Flagged {
        fn forward(&self, x: Tensor![1], on: bool, extra: &[Tensor![1]]) -> Tensor![1] {
            if on { x * self.0.gain.tensor() + extra[0] } else { x }
        }
    }

    #[derive(Model)]
    struct Net<L> {
        flagged: Flagged,
        signed: Signed,
        inner: L,
    }

    #[forward]
    impl<L> Net<L> {
        fn forward(&self, x: Tensor![1]) -> Tensor![1] {
            self.signed.forward(self.flagged.forward(x, true, &[x]), Sign::Minus)
        }
    }

    fn runnable<M: Forward>(model: M) -> M {
        model
    }

    let net = runnable(Net { flagged: Flagged(gain(3.0)), signed: Signed, inner: gain(0.0) });
    let nodes = net.context(&array![2.0_f32]).unwrap().runtime::<f32>().unwrap();
    assert_eq!(nodes.output.sum(), -8.0);
    assert_eq!(nodes.inner["signed.before"].sum(), 8.0);
}

#[derive(Model, Init)]
#[budgets(case = case, loss = 1e-5, output = 2e-5)]
struct BudgetedMLP<const H: usize> {
    #[budget(grad = 3e-5, relative_grad = 1e-4)]
    #[budget(update = 4e-6, relative_update = 1, state = 5e-5)]
    hidden: Linear<2, H>,
    #[model(rename = "head.0")]
    #[budget(grad = 6e-5)]
    out: Linear<H, 1>,
}

#[forward]
impl<const H: usize> BudgetedMLP<H> {
    fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 1] {
        self.out.forward(self.hidden.forward(x).square())
    }
}

/// Set in the environment, this gives the case an input too uncertain for any budget.
const NOISY: &str = "ULPINE_NOISY_CASE";

fn case() -> ulpine::Result<Step<BudgetedMLP<3>>> {
    let noise = if std::env::var_os(NOISY).is_some() { 100.0 } else { 0.0 };
    let x = Approx::new(&array![[0.1_f32, 0.7], [0.9, -0.3]]).with_error(noise)?;
    let mut optimizer = Optimizer::new(Momentum { rate: 0.1, momentum: 0.9, weight_decay: 0.0 })?;
    BudgetedMLP::seeded(0).bound_step::<f32>(&(x, array![[1.0_f32], [0.2]]), mse, &mut optimizer)
}

#[test]
fn generated_tests_name_each_budget_that_fails() {
    let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
    let run = tests.arg("budgeted_mlp_budgets::").env(NOISY, "1").output().unwrap();
    let text = String::from_utf8([run.stdout, run.stderr].concat()).unwrap();
    assert!(text.contains("0 passed; 3 failed"), "{text}");
    for test in ["hidden", "out", "whole_model"] {
        assert!(text.contains(&format!("budgeted_mlp_budgets::{test}")), "{text}");
    }
    for (start, limit) in [
        ("`loss`: error", "1e-5"),
        ("`prediction`: error", "2e-5"),
        ("`hidden.weight`: gradient error", "3e-5"),
        ("`hidden.weight`: relative gradient error", "1e-4"),
        ("`hidden.bias`: update error bound", "4e-6"),
        ("`hidden.bias`: update error relative", "1e0"),
        ("`hidden.weight.momentum_buffer`: state error", "5e-5"),
        ("`head.0.weight`: gradient error", "6e-5"),
    ] {
        let failed = text.lines().any(|line| line.starts_with(start) && line.ends_with(limit));
        assert!(failed, "no failure of {start} in:\n{text}");
    }
}
