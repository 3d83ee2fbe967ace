//! `#[budgets(..)]` and `#[budget(..)]`, and the tests that they generate.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprLit, GenericParam, Lit, LitStr, Member, Meta};

use super::exemptions::{is_exemption, parse_exemption};
use super::parse::{Field, Struct, attributes, options, ungrouped};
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
    match cases.into_iter().next() {
        Some(Meta::NameValue(case)) if matches!(ungrouped(&case.value), Expr::Path(_)) => {
            return Some((case.value, tests));
        }
        Some(case) => errors.at(case, "expected `case = function`, with the path of a function"),
        None => errors.at(header, "add `case = function`, which returns the step to test"),
    }
    None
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

/// The model's type, with its generic arguments left for a case to decide.
pub fn inferred_type(model: &Struct) -> TokenStream {
    let ident = &model.input.ident;
    let inferred = model.input.generics.params.iter().map(|parameter| match parameter {
        GenericParam::Lifetime(_) => quote!('_),
        _ => quote!(_),
    });
    quote!(#ident<#(#inferred),*>)
}

fn emit(model: &Struct, case: &Expr, tests: &[Test], exempt: &[LitStr]) -> TokenStream {
    let (ident, model_type) = (&model.input.ident, inferred_type(model));
    let [path, budgets] = ["path", "budgets"].map(local);
    let call = quote_spanned! {case.span()=>
        ::ulpine::__private::assert_budgets::<#model_type>(&__CACHE, #case, #path, #budgets, &[#(#exempt),*])
    };
    // Tests inside a function body never run. There the import below fails, and shows this name.
    let check = format_ident!("{ident}_has_budgets_so_it_cannot_be_declared_inside_a_function");
    let import = quote_spanned!(ident.span()=> use super::#check;);
    let module = format_ident!("{}_budgets", snake_case(ident));
    let tests = tests.iter().map(|Test { name, path, groups }| {
        let groups = groups.iter().map(|Group { budgets, exempt }| {
            let quantities = budgets.iter().map(|budget| &budget.quantity);
            let limits = budgets.iter().map(|budget| Literal::f64_suffixed(budget.limit));
            quote!((&[#((::ulpine::Quantity::#quantities, #limits)),*], &[#(#exempt),*]))
        });
        quote! {
            #[::std::prelude::v1::test]
            fn #name() {
                #check(#path, &[#(#groups),*]);
            }
        }
    });
    quote! {
        // Outside `cfg(test)`, so that `cargo check` judges the case.
        #[allow(dead_code, non_snake_case)]
        fn #check(#path: &str, #budgets: &[::ulpine::__private::Attribute<'_>]) {
            static __CACHE: ::ulpine::__private::CaseCache = ::ulpine::__private::CaseCache::new();
            #call;
        }

        #[allow(non_snake_case, unused_imports)]
        #[deny(unnameable_test_items)]
        mod #module {
            #import
            #(#tests)*
        }
    }
}

/// `TinyGPTBlock` gives `tiny_gpt_block`.
pub fn snake_case(ident: &Ident) -> String {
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
