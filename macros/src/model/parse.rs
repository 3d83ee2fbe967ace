//! A struct and its `#[model(..)]` attributes.

use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Expr, ExprLit, Lit, LitStr, Member, Meta};

use super::options::{attributes, options, ungrouped};
use crate::errors::Errors;

pub struct Struct<'a> {
    pub input: &'a DeriveInput,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub input: &'a syn::Field,
    pub member: Member,
    /// Its part of a parameter's dotted name.
    pub name: String,
    pub skipped: bool,
    rename: Option<LitStr>,
}

impl<'a> Struct<'a> {
    pub fn parse(input: &'a DeriveInput, errors: &mut Errors) -> Self {
        for attribute in attributes(&input.attrs, "model") {
            errors.at(attribute, "`#[model(..)]` goes on a field");
        }
        let mut model = Self { input, fields: Vec::new() };
        match &input.data {
            Data::Struct(data) => {
                let fields = data.fields.iter().zip(data.fields.members());
                model.fields.extend(fields.map(|(f, member)| Field::parse(f, member, errors)));
            }
            _ => errors.at(&input.ident, "a model must be a struct"),
        }
        model.refuse_clashing_names(errors);
        model
    }

    /// The fields that hold parameters.
    pub fn parts(&self) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(|field| !field.skipped)
    }

    /// `a` beside `a.weight` is refused too, so that no two parameters can ever share a name.
    fn refuse_clashing_names(&self, errors: &mut Errors) {
        let clash = |a: &str, b: &str| a.split('.').zip(b.split('.')).all(|(a, b)| a == b);
        for (index, field) in self.parts().enumerate() {
            if let Some(earlier) = self.parts().take(index).find(|f| clash(&f.name, &field.name))
                && let Some(rename) = field.rename.as_ref().or(earlier.rename.as_ref())
            {
                let (a, b) = (&earlier.name, &field.name);
                let message = match a == b {
                    true => format!("two fields are called `{a}`"),
                    false => format!("the names `{a}` and `{b}` clash: one lies inside the other"),
                };
                errors.at(rename, message);
            }
        }
    }
}

impl<'a> Field<'a> {
    fn parse(input: &'a syn::Field, member: Member, errors: &mut Errors) -> Self {
        let mut field =
            Self { input, name: spelling(&member), member, skipped: false, rename: None };
        for option in options(attributes(&input.attrs, "model"), errors) {
            match &option {
                Meta::Path(path) if path.is_ident("skip") => field.skipped = true,
                Meta::NameValue(pair) if pair.path.is_ident("rename") => {
                    field.rename = errors.check(parse_name(&pair.value));
                }
                _ => errors.at(option, "expected `skip` or `rename = \"name\"`"),
            }
        }
        if let Some(rename) = &field.rename {
            field.name = rename.value();
            if field.skipped {
                errors.at(rename, "a skipped field has no parameters to rename");
            }
        }
        field
    }
}

/// A field's name without `r#`, or its position.
fn spelling(member: &Member) -> String {
    match member {
        Member::Named(ident) => ident.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

fn parse_name(value: &Expr) -> syn::Result<LitStr> {
    let refuse = |message| Err(syn::Error::new_spanned(value, message));
    let Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) = ungrouped(value) else {
        return refuse("expected a name in quotes");
    };
    if name.value().split('.').any(str::is_empty) {
        refuse("a name must not be empty, and nor must a part of it between dots")
    } else if name.value().contains(|c: char| c.is_control() || "/#".contains(c)) {
        // A run folder's keys use `/`, and `#` numbers the repeats of a name.
        refuse("a name must not hold `/`, `#` or a control character")
    } else {
        Ok(name.clone())
    }
}
