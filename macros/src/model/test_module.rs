//! What both kinds of budget emit: a function that checks, and a module of tests that call it.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::GenericParam;
use syn::ext::IdentExt;

use super::parse::Struct;

/// The function with this `definition`, which starts at its parameters, and the module
/// `{model}_{kind}`. Each of `tests` is a name, and the arguments that it calls the function with.
pub fn test_module(
    model: &Struct,
    kind: &str,
    definition: TokenStream,
    tests: impl Iterator<Item = (Ident, TokenStream)>,
) -> TokenStream {
    let ident = &model.input.ident;
    // Tests inside a function body never run. There the import fails, and shows this name.
    let check = format_ident!("{ident}_has_{kind}_so_it_cannot_be_declared_inside_a_function");
    let import = quote_spanned!(ident.span()=> use super::#check;);
    let module = format_ident!("{}_{kind}", snake_case(ident));
    let (names, arguments): (Vec<_>, Vec<_>) = tests.unzip();
    quote! {
        // Outside `cfg(test)`, so that `cargo check` judges the case.
        #[allow(dead_code, non_snake_case)]
        fn #check #definition

        #[allow(non_snake_case, unused_imports)]
        #[deny(unnameable_test_items)]
        mod #module {
            #import
            #(
                #[::std::prelude::v1::test]
                fn #names() {
                    #check(#arguments);
                }
            )*
        }
    }
}

/// The model's type, with its generic arguments left for a case to decide.
pub fn inferred_type(model: &Struct) -> TokenStream {
    let ident = &model.input.ident;
    let inferred = model.input.generics.params.iter().map(|parameter| match parameter {
        GenericParam::Lifetime(_) => quote!('_),
        _ => quote!(_),
    });
    quote!(#ident<#(#inferred),*>)
}

/// `TinyGPTBlock` gives `tiny_gpt_block`.
fn snake_case(ident: &Ident) -> String {
    let letters: Vec<char> = ident.unraw().to_string().chars().collect();
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let starts_a_word = index > 0
            && letter.is_uppercase()
            && (!letters[index - 1].is_uppercase()
                || letters.get(index + 1).is_some_and(|next| next.is_lowercase()));
        if starts_a_word {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase());
    }
    snake
}
