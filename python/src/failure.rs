//! The library's errors and sentences, in Python's terms.

use pyo3::prelude::*;

pyo3::import_exception!(ulpine, Error);
pyo3::import_exception!(ulpine, UnsupportedError);

/// The library's messages name its own API. These are the package's words for the same.
const WORDS: [(&str, &str); 4] = [
    ("`Limits::memory`", "`memory=`"),
    ("`judge_strictly`", "`strict=True`"),
    ("give intermediates as `named/…`", "give both sides as modules with the same submodules"),
    ("`findings()`", "`findings`"),
];

pub fn reworded(text: impl ToString) -> String {
    WORDS.iter().fold(text.to_string(), |text, (api, own)| text.replace(api, own))
}

pub fn raised(error: ulpine::Error) -> PyErr {
    match error {
        ulpine::Error::Unsupported(_) => UnsupportedError::new_err(reworded(error)),
        _ => invalid(error),
    }
}

pub fn invalid(message: impl ToString) -> PyErr {
    Error::new_err(reworded(message))
}
