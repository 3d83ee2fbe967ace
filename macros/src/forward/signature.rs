//! What `forward` takes and gives.

use proc_macro2::{Ident, TokenTree};
use quote::format_ident;
use syn::{Attribute, FnArg, ImplItemFn, PatType, ReturnType, Type};

use super::named::variable;
use super::shared_self;
use crate::errors::Errors;
use crate::tokens::contains;

/// The signature of a `forward` that may be run by itself.
pub struct Signature {
    pub arguments: Vec<Argument>,
    pub output: Type,
    /// The method's `#[cfg]` attributes.
    pub conditions: Vec<Attribute>,
    /// If not, `Forward` is still implemented, so that each use of it is not another error.
    pub is_valid: bool,
}

pub struct Argument {
    pub name: Ident,
    pub ty: Type,
}

impl Signature {
    /// `None` if `method` is a layer's `forward` that only other code can call.
    pub fn parse(method: &ImplItemFn, errors: &mut Errors) -> Option<Self> {
        let (signature, before) = (&method.sig, errors.count());
        if shared_self(signature).is_none() {
            let message = "`forward` takes `&self`: running a model does not change or consume it";
            match signature.receiver() {
                Some(receiver) => errors.at(receiver, message),
                None => errors.at(&signature.ident, message),
            }
        }
        if let Some(keyword) = &signature.asyncness {
            errors.at(keyword, "`forward` cannot be `async`: it only records operations");
        }
        let typed: Vec<_> = (signature.inputs.iter())
            .filter_map(|input| match input {
                FnArg::Typed(typed) => Some(typed),
                FnArg::Receiver(_) => None,
            })
            .collect();
        if typed.iter().all(|argument| is_primitive(&argument.ty)) {
            let example = "`x: Tensor![Batch; 784]`";
            errors.at(&signature.ident, format!("`forward` needs a tensor argument: {example}"));
        }
        let ReturnType::Type(_, output) = &signature.output else {
            errors.at(&signature.ident, "`forward` needs a return type: `-> Tensor![Batch; 10]`");
            return None;
        };

        let runs_by_itself = signature.generics.params.is_empty()
            && !typed.is_empty()
            && typed.iter().all(|argument| may_be_tensors(&argument.ty))
            && may_be_tensors(output);
        if !runs_by_itself {
            return None;
        }
        let arguments = (typed.iter().enumerate())
            .map(|(position, argument)| Argument::parse(argument, position, errors))
            .collect();
        Some(Self {
            arguments,
            output: *output.clone(),
            conditions: method.attrs.iter().filter(|a| a.path().is_ident("cfg")).cloned().collect(),
            is_valid: errors.count() == before,
        })
    }
}

impl Argument {
    fn parse(argument: &PatType, position: usize, errors: &mut Errors) -> Self {
        let name = variable(&argument.pat).cloned().unwrap_or_else(|| {
            errors.at(&argument.pat, "an input needs a plain name, which reports use");
            format_ident!("__input_{position}")
        });
        Self { name, ty: *argument.ty.clone() }
    }
}

fn is_primitive(ty: &Type) -> bool {
    const PRIMITIVES: [&str; 17] = [
        "bool", "char", "str", "f32", "f64", "u8", "u16", "u32", "u64", "u128", "usize", "i8",
        "i16", "i32", "i64", "i128", "isize",
    ];
    match ty {
        Type::Group(group) => is_primitive(&group.elem),
        Type::Reference(reference) => is_primitive(&reference.elem),
        Type::Path(ty) => PRIMITIVES.iter().any(|name| ty.path.is_ident(name)),
        _ => false,
    }
}

/// Whether syntax leaves it possible. An alias looks like any type, so the compiler decides the rest.
fn may_be_tensors(ty: &Type) -> bool {
    let borrows_or_is_opaque = |token: &TokenTree| match token {
        TokenTree::Punct(punct) => "&'".contains(punct.as_char()),
        TokenTree::Ident(ident) => ident == "impl",
        _ => false,
    };
    match ty {
        Type::Group(group) => may_be_tensors(&group.elem),
        Type::Paren(paren) => may_be_tensors(&paren.elem),
        Type::Tuple(tuple) => tuple.elems.len() > 1 && tuple.elems.iter().all(may_be_tensors),
        Type::Path(_) => !is_primitive(ty) && !contains(ty, &borrows_or_is_opaque),
        Type::Macro(_) => true,
        _ => false,
    }
}
