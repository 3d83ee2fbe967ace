//! The layers of the fixture. The first axis of each one's input and output is the batch.

use ulpine::prelude::*;
use ulpine::shape::Axis;

use crate::subject::{Stored, Subject, function, layer, shaped};

/// Loads a convolution, given its type and its parameters.
macro_rules! conv {
    ($layer:ident $($parameter:literal)*) => {
        |stored| $layer::<$($parameter),*> {
            weight: stored.param("weight"),
            bias: stored.get("bias").map(|_| stored.param("bias")),
        }
    };
}

fn linear<const IN: usize, const OUT: usize>(stored: &Stored) -> Linear<IN, OUT> {
    Linear { weight: stored.param("weight"), bias: stored.param("bias") }
}

fn norm(stored: &Stored) -> LayerNorm<4> {
    LayerNorm { weight: stored.param("weight"), bias: stored.param("bias"), epsilon: 1e-5 }
}

fn multi_head<const D: usize>(stored: &Stored) -> MultiHeadAttention<D, 2> {
    let [q, k, v, out] = ["q", "k", "v", "out"].map(|name| linear(&stored.under(name)));
    MultiHeadAttention { q, k, v, out, heads: Heads::try_new().unwrap(), rotary_base: None }
}

fn block<const PRE_NORM: bool>(
    stored: &Stored,
    activation: Activation,
) -> TransformerBlock<4, 2, 5, PRE_NORM> {
    TransformerBlock {
        attn: multi_head(&stored.under("attn")),
        norm1: norm(&stored.under("norm1")),
        linear1: linear(&stored.under("linear1")),
        linear2: linear(&stored.under("linear2")),
        norm2: norm(&stored.under("norm2")),
        activation,
    }
}

pub fn all() -> Vec<Box<dyn Subject>> {
    [convolutions(), images(), pools(), recurrences(), transformers()]
        .into_iter()
        .flatten()
        .collect()
}

// `forward` fails unless the length that it computes is the one that the compiler did.
fn convolutions() -> Vec<Box<dyn Subject>> {
    vec![
        layer("conv1d", conv!(Conv1d 2 3 3), |conv, a, _, _| {
            conv.forward(shaped!(a => Batch; 2, 6)).reshape_dyn()
        }),
        layer("conv1d_all_options", conv!(Conv1dNoBias 4 2 2 3 4 2 2), |conv, a, _, _| {
            conv.forward(shaped!(a => Batch; 4, 5)).reshape_dyn()
        }),
        layer("conv2d", conv!(Conv2d 2 3 3 1 1), |conv, a, _, _| {
            conv.forward(shaped!(a => Batch; 2, 3, 4)).reshape_dyn()
        }),
        layer("conv2d_all_options", conv!(Conv2d 4 6 2 2 1 2 2), |conv, a, _, _| {
            conv.forward(shaped!(a => Batch; 4, 5, 4)).reshape_dyn()
        }),
        layer("conv2d_depthwise", conv!(Conv2d 2 2 3 1 0 1 2), |conv, a, _, _| {
            conv.forward(shaped!(a => Batch; 2, 4, 5)).reshape_dyn()
        }),
        layer("conv2d_pointwise", conv!(Conv2dNoBias 3 2 1), |conv, a, _, _| conv.forward_dyn(a)),
        layer("conv2d_downsample", conv!(Conv2dNoBias 2 3 1 2), |conv, a, _, _| {
            conv.forward(shaped!(a => Batch; 2, 4, 3)).reshape_dyn()
        }),
        layer("conv2d_few_positions", conv!(Conv2d 4 6 2 1 0 1 2), |conv, a, _, _| {
            conv.forward(shaped!(a => Batch; 4, 2, 3)).reshape_dyn()
        }),
    ]
}

fn images() -> Vec<Box<dyn Subject>> {
    type Rectangular = Conv2dOf<Size<2>, Size<3>, Taps<1, 2>, Taps<3, 1, 1, 2>>;
    let norm = |own: &Stored| GroupNorm::<2, 4> {
        weight: own.param("weight"),
        bias: own.param("bias"),
        epsilon: 1e-5,
    };
    vec![
        layer(
            "conv2d_rectangular",
            |own| Rectangular { weight: own.param("weight"), bias: Some(own.param("bias")) },
            |conv, a, _, _| conv.forward(shaped!(a => Batch; 2, 3, 5)).reshape_dyn(),
        ),
        layer("conv_transpose1d", conv!(ConvTranspose1d 2 3 3 3 2 1 2), |conv, a, _, _| {
            conv.forward(shaped!(a => Batch; 2, 4)).reshape_dyn()
        }),
        layer("conv_transpose2d", conv!(ConvTranspose2d 2 2 3 2 1), |conv, a, _, _| {
            conv.forward(shaped!(a => Batch; 2, 2, 3)).reshape_dyn()
        }),
        layer("group_norm", norm, |norm, a, _, _| {
            norm.forward(shaped!(a => Batch; 4, 2, 3)).reshape_dyn()
        }),
        layer(
            "instance_norm",
            |_| InstanceNorm::seeded(0),
            |norm, a, _, _| norm.forward(shaped!(a => Batch; 2, 3, 3)).reshape_dyn(),
        ),
        function("upsample_nearest", |_, a, _, _| {
            Upsample::<2>::Nearest.forward(shaped!(a => Batch; 2, 2, 3)).reshape_dyn()
        }),
        function("upsample_bilinear", |_, a, _, _| {
            Upsample::<3>::Linear.forward(shaped!(a => Batch; 1, 2, 3)).reshape_dyn()
        }),
    ]
}

fn recurrent<In: Axis, Hidden: Axis, const GATES: usize>(
    own: &Stored,
) -> Recurrent<In, Hidden, GATES> {
    Recurrent {
        weight_ih: own.param("weight_ih_l0"),
        weight_hh: own.param("weight_hh_l0"),
        bias_ih: own.param("bias_ih_l0"),
        bias_hh: own.param("bias_hh_l0"),
    }
}

// Each runs twice, the second time from the state that the first left.
fn recurrences() -> Vec<Box<dyn Subject>> {
    vec![
        layer("lstm", recurrent, |lstm: &Lstm<2, 3>, a, _, _| {
            let x = shaped!(a => Batch; 3, 2);
            lstm.forward(x, Some(lstm.forward(x, None).1)).0.reshape_dyn()
        }),
        layer("gru", recurrent, |gru: &Gru<2, 3>, a, _, _| {
            let x = shaped!(a => Batch; 3, 2);
            gru.forward(x, Some(gru.forward(x, None).1)).0.reshape_dyn()
        }),
    ]
}

fn pools() -> Vec<Box<dyn Subject>> {
    vec![
        function("max_pool1d", |_, a, _, _| {
            MaxPool1d::<5, 2, 2>.forward(shaped!(a => Batch; 2, 7)).reshape_dyn()
        }),
        function("max_pool2d", |_, a, _, _| {
            MaxPool2d::<2>.forward(shaped!(a => Batch; 2, 5, 4)).reshape_dyn()
        }),
        function("max_pool2d_overlapping", |_, a, _, _| {
            MaxPool2d::<3, 2, 1>.forward(shaped!(a => Batch; 2, 5, 6)).reshape_dyn()
        }),
        function("avg_pool1d", |_, a, _, _| {
            AvgPool1d::<2>.forward(shaped!(a => Batch; 2, 5)).reshape_dyn()
        }),
        function("avg_pool2d", |_, a, _, _| {
            AvgPool2d::<3, 2, 1>.forward(shaped!(a => Batch; 2, 5, 4)).reshape_dyn()
        }),
        function("global_avg_pool", |_, a, _, _| {
            shaped!(a => Batch; 2, 3, 5).global_avg_pool().reshape_dyn()
        }),
        function("global_max_pool", |_, a, _, _| {
            shaped!(a => Batch; 2, 3, 5).global_max_pool().reshape_dyn()
        }),
    ]
}

fn transformers() -> Vec<Box<dyn Subject>> {
    vec![
        layer("multi_head", multi_head::<4>, |attention, a, _, ids| {
            let mask = AttentionMask::padding(ids.equals(0)) & AttentionMask::causal();
            attention.forward(shaped!(a => Batch; 3, 4), mask).reshape_dyn()
        }),
        layer("multi_head_cross", multi_head::<4>, |attention, a, b, ids| {
            let (x, memory) = (shaped!(a => Batch; 2, 4), shaped!(b => Batch; 3, 4));
            attention.attend(x, memory, AttentionMask::padding(ids.equals(0))).reshape_dyn()
        }),
        layer(
            "multi_head_rotary",
            |stored| MultiHeadAttention { rotary_base: Some(100.0), ..multi_head::<8>(stored) },
            |attention, a, _, _| {
                attention.forward(shaped!(a => Batch; 3, 8), AttentionMask::causal()).reshape_dyn()
            },
        ),
        layer(
            "block_pre_norm",
            |stored| block::<true>(stored, Activation::GeluTanh),
            |block, a, _, _| {
                block.forward(shaped!(a => Batch; 3, 4), AttentionMask::causal()).reshape_dyn()
            },
        ),
        layer(
            "block_post_norm",
            |stored| block::<false>(stored, Activation::Gelu),
            |block, a, _, ids| {
                let mask = AttentionMask::padding(ids.equals(0));
                block.forward(shaped!(a => Batch; 3, 4), mask).reshape_dyn()
            },
        ),
        layer(
            "block_relu",
            |stored| block::<true>(stored, Activation::Relu),
            |block, a, _, _| {
                block.forward(shaped!(a => Batch; 3, 4), AttentionMask::none()).reshape_dyn()
            },
        ),
    ]
}
