//! The ONNX importer, on files that the tests write. ONNX's own cases are under `oracles`.

mod bad_files;
mod bad_input;
mod built;
mod cases;
mod choices;
mod control;
mod deferred;
mod folded_shifts;
mod fuzz;
mod integers;
mod judging;
mod masks;
mod meanings;
mod metadata;
mod pieces;
mod profiles;
mod program;
mod readings;
mod regrouped;
mod rounding;
mod rule_set_3;
mod saturation;
mod stored_steps;
mod text;
mod ties;
mod views;
