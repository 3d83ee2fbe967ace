//! The options inside attributes, and the kinds of value that they take.

use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Lit, Meta, Token};

use crate::errors::Errors;

/// `value` without the invisible brackets that `macro_rules!` puts around an argument.
pub fn ungrouped(value: &Expr) -> &Expr {
    match value {
        Expr::Group(group) => ungrouped(&group.expr),
        _ => value,
    }
}

/// The attributes called `name`.
pub fn attributes<'a>(all: &'a [Attribute], name: &str) -> impl Iterator<Item = &'a Attribute> {
    all.iter().filter(move |attribute| attribute.path().is_ident(name))
}

/// The comma-separated options of `attributes`, each at most once.
pub fn options<'a>(
    attributes: impl IntoIterator<Item = &'a Attribute>,
    errors: &mut Errors,
) -> Vec<Meta> {
    let mut found = Vec::<Meta>::new();
    let key = |option: &Meta| option.path().to_token_stream().to_string();
    for attribute in attributes {
        let parsed = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
        for option in errors.check(parsed).unwrap_or_default() {
            if found.iter().any(|earlier| key(earlier) == key(&option)) {
                errors.at(option.path(), format!("`{}` is given twice", key(&option)));
            } else {
                found.push(option);
            }
        }
    }
    found
}

pub fn parse_limit(option: &Meta, key: &str) -> syn::Result<f64> {
    let Meta::NameValue(pair) = option else {
        return Err(syn::Error::new_spanned(option, format!("expected a limit: `{key} = 1e-7`")));
    };
    number(&pair.value).filter(|limit| limit.is_sign_positive()).ok_or_else(|| {
        let rule = "a budget is a finite number that is not negative, such as `1e-7`";
        syn::Error::new_spanned(&pair.value, rule)
    })
}

/// The value of a finite literal.
pub fn number(value: &Expr) -> Option<f64> {
    let digits = match ungrouped(value) {
        Expr::Lit(ExprLit { lit: Lit::Float(number), .. }) => number.base10_digits(),
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => number.base10_digits(),
        _ => "",
    };
    digits.parse().ok().filter(|number: &f64| number.is_finite())
}

/// The path in `key = path`. `form` shows how it is written.
pub fn parse_function(option: &Meta, form: &str) -> syn::Result<Expr> {
    match option {
        Meta::NameValue(pair) if matches!(ungrouped(&pair.value), Expr::Path(_)) => {
            Ok(pair.value.clone())
        }
        _ => {
            let expected = format!("expected `{form}`, with the path of a function");
            Err(syn::Error::new_spanned(option, expected))
        }
    }
}
