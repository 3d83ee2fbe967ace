"""Runs Ulpine's Rust source on symbols, and hands what it computes to a solver."""
