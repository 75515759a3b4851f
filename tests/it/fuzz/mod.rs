//! Generated input for the parsers. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.

mod conditions;
mod guard;
mod workflows;
mod yaml;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(100)
    }
}

/// Up to `most` of the pieces, in any order.
fn jumble(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}
