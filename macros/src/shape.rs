//! `Tensor![..]`, `Indices![..]` and `Param![..]`.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Expr, ExprLit, Lit, Token, Type, token};

use crate::errors::Errors;

const MAX_RANK: usize = 6;

/// The type that holds the shape.
#[derive(Clone, Copy, PartialEq)]
pub enum Wrapper {
    Tensor,
    Indices,
    Param,
}

enum Axis {
    Type(Type),
    Size(Expr),
}

pub fn expand(wrapper: Wrapper, input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let parser = |input: ParseStream| parse(wrapper, input);
    let axes = errors.check(parser.parse2(input)).unwrap_or_default();
    validate(&axes, &mut errors);
    if errors.count() > 0 {
        // A macro in type position must give one type, and a tuple can hold every error.
        let errors = errors.into_tokens();
        return quote!((#(#errors,)*));
    }
    let axes = axes.iter().map(emit);
    match wrapper {
        Wrapper::Tensor => quote!(::ulpine::Tensor<(#(#axes,)*)>),
        Wrapper::Indices => quote!(::ulpine::Indices<(#(#axes,)*)>),
        Wrapper::Param => quote!(::ulpine::Param<(#(#axes,)*)>),
    }
}

fn parse(wrapper: Wrapper, input: ParseStream) -> syn::Result<Vec<Axis>> {
    // A parameter's names are sizes, unless a `;` says where the run-time axes end.
    let tokens: TokenStream = input.fork().parse()?;
    let is_semicolon = |token| matches!(token, TokenTree::Punct(own) if own.as_char() == ';');
    let mut only_sizes = wrapper == Wrapper::Param && !tokens.into_iter().any(is_semicolon);
    let mut axes = Vec::new();
    while !input.is_empty() {
        if input.peek(Token![;]) {
            if only_sizes {
                return Err(input.error("expected `,`: everything here is already a size"));
            }
            input.parse::<Token![;]>()?;
            only_sizes = true;
            continue;
        }
        let is_size = only_sizes || input.peek(Lit) || input.peek(token::Brace);
        axes.push(if is_size { Axis::Size(input.parse()?) } else { Axis::Type(input.parse()?) });
        if !input.is_empty() && !input.peek(Token![;]) {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(axes)
}

fn validate(axes: &[Axis], errors: &mut Errors) {
    if let Some(extra) = axes.get(MAX_RANK) {
        errors.at(extra, format!("a shape has at most {MAX_RANK} axes"));
    }
    for axis in axes {
        if let Axis::Size(size) = axis
            && !may_be_a_length(size)
        {
            errors.at(size, "a size is a whole number, at least 1");
        }
    }
}

fn may_be_a_length(size: &Expr) -> bool {
    match size {
        Expr::Lit(ExprLit { lit: Lit::Int(n), .. }) => n.base10_parse().is_ok_and(|n: u64| n > 0),
        Expr::Lit(_) => false,
        Expr::Unary(unary) => !matches!(unary.op, syn::UnOp::Neg(_)),
        _ => true,
    }
}

fn emit(axis: &Axis) -> TokenStream {
    match axis {
        Axis::Type(axis) => axis.to_token_stream(),
        Axis::Size(size @ (Expr::Lit(_) | Expr::Block(_))) => quote!(::ulpine::shape::Size<#size>),
        Axis::Size(size) => quote!(::ulpine::shape::Size<{ #size }>),
    }
}

impl ToTokens for Axis {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Type(axis) => axis.to_tokens(tokens),
            Self::Size(size) => size.to_tokens(tokens),
        }
    }
}
