//! What a built-in or an ONNX operator declares about the way that other backends compute it.

/// A built-in or an ONNX operator, as its definition declares it.
///
/// With no property, a backend is taken to run it as one kernel in each pass, which keeps its steps
/// in the accumulator's format and rounds only its results to the storage format.
#[derive(Clone, Copy)]
pub(crate) struct BuiltIn {
    /// For people to read. Nothing is decided by it.
    pub name: &'static str,
    pub properties: &'static [Property],
}

/// A way in which backends depart from one kernel. A profile says whether its backend may.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) enum Property {
    /// Its product may round its operands where other products do not, and its weight's gradient may
    /// be summed image by image.
    Convolution,
    /// Its products may round their operands where other products do not.
    Attention,
    /// Its gradient sends each tap's cotangent to the maximum, and may add them all in one sum.
    MaxPool,
    /// Its gradient weights the cotangent for each neighbour, and may add them all in one sum.
    Resize,
    /// Its sum over the losses of a batch may be stored at each term.
    StoresLossSums,
    /// Its gradients' sums over a batch or over heads may be stored at each term.
    StoresBatchSums,
    /// One tensor may be several of its operands, whose gradients are then stored apart.
    RepeatsOperands,
    /// PyTorch's derivative is several 16-bit operations, and rounds no more often than Ulpine's.
    GradientInSteps,
    /// It is another formula, whose further roundings amount to one of each operand. So 1 − x² is
    /// exact for an x that is off by u/2, and −g·y² has four roundings where −(g/x)·y has three.
    GradientInOtherSteps,
    /// The same, where Ulpine's starts from a difference of the forward pass. PyTorch takes that anew,
    /// from a stored mean, square or result.
    GradientRecomputes,
    /// On a CPU, even its forward pass is several 16-bit operations. A power that is no product
    /// rounds its exponent, which does what a stored logarithm does.
    ForwardInSteps,
    /// Its gradient is a power of the base, whose exponent is stored after 1 is taken from it.
    Power,
    /// A batch or instance norm: on a CPU, even its forward pass reads the statistics that were stored.
    BatchNorm,
}
