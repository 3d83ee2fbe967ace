//! The elementary functions, against `Real`.

mod binary32;
mod enclose;
mod functions;
