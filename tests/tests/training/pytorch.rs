//! Five steps in f64 against PyTorch's: outputs, gradients, parameters, buffers and state.

use std::collections::BTreeSet;

use crate::net::{FIXTURE, Net, RECIPES, assert_ends_like, optimizer};

#[test]
fn every_recipe_agrees_with_pytorch() {
    for recipe in RECIPES {
        assert_ends_like(recipe, 0, Net::start(), optimizer(recipe));
    }
    let theirs: BTreeSet<_> =
        FIXTURE.keys().filter_map(|key| key.strip_suffix("/evaluated")).collect();
    assert_eq!(theirs, RECIPES.into_iter().chain(["thawed"]).collect());
}

#[test]
fn a_thawed_layer_counts_its_own_steps_as_in_pytorch() {
    let mut optimizer = optimizer("adamw");
    assert_ends_like("thawed", 2, Net::thawed(&mut optimizer), optimizer);
}
