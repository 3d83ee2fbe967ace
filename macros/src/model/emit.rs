//! The mirror struct, and the implementations of `Mirrored`, `Model` and `Init`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, Fields, GenericParam, Generics, Member, parse_quote};

use super::parse::{Field, Struct};
use crate::tokens::{local, mentions, replace_self};

pub fn implement(model: &Struct) -> TokenStream {
    let ident = &model.input.ident;
    let types: Vec<_> = model.input.generics.type_params().map(|param| &param.ident).collect();
    let generics =
        bounded(model, &types, |field| (!field.skipped).then(|| quote!(::ulpine::Model)));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let mirror_generics = with_leaf(&generics);
    let (_, mirror_arguments, _) = mirror_generics.split_for_impl();
    let mirror_type = format_ident!("__{ident}Mirror", span = Span::call_site());
    let definition = define_mirror(model, &mirror_type, &mirror_generics);

    let [mirror, path, leaf, found, inventory] =
        ["mirror", "path", "leaf", "found", "inventory"].map(local);
    let (mut leaves, mut mirrors, mut list, mut list_mut) = (vec![], vec![], vec![], vec![]);
    for field @ Field { member, name, .. } in model.parts() {
        let ty = checked_type(model, field);
        let path = quote!(&::ulpine::__private::join(#path, #name));
        leaves.push(quote!(<#ty as ::ulpine::Mirrored>::leaves(&#mirror.#member, #path, #found)));
        let as_model = quote!(<#ty as ::ulpine::Model>);
        mirrors.push(quote!(#member: #as_model::mirror(&self.#member, #path, #leaf)));
        list.push(quote!(#as_model::list(&self.#member, #path, #inventory)));
        list_mut.push(quote!(#as_model::list_mut(&mut self.#member, #found)));
    }
    let gaps = model.fields.iter().filter(|field| is_gap(field)).map(|field| &field.member);
    let marker = marker(model);

    quote! {
        const _: () = {
            #definition

            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #impl_generics ::ulpine::Mirrored for #ident #type_generics #where_clause {
                type Mirror<__Leaf> = #mirror_type #mirror_arguments;

                fn leaves<'__a, __Leaf>(
                    #mirror: &'__a Self::Mirror<__Leaf>,
                    #path: &str,
                    #found: &mut ::std::vec::Vec<(::std::string::String, &'__a __Leaf)>,
                ) {
                    #(#leaves;)*
                }
            }

            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #impl_generics ::ulpine::Model for #ident #type_generics #where_clause {
                fn mirror<__Leaf>(
                    &self,
                    #path: &str,
                    #leaf: &mut dyn ::std::ops::FnMut(&str) -> __Leaf,
                ) -> Self::Mirror<__Leaf> {
                    #mirror_type { #(#mirrors,)* #(#gaps: (),)* #marker: ::std::marker::PhantomData }
                }

                fn list<'__a>(
                    &'__a self,
                    #path: &str,
                    #inventory: &mut ::ulpine::__private::Inventory<'__a>,
                ) {
                    #inventory.layer(#path, self);
                    #(#list;)*
                }

                fn list_mut<'__a>(
                    &'__a mut self,
                    #found: &mut ::std::vec::Vec<&'__a mut ::ulpine::__private::Entry>,
                ) {
                    #(#list_mut;)*
                }
            }
        };
    }
}

pub fn implement_init(model: &Struct) -> TokenStream {
    let ident = &model.input.ident;
    // A field may accept only some sizes, as `Heads` does. The bound hands that check on to whoever
    // names the numbers, and they should read the field's own message.
    let declared = &model.input.generics;
    let sizes = declared.const_params().map(|param| &param.ident);
    let parameters: Vec<_> =
        declared.type_params().map(|param| &param.ident).chain(sizes).collect();
    let hide_cause =
        (declared.const_params().next().is_none()).then(|| quote!(#[diagnostic::do_not_recommend]));
    let generics = bounded(model, &parameters, |field| {
        Some(if field.skipped { quote!(::std::default::Default) } else { quote!(::ulpine::Init) })
    });
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let rng = local("rng");
    let fields = model.fields.iter().map(|Field { input, member, skipped, .. }| {
        let ty = &input.ty;
        match skipped {
            true => quote!(#member: <#ty as ::std::default::Default>::default()),
            false => quote!(#member: <#ty as ::ulpine::Init>::init(#rng)),
        }
    });
    let body = match model.input.data {
        Data::Struct(_) => quote!(Self { #(#fields,)* }),
        _ => quote!(::std::unreachable!("only a struct compiles")),
    };
    quote! {
        #[automatically_derived]
        #hide_cause
        impl #impl_generics ::ulpine::Init for #ident #type_generics #where_clause {
            fn init(#rng: &mut ::ulpine::Rng) -> Self {
                #body
            }
        }
    }
}

/// A struct with the model's fields and visibilities, and a `__Leaf` for each parameter.
fn define_mirror(model: &Struct, name: &Ident, generics: &Generics) -> TokenStream {
    let (own_type, visibility) = (own_type(model), &model.input.vis);
    let (parameters, _, where_clause) = generics.split_for_impl();
    let where_clause = replace_self(where_clause, &own_type);
    let fields = model.fields.iter().filter(|field| !field.skipped || is_gap(field)).map(|field| {
        let syn::Field { vis, ident, colon_token, .. } = field.input;
        let ty = checked_type(model, field);
        match field.skipped {
            true => quote!(()),
            false => quote!(#vis #ident #colon_token <#ty as ::ulpine::Mirrored>::Mirror<__Leaf>),
        }
    });
    let phantom = quote!(::std::marker::PhantomData<fn(&#own_type) -> __Leaf>);
    let body = match marker(model) {
        Member::Named(marker) => quote!(#where_clause { #(#fields,)* #marker: #phantom }),
        Member::Unnamed(_) => quote!((#(#fields,)* #phantom) #where_clause;),
    };
    quote! {
        #[doc(hidden)]
        #[allow(dead_code, non_snake_case, non_camel_case_types, private_bounds, private_interfaces)]
        #visibility struct #name #parameters #body
    }
}

/// The type of `field`, written so that a field that is no model gives one error.
///
/// The array's length then fails to compile, and the compiler keeps quiet about everything that
/// depends on it. A length cannot use generic parameters, so a generic field goes unchecked.
fn checked_type(model: &Struct, field: &Field) -> TokenStream {
    let ty = replace_self(&field.input.ty, &own_type(model));
    let is_generic = model.input.generics.params.iter().any(|parameter| match parameter {
        GenericParam::Lifetime(parameter) => mentions(&ty, parameter.lifetime.ident.to_string()),
        GenericParam::Type(parameter) => mentions(&ty, parameter.ident.to_string()),
        GenericParam::Const(parameter) => mentions(&ty, parameter.ident.to_string()),
    });
    if is_generic {
        return ty;
    }
    let length = quote!({ let _ = <#ty as ::ulpine::Model>::list; 1 });
    quote!(<[#ty; #length] as ::std::iter::IntoIterator>::Item)
}

/// Whether the mirror keeps a `()` here, so that later fields of a tuple keep their numbers.
fn is_gap(field: &Field) -> bool {
    field.skipped && matches!(field.member, Member::Unnamed(_))
}

/// The mirror's last field, which uses every generic parameter.
fn marker(model: &Struct) -> Member {
    match &model.input.data {
        Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)) => data.fields.len().into(),
        _ => format_ident!("__marker").into(),
    }
}

fn own_type(model: &Struct) -> TokenStream {
    let (ident, (_, arguments, _)) = (&model.input.ident, model.input.generics.split_for_impl());
    quote!(#ident #arguments)
}

fn with_leaf(generics: &Generics) -> Generics {
    let mut generics = generics.clone();
    generics.params.push(GenericParam::Type(parse_quote!(__Leaf)));
    generics
}

/// The model's generics, with `bound` on each field whose type depends on one of `parameters`.
///
/// Bounding the parameters themselves would be wrong: one may be a shape, or skipped.
fn bounded(
    model: &Struct,
    parameters: &[&Ident],
    bound: impl Fn(&Field) -> Option<TokenStream>,
) -> Generics {
    let mut generics = model.input.generics.clone();
    for field in &model.fields {
        let ty = &field.input.ty;
        let is_generic = parameters.iter().any(|parameter| mentions(ty, parameter.to_string()));
        // A bound on a field that holds the model itself would be circular.
        let is_recursive = mentions(ty, "Self") || mentions(ty, model.input.ident.to_string());
        if let Some(bound) = bound(field).filter(|_| is_generic && !is_recursive) {
            let predicate =
                syn::parse2::<syn::WherePredicate>(quote_spanned!(ty.span()=> #ty: #bound));
            generics.make_where_clause().predicates.extend(predicate);
        }
    }
    generics
}
