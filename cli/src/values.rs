//! Parsers for the values that several flags take.

pub fn size(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text).map_err(|_| "write a size such as 512MiB or 4GB".into())
}

/// Cuts `NAME=VALUE` at its last `=`, since a name may hold one and these values do not.
pub fn named<'a>(text: &'a str, form: &str) -> Result<(String, &'a str), String> {
    let (name, value) = text.rsplit_once('=').ok_or_else(|| format!("write {form}"))?;
    Ok((name.into(), value))
}

/// A budget or a declared error.
pub fn error_size(text: &str) -> Result<f64, String> {
    let size = text.trim().parse().ok().filter(|x| (0.0..f64::INFINITY).contains(x));
    size.ok_or_else(|| format!("{text:?} is not a finite number of at least 0, such as 1e-5"))
}
