//! `#[budgets(..)]` and `#[budget(..)]`, and the tests that they generate.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, LitStr, Member, Meta};

use super::exemptions::{is_exemption, parse_exemption};
use super::options::{attributes, options, parse_function, parse_limit};
use super::parse::{Field, Struct};
use super::test_module::{inferred_type, test_module};
use crate::errors::Errors;
use crate::tokens::local;

/// The options that set a budget, each with its variant of `ulpine::Quantity`.
struct Quantities {
    variants: &'static [(&'static str, &'static str)],
    expected: &'static str,
}

const OF_A_FIELD: Quantities = Quantities {
    variants: &[
        ("grad", "Grad"),
        ("relative_grad", "RelativeGrad"),
        ("update", "Update"),
        ("relative_update", "RelativeUpdate"),
        ("state", "State"),
    ],
    expected: "a field's budgets are `grad`, `relative_grad`, `update`, `relative_update` and `state`",
};

const OF_THE_MODEL: Quantities = Quantities {
    variants: &[("loss", "Loss"), ("output", "Output")],
    expected: "`#[budgets]` takes `case`, `loss`, `output` and `exempt`",
};

struct Test<'a> {
    name: Ident,
    /// The field's part of the parameters' names; empty for the model's own budgets.
    path: &'a str,
    groups: Vec<Group>,
}

/// The budgets of one attribute, and the names that are exempt from them.
struct Group {
    budgets: Vec<Budget>,
    exempt: Vec<LitStr>,
}

struct Budget {
    quantity: Ident,
    limit: f64,
}

pub fn budget_tests(model: &Struct, errors: &mut Errors) -> TokenStream {
    let before = errors.count();
    let mut exempt = Vec::new();
    match parse(model, &mut exempt, errors) {
        Some((case, tests)) if errors.count() == before => emit(model, &case, &tests, &exempt),
        // Naming the case keeps it from being reported as unused on top of the mistake.
        Some((case, _)) => emit(model, &case, &[], &[]),
        None => TokenStream::new(),
    }
}

/// The case and the tests. `exempt` gets the names that are exempt from all of them.
fn parse<'a>(
    model: &'a Struct,
    exempt: &mut Vec<LitStr>,
    errors: &mut Errors,
) -> Option<(Expr, Vec<Test<'a>>)> {
    for attribute in attributes(&model.input.attrs, "budget") {
        errors.at(attribute, "`#[budget]` goes on a field; the struct takes `#[budgets]`");
    }
    let mut tests: Vec<_> = model.fields.iter().filter_map(|f| parse_field(f, errors)).collect();
    let first_budget =
        model.fields.iter().find_map(|f| attributes(&f.input.attrs, "budget").next());
    let headers: Vec<&Attribute> = attributes(&model.input.attrs, "budgets").collect();
    let Some(&header) = headers.first() else {
        if let Some(budget) = first_budget {
            let fix = "put `#[budgets(case = function)]` on the struct";
            errors.at(budget, format!("this budget has no step to test: {fix}"));
        }
        return None;
    };

    let before = errors.count();
    let (cases, own): (Vec<_>, Vec<_>) =
        options(headers, errors).into_iter().partition(|option| option.path().is_ident("case"));
    if errors.count() > before && cases.is_empty() {
        return None;
    }
    let (exemptions, own): (Vec<_>, Vec<_>) = own.into_iter().partition(is_exemption);
    for exemption in &exemptions {
        exempt.extend(parse_exemption(exemption, errors));
        if first_budget.is_none() {
            errors.at(exemption, "no field has a budget, so there is nothing to be exempt from");
        }
    }
    if !own.is_empty() {
        let mut name = format_ident!("whole_model");
        while tests.iter().any(|test| test.name.unraw() == name) {
            name = format_ident!("{name}_");
        }
        let budgets = parse_budgets(&own, &OF_THE_MODEL, errors);
        tests.push(Test { name, path: "", groups: vec![Group { budgets, exempt: Vec::new() }] });
    } else if first_budget.is_none() {
        let fix = "put `#[budget(grad = ..)]` on a field, or `loss = ..` here";
        errors.at(header, format!("there is no budget to test: {fix}"));
    }
    let Some(case) = cases.first() else {
        errors.at(header, "add `case = function`, which returns the step to test");
        return None;
    };
    Some((errors.check(parse_function(case, "case = function"))?, tests))
}

fn parse_field<'a>(field: &'a Field, errors: &mut Errors) -> Option<Test<'a>> {
    for attribute in attributes(&field.input.attrs, "budgets") {
        errors.at(attribute, "`#[budgets]` goes on the struct; a field takes `#[budget]`");
    }
    let first = attributes(&field.input.attrs, "budget").next()?;
    let before = errors.count();
    let groups: Vec<Group> =
        attributes(&field.input.attrs, "budget").map(|own| parse_group(own, errors)).collect();
    if field.skipped {
        errors.at(first, "a skipped field has no parameters to budget");
    } else if groups.iter().any(|group| group.budgets.is_empty()) && errors.count() == before {
        errors.at(first, "this budget is empty: write, say, `#[budget(grad = 1e-7)]`");
    }
    let name = match &field.member {
        Member::Named(ident) => ident.clone(),
        Member::Unnamed(position) => format_ident!("field_{}", position.index),
    };
    Some(Test { name, path: &field.name, groups })
}

fn parse_group(attribute: &Attribute, errors: &mut Errors) -> Group {
    let (exemptions, budgets): (Vec<_>, Vec<_>) =
        options([attribute], errors).into_iter().partition(is_exemption);
    let exempt = exemptions.iter().flat_map(|option| parse_exemption(option, errors)).collect();
    Group { budgets: parse_budgets(&budgets, &OF_A_FIELD, errors), exempt }
}

fn parse_budgets(options: &[Meta], known: &Quantities, errors: &mut Errors) -> Vec<Budget> {
    options.iter().filter_map(|option| errors.check(parse_budget(option, known))).collect()
}

fn parse_budget(option: &Meta, known: &Quantities) -> syn::Result<Budget> {
    let path = option.path();
    let Some((key, variant)) = known.variants.iter().find(|(key, _)| path.is_ident(key)) else {
        return Err(syn::Error::new_spanned(path, format!("unknown budget: {}", known.expected)));
    };
    let quantity = Ident::new(variant, Span::call_site());
    Ok(Budget { quantity, limit: parse_limit(option, key)? })
}

fn emit(model: &Struct, case: &Expr, tests: &[Test], exempt: &[LitStr]) -> TokenStream {
    let model_type = inferred_type(model);
    let [path, budgets] = ["path", "budgets"].map(local);
    let call = quote_spanned! {case.span()=>
        ::ulpine::__private::assert_budgets::<#model_type>(&__CACHE, #case, #path, #budgets, &[#(#exempt),*])
    };
    let tests = tests.iter().map(|Test { name, path, groups }| {
        let groups = groups.iter().map(|Group { budgets, exempt }| {
            let quantities = budgets.iter().map(|budget| &budget.quantity);
            let limits = budgets.iter().map(|budget| Literal::f64_suffixed(budget.limit));
            quote!((&[#((::ulpine::Quantity::#quantities, #limits)),*], &[#(#exempt),*]))
        });
        (name.clone(), quote!(#path, &[#(#groups),*]))
    });
    let definition = quote! {
        (#path: &str, #budgets: &[::ulpine::__private::BudgetGroup<'_>]) {
            static __CACHE: ::ulpine::__private::CaseCache = ::ulpine::__private::CaseCache::new();
            #call;
        }
    };
    test_module(model, "budgets", definition, tests)
}
