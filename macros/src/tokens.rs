//! Questions about tokens, which also reach inside macro calls such as `Param![N]`.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;

/// A name for generated code, which the user's variables can neither see nor shadow.
pub fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// Whether any token, at any depth, is `wanted`.
pub fn contains(tokens: impl ToTokens, wanted: &dyn Fn(&TokenTree) -> bool) -> bool {
    tokens.into_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => contains(group.stream(), wanted),
        token => wanted(&token),
    })
}

/// Whether the identifier or keyword `word` occurs.
pub fn mentions(tokens: impl ToTokens, word: impl AsRef<str>) -> bool {
    contains(tokens, &|token| matches!(token, TokenTree::Ident(ident) if *ident == word))
}

/// `tokens` with each `Self` spelled out, for use inside another type.
pub fn replace_self(tokens: impl ToTokens, own_type: &TokenStream) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(ident) if ident == "Self" => own_type.clone(),
        TokenTree::Group(group) => {
            let mut replaced =
                Group::new(group.delimiter(), replace_self(group.stream(), own_type));
            replaced.set_span(group.span());
            replaced.into_token_stream()
        }
        token => token.into(),
    };
    tokens.into_token_stream().into_iter().map(replace).collect()
}
