//! `#[named] let h = ...;`

use proc_macro2::Ident;
use quote::quote_spanned;
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Expr, Local, Meta, Pat, Stmt, parse_quote};

use crate::errors::Errors;

/// Makes each `#[named]` statement of `body` name its value, and adds it to `names`.
///
/// A block's methods share `names`, since they share their layer's path.
pub fn rewrite(body: &mut Block, names: &mut Vec<Ident>, errors: &mut Errors) {
    for statement in &mut body.stmts {
        let attribute = match statement {
            Stmt::Local(local) => take_named(&mut local.attrs).into_iter().next(),
            _ => None,
        };
        RefuseNested(errors).visit_stmt_mut(statement);
        let (Stmt::Local(local), Some(attribute)) = (statement, attribute) else { continue };
        let Some(name) = errors.check(name_value(local, &attribute)) else { continue };
        if names.iter().any(|earlier| earlier.unraw() == name.unraw()) {
            errors
                .at(&name, format!("two values are named `{name}`: call this one something else"));
        } else {
            names.push(name);
        }
    }
}

fn take_named(attributes: &mut Vec<Attribute>) -> Vec<Attribute> {
    attributes.extract_if(.., |attribute| attribute.path().is_ident("named")).collect()
}

fn name_value(local: &mut Local, attribute: &Attribute) -> syn::Result<Ident> {
    if !matches!(attribute.meta, Meta::Path(_)) {
        let message = "`#[named]` takes no arguments: the name is the variable's";
        return Err(syn::Error::new_spanned(attribute, message));
    }
    let Some(name) = variable(&local.pat).cloned() else {
        let message = "`#[named]` needs a plain name, not a pattern";
        return Err(syn::Error::new_spanned(&local.pat, message));
    };
    let Some(init) = &mut local.init else {
        let message = format!("`#[named]` needs a value: `let {name} = ...;`");
        return Err(syn::Error::new_spanned(&local.pat, message));
    };
    let (value, text) = (&init.expr, name.unraw().to_string());
    *init.expr =
        Expr::Verbatim(quote_spanned!(name.span()=> ::ulpine::Tensor::named(#value, #text)));
    // Naming the output takes a `let` that only seems needless.
    local.attrs.push(parse_quote!(#[allow(clippy::let_and_return)]));
    Ok(name)
}

/// The variable that `pattern` binds, if it does nothing else.
pub fn variable(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(plain) if plain.subpat.is_none() => Some(&plain.ident),
        Pat::Type(typed) => variable(&typed.pat),
        _ => None,
    }
}

/// Removes and reports each `#[named]` that is left.
struct RefuseNested<'a>(&'a mut Errors);

impl VisitMut for RefuseNested<'_> {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        for attribute in take_named(attributes) {
            let rule = "`#[named]` goes on a `let` at the top level of the method, which runs once";
            self.0.at(attribute, format!("{rule}; elsewhere, call `.named(\"name\")`"));
        }
    }
}
