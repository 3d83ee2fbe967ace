//! A model whose `forward` interprets a list of operations.

use ndarray::Array1;
use ulpine::optim::{Contract, Slot, Update};
use ulpine::prelude::*;
use ulpine::shape::Dyn;

use crate::draw::Draw;
use crate::operations::Operation;

/// The type of every value in a program.
pub type Rows = Tensor![Batch; 3];

/// What either loss needs: targets for the one, and labels for the other.
pub type Targets = (Rows, Indices![Batch]);

/// An input and its [`Targets`].
pub type Example = (Approx, (Approx, Array1<usize>));

/// Applies an operation to the latest value and to the one at `other`.
#[derive(Clone)]
pub struct Instruction {
    pub operation: Operation,
    /// The input is value 0, the input times `row` is value 1, and results follow.
    pub other: usize,
}

/// Parameters that a program uses any number of times, so that some are tied and some unused.
#[derive(Model, Clone)]
pub struct Network {
    pub weight: Param![3, 3],
    pub row: Param![3],
    pub scale: Param![1],
    pub layer: Linear<3, 3>,
    #[model(skip)]
    pub program: Vec<Instruction>,
}

#[forward]
impl Network {
    pub fn forward(&self, x: Rows) -> Rows {
        let mut values = vec![x, x * self.row.tensor()];
        for Instruction { operation: (_, apply), other } in &self.program {
            values.push(apply(self, values[values.len() - 1], values[*other]));
        }
        values[values.len() - 1]
    }
}

impl Network {
    /// Random parameters, and a program of at most `longest` of `operations`.
    pub fn random(draw: &mut Draw, operations: &[Operation], longest: usize) -> Self {
        let program = (0..=draw.below(longest))
            .map(|done| Instruction {
                operation: draw.pick(operations),
                other: draw.below(done + 2),
            })
            .collect();
        Self {
            weight: draw.param(),
            row: draw.param(),
            scale: draw.param(),
            layer: Linear { weight: draw.param(), bias: draw.param() },
            program,
        }
    }

    /// Multiplies each difference of a value and itself by 0, which changes no exact value. `Real`
    /// would only enclose it, and so could not take its root.
    pub fn spell_out_zeros(&mut self) {
        for (done, line) in self.program.iter_mut().enumerate() {
            match line.operation.0 {
                _ if line.other != done + 1 => {}
                "sub" => line.operation.1 = |_, a, b| (a - b) * 0.0,
                "named" => line.operation.1 = |_, a, b| (a.named("value") - b) * 0.0,
                _ => {}
            }
        }
    }

    /// The program, for a failure's message.
    pub fn listing(&self) -> String {
        let lines = self.program.iter().map(|line| format!("{}({})", line.operation.0, line.other));
        lines.collect::<Vec<_>>().join(", ")
    }
}

/// A batch of `rows` random rows.
pub fn random_example(draw: &mut Draw, rows: usize) -> Example {
    let labels = Array1::from_shape_fn(rows, |_| draw.below(3));
    (draw.tensor(&[rows, 3]), (draw.tensor(&[rows, 3]), labels))
}

/// A loss and its name.
pub type Loss = (&'static str, fn(Rows, Targets) -> Tensor<()>);

/// Every loss.
pub const LOSSES: &[Loss] = &[
    ("mse", |output, (target, _)| mse(output, target)),
    ("cross_entropy", |output, (_, labels)| cross_entropy(output, labels)),
];

/// An update rule chosen at run time, so that a test is compiled once for all of them.
#[derive(Clone, Copy)]
pub struct AnyRule(pub &'static (dyn Contract + Sync));

/// Every optimizer, with steps large enough to change the next gradient.
pub const RULES: &[(&str, AnyRule)] = &[
    ("sgd", AnyRule(&Sgd { rate: 0.05, weight_decay: 0.0 })),
    ("sgd_with_decay", AnyRule(&Sgd { rate: 0.05, weight_decay: 0.1 })),
    ("momentum", AnyRule(&Momentum { rate: 0.05, momentum: 0.9, weight_decay: 0.01 })),
    (
        "adamw",
        AnyRule(&AdamW { rate: 0.05, betas: (0.9, 0.999), epsilon: 1e-8, weight_decay: 0.1 }),
    ),
];

impl Contract for AnyRule {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn check(&self) -> ulpine::Result<()> {
        self.0.check()
    }

    fn slots(&self) -> Vec<Slot> {
        self.0.slots()
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        self.0.update(step)
    }
}

/// A random rule, either fresh or in the middle of training `network`.
pub fn random_optimizer(draw: &mut Draw, network: &Network) -> Optimizer<AnyRule> {
    let mut optimizer = Optimizer::new(draw.pick(RULES).1).expect("the rules are valid");
    let updates = draw.pick(&[0, 1, 7, 500]);
    optimizer.set_updates(updates);
    let slots = optimizer.rule.slots();
    for slot in ["momentum_buffer", "exp_avg", "exp_avg_sq"].into_iter().filter(|_| updates > 0) {
        for (name, param) in &network.params() {
            let name = format!("{name}.{slot}");
            if slots.contains(&Slot::new(slot)) {
                optimizer.set_state(&name, draw.tensor(param.shape()));
            } else if slots.contains(&Slot::nonnegative(slot)) {
                optimizer.set_state(&name, draw.nonnegative_tensor(param.shape()));
            }
        }
    }
    optimizer
}
