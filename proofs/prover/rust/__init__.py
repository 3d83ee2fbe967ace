"""An interpreter for the part of Rust that the rules are written in."""
