//! The profiles that come with the library.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::{
    Accuracy, Algorithms, Direction, Format, Function, MultiplyAdd, OperandScope, Order, Profile,
    Underflow,
};
use crate::graph::Elementwise;
use crate::graph::primitive::{Kernel, Library};
use crate::numbers::float::{BinaryFormat, power_of_two};
use crate::support::error::{Error, Result};

/// cuBLAS documents no limit on how finely it splits a sum. This is the depth of one tile of its
/// kernels for 16 bits, and `docs/figures.md` has the parts that were seen.
const SHORTEST_PART: Option<NonZeroU32> = NonZeroU32::new(32);

impl Profile {
    /// Ulpine's own execution in `f32` or [`IEEE32Exec`](crate::IEEE32Exec): `ulpine`.
    pub fn ulpine() -> Self {
        Self {
            name: "ulpine".into(),
            order: Order::Ulpine,
            multiply_add: MultiplyAdd::Fused,
            underflow: Underflow::Gradual,
            storage: Format::F32,
            operands: Format::F32,
            operand_rounding: Direction::Nearest,
            operand_scope: OperandScope::All,
            accumulator: Format::F32,
            accumulation: Direction::Nearest,
            stored_parts: None,
            master: Format::F32,
            algorithms: Algorithms::default(),
            accuracy: BTreeMap::new(),
        }
    }

    /// IEEE f32 in any order, with the usual algorithms and vector math libraries: `any-order`.
    /// PyTorch and ONNX Runtime on a CPU are tested against it.
    pub fn any_order() -> Self {
        Self {
            name: "any-order".into(),
            order: Order::Any,
            multiply_add: MultiplyAdd::Either,
            algorithms: Algorithms {
                online_softmax: true,
                welford: true,
                reciprocal: true,
                folded_scales: true,
                stepwise_constants: true,
                whole_windows: true,
                late_scales: true,
                stored_steps: false,
            },
            accuracy: vector_libraries(),
            ..Self::ulpine()
        }
    }

    /// PyTorch's f32 on an NVIDIA GPU with its default flags: `cuda`. It is [`tf32`](Self::tf32)
    /// where only convolutions and attention narrow their operands.
    pub fn cuda() -> Self {
        let operand_scope = OperandScope::ConvolutionsAndAttention;
        Self { name: "cuda".into(), operand_scope, ..Self::tf32() }
    }

    /// [`any_order`](Self::any_order) on tensor cores, which round or cut a matrix product's
    /// operands to TF32, truncate its sums, and may flush subnormals: `tf32`.
    pub fn tf32() -> Self {
        Self {
            name: "tf32".into(),
            operand_rounding: Direction::TowardZero,
            ..Self::tf32_nearest()
        }
    }

    /// [`tf32`](Self::tf32) where the operands are rounded to nearest, as cuBLAS does, but Triton
    /// and some of cuDNN's kernels do not: `tf32-nearest`.
    pub fn tf32_nearest() -> Self {
        Self { name: "tf32-nearest".into(), operands: Format::TF32, ..Self::tensor_cores() }
    }

    /// bf16 tensors on tensor cores, as PyTorch runs them with its default flags: `bf16`. Operations
    /// and the optimizer compute in f32, but [parts of sums](Self::stored_parts) may be rounded to bf16.
    pub fn bf16() -> Self {
        Self { name: "bf16".into(), stored_parts: SHORTEST_PART, ..Self::bf16_f32_sums() }
    }

    /// Like [`bf16`](Self::bf16), with f16 tensors, whose subnormals are kept: `f16`.
    pub fn f16() -> Self {
        Self { name: "f16".into(), stored_parts: SHORTEST_PART, ..Self::f16_f32_sums() }
    }

    /// [`bf16`](Self::bf16) where every sum stays in f32 until it is finished: `bf16-f32-sums`.
    pub fn bf16_f32_sums() -> Self {
        Self::sixteen_bits(Format::BF16)
    }

    /// The same for [`f16`](Self::f16): `f16-f32-sums`.
    pub fn f16_f32_sums() -> Self {
        Self { underflow: Underflow::Gradual, ..Self::sixteen_bits(Format::F16) }
    }

    /// [`any_order`](Self::any_order) with every format f64: `f64`.
    pub fn f64() -> Self {
        let mut profile = Self::any_order();
        let Self { storage, operands, accumulator, master, .. } = &mut profile;
        [*storage, *operands, *accumulator, *master] = [Format::F64; 4];
        let finer = power_of_two(f32::MANTISSA_DIGITS as i32 - f64::MANTISSA_DIGITS as i32);
        profile.accuracy.values_mut().for_each(|accuracy| accuracy.absolute *= finer);
        // PyTorch's softplus is x above 20, in every format.
        profile.accuracy.insert(Function::Softplus, Accuracy { ulps: 4.0, absolute: 2.1e-9 });
        Self { name: "f64".into(), ..profile }
    }

    /// The profile for results that are kept in `format`, where nothing more is known.
    pub fn for_format(format: Format) -> Self {
        match format {
            Format::F64 => Self::f64(),
            Format::F32 => Self::any_order(),
            Format::TF32 => Self::tf32(),
            Format::BF16 => Self::bf16(),
            Format::F16 => Self::f16(),
        }
    }

    /// All of the above.
    pub fn shipped() -> Vec<Self> {
        vec![
            Self::ulpine(),
            Self::any_order(),
            Self::cuda(),
            Self::tf32(),
            Self::tf32_nearest(),
            Self::bf16(),
            Self::f16(),
            Self::bf16_f32_sums(),
            Self::f16_f32_sums(),
            Self::f64(),
        ]
    }

    /// The shipped profile with this name.
    pub fn named(name: &str) -> Result<Self> {
        Self::shipped().into_iter().find(|profile| profile.name == name).ok_or_else(|| {
            let names: Vec<String> = Self::shipped().into_iter().map(|own| own.name).collect();
            Error::Invalid(format!("there is no profile {name:?}: try {}", names.join(", ")))
        })
    }

    /// The same, under another name if it has that of a shipped profile that it differs from.
    /// Reports give only the name, and must not claim for the one what holds for the other.
    pub(crate) fn honestly_named(&self) -> Self {
        let is_modified = Self::named(&self.name).is_ok_and(|shipped| shipped != *self);
        let suffix = if is_modified { " (modified)" } else { "" };
        Self { name: format!("{}{suffix}", self.name), ..self.clone() }
    }

    fn sixteen_bits(format: Format) -> Self {
        let mut profile = Self::tensor_cores();
        profile.name = format!("{format}-f32-sums");
        (profile.storage, profile.operands) = (format, format);
        profile.algorithms.stored_steps = true;
        profile.accuracy.extend(from_stored_values(format));
        profile
    }

    fn tensor_cores() -> Self {
        Self {
            accumulation: Direction::TowardZero,
            underflow: Underflow::Flush,
            ..Self::any_order()
        }
    }
}

/// What is assumed of SLEEF, oneDNN, MLAS, Eigen and CUDA's math library. `docs/figures.md` has
/// the measurements. Each elementary function declares its own. The absolute terms are powers of two.
fn vector_libraries() -> BTreeMap<Function, Accuracy> {
    let table = [
        (Function::Sqrt, 2.0, None),
        (Function::Sigmoid, 0.0, Some(-22)),
        (Function::SigmoidSlope, 0.0, Some(-22)),
        (Function::TanhSlope, 0.0, Some(-20)),
        (Function::Softplus, 4.0, Some(-23)),
        (Function::NormalCdf, 0.0, Some(-21)),
        (Function::BinaryCrossEntropy, 0.0, Some(-22)),
        (Function::LogSoftmaxSlope, 0.0, Some(-20)),
    ];
    let entry = |(function, ulps, exponent): (_, _, Option<i32>)| {
        (function, Accuracy { ulps, absolute: exponent.map_or(0.0, power_of_two) })
    };
    let declared = Elementwise::ALL.iter().filter_map(|op| {
        let Kernel::Library(Library { function, accuracy: (ulps, absolute), .. }) = op.kernel()
        else {
            return None;
        };
        Some((function, Accuracy { ulps, absolute }))
    });
    declared.chain(table.map(entry)).collect()
}

/// The composites that PyTorch computes from values that it has rounded to `storage`, whose
/// relative error is u. A number y from 1/2 to 1 is then off by u/2.
fn from_stored_values(storage: Format) -> [(Function, Accuracy); 6] {
    let u = power_of_two(-(storage.precision() as i32));
    let stated = |roundings: f64, absolute: f64| Accuracy {
        ulps: roundings * u / f64::from(f32::EPSILON),
        absolute,
    };
    let least_normal = storage.binary().map_or(0.0, BinaryFormat::min_normal);
    [
        // g (1 − y) y takes u/2 from y, and u/4 from each of two roundings.
        (Function::SigmoidSlope, stated(0.0, u)),
        // g (1 − y) may be subnormal when it is rounded.
        (Function::SigmoidGradient, stated(0.0, u * least_normal)),
        // 1 − y² takes u from y, and u/2 from each of two roundings.
        (Function::TanhSlope, stated(0.0, 2.0 * u)),
        // Cross-entropy stores each row's logarithms, which may be subnormal, before its mean.
        (Function::LogSoftmax, stated(1.0, u * least_normal)),
        // Their exponentials are off by u·p·|ln p| < u/2, and a stored sigmoid by u/2. The count of
        // rows and the cotangent's share of each are rounded too.
        (Function::LogSoftmaxSlope, stated(2.0, u)),
        // (1 − t) z − ln σ(z) has three roundings of size |z|, and two of the size of the result.
        (Function::BinaryCrossEntropy, stated(2.0, 4.0 * u)),
    ]
}
