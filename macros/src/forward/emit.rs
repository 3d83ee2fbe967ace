//! The implementation of `Forward`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{ItemImpl, Type};

use super::signature::Signature;
use crate::tokens::local;

pub fn implement(block: &ItemImpl, signature: &Signature, named: &[Ident]) -> TokenStream {
    let Signature { arguments, output, conditions, is_valid } = signature;
    let model = &block.self_ty;
    let (generics, _, where_clause) = block.generics.split_for_impl();
    let declared = where_clause.iter().flat_map(|clause| &clause.predicates);
    let is_a_model = block.generics.type_params().next().map(|_| quote!(Self: ::ulpine::Model,));

    let names: Vec<_> = arguments.iter().map(|argument| &argument.name).collect();
    let types: Vec<_> = arguments.iter().map(|argument| &argument.ty).collect();
    let values: Vec<_> = (0..names.len()).map(|index| local(&format!("input_{index}"))).collect();
    let (input, pattern) = match (&types[..], &values[..]) {
        ([ty], [value]) => (quote!(#ty), quote!(#value)),
        _ => (quote!((#(#types),*)), quote!((#(#values),*))),
    };
    let call = match is_valid {
        true => quote!(Self::forward(self, #(#values),*)),
        false => quote!(::std::unreachable!("an invalid `forward` does not compile")),
    };
    let mut handles = Vec::new();
    let layouts: Vec<_> = types.iter().map(|ty| layout(ty, &mut handles)).collect();
    let define_arguments = define_fields("Arguments", &names, &layouts);
    let define_named =
        define_fields("Named", &Vec::from_iter(named), &vec![one_leaf(); named.len()]);

    // `for<'__a>` turns a bound that is false from an error into an impl that does not apply,
    // which is right for a layer that takes, say, an enum.
    quote! {
        #(#conditions)*
        const _: () = {
            #define_arguments
            #define_named

            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #generics ::ulpine::Forward for #model
            where
                #is_a_model
                #(#declared,)*
                #(for<'__a> #handles: ::ulpine::Handle,)*
                for<'__a> #input: ::ulpine::Tensors,
                for<'__a> #output: ::ulpine::Tensors,
            {
                type Input = #input;
                type Output = #output;
                type Arguments = __Arguments;
                type Named = __Named;

                fn trace(&self, #pattern: #input) -> #output {
                    #call
                }
            }
        };
    }
}

fn one_leaf() -> TokenStream {
    quote!(::ulpine::Tensor<()>)
}

/// A type with the tuples of `ty` and none of its generics. The leaves of `ty` go in `handles`.
fn layout<'a>(ty: &'a Type, handles: &mut Vec<&'a Type>) -> TokenStream {
    match ty {
        Type::Group(group) => layout(&group.elem, handles),
        Type::Tuple(tuple) => {
            let items = tuple.elems.iter().map(|item| layout(item, handles));
            quote!((#(#items),*))
        }
        _ => {
            handles.push(ty);
            one_leaf()
        }
    }
}

/// A marker type whose mirror is a struct with a public field for each of `names`.
fn define_fields(role: &str, names: &[&Ident], layouts: &[TokenStream]) -> TokenStream {
    let (marker, fields) = (format_ident!("__{role}"), format_ident!("__{role}Mirror"));
    let [mirror, path, leaf, found] = ["mirror", "path", "leaf", "found"].map(local);
    let paths: Vec<_> = (names.iter().map(|name| name.unraw().to_string()))
        .map(|name| quote!(&::ulpine::__private::join(#path, #name)))
        .collect();
    quote! {
        #[doc(hidden)]
        pub struct #marker;

        #[doc(hidden)]
        #[allow(non_snake_case)]
        pub struct #fields<T> {
            #(pub #names: <#layouts as ::ulpine::Mirrored>::Mirror<T>,)*
            __marker: ::std::marker::PhantomData<fn() -> T>,
        }

        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl ::ulpine::Mirrored for #marker {
            type Mirror<T> = #fields<T>;

            fn leaves<'a, T>(
                #mirror: &'a #fields<T>,
                #path: &str,
                #found: &mut ::std::vec::Vec<(::std::string::String, &'a T)>,
            ) {
                #(<#layouts as ::ulpine::Mirrored>::leaves(&#mirror.#names, #paths, #found);)*
            }
        }

        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl ::ulpine::Fields for #marker {
            fn build<T>(#path: &str, #leaf: &mut dyn ::std::ops::FnMut(&str) -> T) -> #fields<T> {
                #fields {
                    #(#names: <#layouts as ::ulpine::Fields>::build(#paths, #leaf),)*
                    __marker: ::std::marker::PhantomData,
                }
            }
        }
    }
}
