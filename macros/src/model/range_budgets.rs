//! `#[range_budget(..)]`, and the tests that it generates.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprRange, ExprUnary, Meta, MetaNameValue, RangeLimits, Token, UnOp};

use super::options::{attributes, number, options, parse_function, parse_limit, ungrouped};
use super::parse::Struct;
use super::test_module::{inferred_type, test_module};
use crate::errors::Errors;
use crate::tokens::local;

struct RangeBudget {
    case: Expr,
    ranges: Vec<Range>,
    profile: Option<Expr>,
    limit: f64,
}

struct Range {
    input: Ident,
    ends: [f64; 2],
}

pub fn range_budget_tests(model: &Struct, errors: &mut Errors) -> TokenStream {
    for attribute in model.fields.iter().flat_map(|f| attributes(&f.input.attrs, "range_budget")) {
        errors.at(attribute, "`#[range_budget]` goes on the struct");
    }
    let budgets: Vec<RangeBudget> = attributes(&model.input.attrs, "range_budget")
        .filter_map(|attribute| parse(attribute, errors))
        .collect();
    if budgets.is_empty() { TokenStream::new() } else { emit(model, &budgets) }
}

fn parse(attribute: &Attribute, errors: &mut Errors) -> Option<RangeBudget> {
    let before = errors.count();
    let (mut case, mut ranges, mut profile, mut limit) = (None, Vec::new(), None, None);
    for option in options([attribute], errors) {
        match option.path().get_ident().map(Ident::to_string).as_deref() {
            Some("case") => case = errors.check(parse_function(&option, "case = function")),
            Some("profile") => {
                profile = errors.check(parse_function(&option, "profile = Profile::ulpine"));
            }
            Some("over") => ranges = parse_ranges(&option, errors),
            Some("output") => limit = errors.check(parse_limit(&option, "output")),
            _ => {
                let known = "`#[range_budget]` takes `case`, `over`, `profile` and `output`";
                errors.at(option.path(), known);
            }
        }
    }
    if errors.count() > before {
        return None;
    }
    let needed = [
        (case.is_none(), "add `case = function`, which returns the model and an example input"),
        (ranges.is_empty(), "add the inputs' ranges, such as `over(x = -1.0..=1.0)`"),
        (limit.is_none(), "add a limit on the output's error, such as `output = 1e-5`"),
    ];
    needed.into_iter().filter(|need| need.0).for_each(|(_, fix)| errors.at(attribute, fix));
    let (case, limit) = case.zip(limit).filter(|_| !ranges.is_empty())?;
    Some(RangeBudget { case, ranges, profile, limit })
}

fn parse_ranges(option: &Meta, errors: &mut Errors) -> Vec<Range> {
    let Meta::List(list) = option else {
        errors.at(option, "expected ranges by input, such as `over(x = -1.0..=1.0)`");
        return Vec::new();
    };
    let pairs = list.parse_args_with(Punctuated::<MetaNameValue, Token![,]>::parse_terminated);
    let mut ranges = Vec::<Range>::new();
    for pair in errors.check(pairs).unwrap_or_default() {
        let Some(range) = errors.check(parse_range(&pair)) else { continue };
        if ranges.iter().any(|earlier| earlier.input == range.input) {
            errors.at(&range.input, format!("`{}` is given twice", range.input));
        }
        ranges.push(range);
    }
    ranges
}

fn parse_range(pair: &MetaNameValue) -> syn::Result<Range> {
    let input = pair.path.require_ident()?.clone();
    let refuse = |message| Err(syn::Error::new_spanned(&pair.value, message));
    let Expr::Range(ExprRange {
        start: Some(start),
        limits: RangeLimits::Closed(_),
        end: Some(end),
        ..
    }) = ungrouped(&pair.value)
    else {
        return refuse("expected a range with both its ends, such as `-1.0..=1.0`");
    };
    let signed = |end: &Expr| match ungrouped(end) {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => number(expr).map(|x| -x),
        _ => number(end),
    };
    match (signed(start), signed(end)) {
        (Some(low), Some(high)) if low <= high => Ok(Range { input, ends: [low, high] }),
        (Some(_), Some(_)) => refuse("this range is reversed"),
        _ => refuse("a range's ends are finite numbers, written out"),
    }
}

fn emit(model: &Struct, budgets: &[RangeBudget]) -> TokenStream {
    let model_type = inferred_type(model);
    let [index, inputs] = ["index", "inputs"].map(local);
    let calls = budgets.iter().map(|RangeBudget { case, ranges, profile, limit }| {
        let fields = ranges.iter().map(|range| &range.input);
        let ranges = ranges.iter().map(|Range { input, ends }| {
            let (name, [low, high]) = (input.unraw().to_string(), ends.map(Literal::f64_suffixed));
            quote!((#name, #low..=#high))
        });
        let any_order = || quote!(::ulpine::profile::Profile::any_order);
        let profile = profile.as_ref().map_or_else(any_order, |profile| quote!(#profile));
        let limit = Literal::f64_suffixed(*limit);
        // The closure is never called: it makes a misspelt input a compile error.
        let names = quote!(|#inputs| { #(let _ = &#inputs.#fields;)* });
        quote_spanned! {case.span()=>
            ::ulpine::__private::assert_range_budget::<#model_type>(
                #case, #names, &[#(#ranges),*], #profile, #limit,
            )
        }
    });
    let indices = 0..budgets.len();
    let tests = indices.clone().map(|index| match budgets.len() {
        1 => (format_ident!("output"), quote!(#index)),
        _ => (format_ident!("output_{}", index + 1), quote!(#index)),
    });
    let definition = quote!((#index: usize) { #(if #index == #indices { #calls; })* });
    test_module(model, "range_budgets", definition, tests)
}
