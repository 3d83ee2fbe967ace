//! The guarantee, |computed − exact| ≤ bound, and the API that delivers it.

mod exactness;
mod models;
mod pytorch;
mod random_graphs;
mod same_bits;
mod witnesses;
