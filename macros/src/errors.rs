//! The mistakes found in one use of a macro.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::ToTokens;

#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    /// The items that `expand` emits, and a `compile_error!` for each mistake that it found.
    pub fn beside(expand: impl FnOnce(&mut Self) -> TokenStream) -> proc_macro::TokenStream {
        let mut errors = Self::default();
        let items = expand(&mut errors);
        errors.into_tokens().chain([items]).collect::<TokenStream>().into()
    }

    /// Notes a mistake in the user's `tokens`.
    pub fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }

    /// The value, or `None` with the mistake noted.
    pub fn check<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// One `compile_error!` for each mistake.
    pub fn into_tokens(self) -> impl Iterator<Item = TokenStream> {
        self.0.into_iter().flatten().map(syn::Error::into_compile_error)
    }
}
