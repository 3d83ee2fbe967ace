//! `IEEE32Exec` against IBM's FPgen vectors and Berkeley SoftFloat.

mod fpgen;
mod operands;
mod softfloat;
