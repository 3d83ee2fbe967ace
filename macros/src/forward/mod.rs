//! `#[forward]`.

mod emit;
mod named;
mod signature;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{ImplItem, ImplItemFn, Item, ReceiverKind, Stmt, parse_quote};

use crate::errors::Errors;
use crate::tokens::local;
use signature::Signature;

pub fn expand(arguments: TokenStream, item: TokenStream, errors: &mut Errors) -> TokenStream {
    if !arguments.is_empty() {
        errors.at(arguments, "`#[forward]` takes no arguments");
    }
    let mut block = match syn::parse2(item.clone()) {
        Ok(Item::Impl(block)) if block.trait_.is_none() => block,
        Ok(_) => {
            let place = "`#[forward]` goes on the model's own `impl` block: `impl Mlp { .. }`";
            errors.at(TokenStream::new(), place);
            return item;
        }
        // The compiler's own message for bad syntax is the better one.
        Err(_) => return item,
    };

    let (mut forward, mut names) = (None, Vec::new());
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let earlier = names.len();
        named::rewrite(&mut method.block, &mut names, errors);
        open_scope(method);
        if method.sig.ident == "forward" {
            forward = Some((Signature::parse(method, errors), names[earlier..].to_vec()));
        }
    }

    // Clippy judges the expansion of `Tensor![..]`, not what the user wrote.
    block.attrs.insert(0, parse_quote!(#[allow(clippy::type_complexity)]));
    let mut output = block.to_token_stream();
    match forward {
        Some((Some(signature), named)) => {
            output.extend(emit::implement(&block, &signature, &named))
        }
        Some((None, _)) => {}
        None => errors.at(&block.self_ty, "this `#[forward]` block has no `fn forward(&self, ..)`"),
    }
    output
}

/// The `self` of a method that takes `&self`.
fn shared_self(signature: &syn::Signature) -> Option<&syn::token::SelfValue> {
    let receiver = signature.receiver()?;
    matches!(receiver.kind, ReceiverKind::Reference(_, _, None)).then_some(&receiver.self_token)
}

/// Makes the operations that `method` records belong to its layer.
fn open_scope(method: &mut ImplItemFn) {
    let runs_to_its_end = method.sig.constness.is_none() && method.sig.asyncness.is_none();
    if let Some(layer) = shared_self(&method.sig).filter(|_| runs_to_its_end) {
        let scope = local("_scope");
        let statement = quote!(let #scope = ::ulpine::__private::Scope::layer(#layer););
        method.block.stmts.splice(..0, syn::parse2::<Stmt>(statement));
    }
}
