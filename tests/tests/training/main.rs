//! Modes, buffers, optimizers and checkpoints.

mod bad_files;
mod bounds;
mod checkpoints;
mod dropout;
mod files;
mod mapping;
mod net;
mod npy;
mod optimizers;
mod penalties;
mod pytorch;
mod recipes;
mod scaling;
mod state;
