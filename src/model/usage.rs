//! What one call used, and what that costs.

use std::ops::Add;

use super::BYTES_PER_TOKEN;
use crate::{config::Price, store::Money};

/// In tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Usage {
    /// All of the input, cached or not.
    pub input: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    pub output: u32,
    /// The provider did not say.
    pub is_estimate: bool,
}

impl Usage {
    pub(super) fn estimate(input_bytes: usize, output_bytes: usize) -> Self {
        let tokens =
            |bytes: usize| (bytes.div_ceil(BYTES_PER_TOKEN).try_into()).unwrap_or(u32::MAX);
        Self {
            input: tokens(input_bytes),
            output: tokens(output_bytes),
            is_estimate: true,
            ..Self::default()
        }
    }

    pub(super) fn tokens(self) -> i64 {
        i64::from(self.input) + i64::from(self.output)
    }

    pub(super) fn cost(self, price: Price) -> Money {
        let cached = self.cache_read.saturating_add(self.cache_write);
        let parts = [
            (self.input.saturating_sub(cached), price.input),
            (self.cache_read, price.cache_read.unwrap_or(price.input)),
            (self.cache_write, price.cache_write.unwrap_or(price.input)),
            (self.output, price.output),
        ];
        let millionths: f64 = (parts.iter().map(|&(tokens, each)| f64::from(tokens) * each)).sum();
        Money::from(millionths / 1e6)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            output: self.output.saturating_add(other.output),
            is_estimate: self.is_estimate || other.is_estimate,
        }
    }
}
