//! The macros of the `ulpine` crate, which re-exports them and defines the traits they implement.
//!
//! Each one parses and validates its input, collecting every mistake, and then emits code for
//! what was valid. So one mistake gives one error, and not another at each use of the item.

#![warn(missing_docs)]

mod errors;
mod forward;
mod model;
mod shape;
mod tokens;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

use crate::errors::Errors;
use crate::model::Struct;
use crate::shape::Wrapper;

/// Makes a struct of parameters and layers a `Model`.
///
/// Each parameter is named by the path of fields that leads to it, as in PyTorch:
/// `blocks.0.query.weight`.
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `#[model(skip)]` | a field | It holds no parameters. |
/// | `#[model(rename = "LayerNorm")]` | a field | Its part of the names. |
/// | `#[budget(grad = 1e-7)]` | a field | A `#[test]` of the errors of its parameters: `grad`, `relative_grad`, `update`, `relative_update`, `state`. |
/// | `#[budget(update = 1e-7, exempt = ["blocks.*.key.bias"])]` | a field | The same, but for these parameters. `#[budgets]` takes `exempt` too, for all fields. |
/// | `#[budgets(case = function)]` | the struct | The step that those tests judge, with optional budgets for the `loss` and the `output`. |
/// | `#[range_budget(case = function, over(x = 0.0..=1.0), output = 1e-5)]` | the struct | A `#[test]` of the output's error for every input in the ranges, under `profile = function` or else in any order. It needs the feature `backends`. |
#[proc_macro_derive(Model, attributes(model, budget, budgets, range_budget))]
pub fn derive_model(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    Errors::beside(|errors| {
        let model = Struct::parse(&input, errors);
        let mut output = model::implement(&model);
        output.extend(model::budget_tests(&model, errors));
        output.extend(model::range_budget_tests(&model, errors));
        output
    })
}

/// Initialises each field in turn from the random stream, and each `#[model(skip)]` field with
/// its `Default`.
#[proc_macro_derive(Init, attributes(model))]
pub fn derive_init(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    Errors::beside(|errors| model::implement_init(&Struct::parse(&input, errors)))
}

/// Marks the `impl` block that holds a model's `forward`.
///
/// Operations in the block's `&self` methods are reported under the layer's path, and
/// `#[named] let h = ...;` names an intermediate value. If `forward` has no generic parameters
/// and takes and returns only tensors, the model implements `Forward` and can be run by itself.
#[proc_macro_attribute]
pub fn forward(arguments: TokenStream, item: TokenStream) -> TokenStream {
    Errors::beside(|errors| forward::expand(arguments.into(), item.into(), errors))
}

/// The type of a tensor of floats: `Tensor![Batch, Seq; 384]`.
///
/// After the `;` everything is a size: a literal, a constant or a block. Before it, or without
/// one, literals and blocks are sizes and names are axes. `Tensor![]` is a scalar.
#[proc_macro]
#[allow(non_snake_case)]
pub fn Tensor(axes: TokenStream) -> TokenStream {
    shape::expand(Wrapper::Tensor, axes.into()).into()
}

/// The type of a tensor of integers: `Indices![Batch]`. Axes are written as in [`Tensor!`].
#[proc_macro]
#[allow(non_snake_case)]
pub fn Indices(axes: TokenStream) -> TokenStream {
    shape::expand(Wrapper::Indices, axes.into()).into()
}

/// The type of a parameter: `Param![OUT, IN]`. Everything in the list is a size.
#[proc_macro]
#[allow(non_snake_case)]
pub fn Param(sizes: TokenStream) -> TokenStream {
    shape::expand(Wrapper::Param, sizes.into()).into()
}
