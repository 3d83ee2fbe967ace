//! `exempt = ["name", ..]`, in `#[budget]` and `#[budgets]`.

use syn::{Expr, ExprLit, Lit, LitStr, Meta};

use super::options::ungrouped;
use crate::errors::Errors;

pub fn is_exemption(option: &Meta) -> bool {
    option.path().is_ident("exempt")
}

/// The names of `exempt = "name"` or `exempt = ["name", ..]`.
pub fn parse_exemption(option: &Meta, errors: &mut Errors) -> Vec<LitStr> {
    const EXPECTED: &str = "expected names in quotes: `exempt = [\"attention.key.bias\"]`";
    let items: Vec<&Expr> = match option {
        Meta::NameValue(pair) => match ungrouped(&pair.value) {
            Expr::Array(list) => list.elems.iter().collect(),
            single => vec![single],
        },
        _ => Vec::new(),
    };
    if items.is_empty() {
        errors.at(option, EXPECTED);
    }
    let name = |item: &Expr| match ungrouped(item) {
        Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) => Ok(name.clone()),
        _ => Err(syn::Error::new_spanned(item, EXPECTED)),
    };
    items.into_iter().filter_map(|item| errors.check(name(item))).collect()
}
