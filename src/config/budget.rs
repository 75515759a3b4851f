//! A project's `budget`: how much its agents may spend on models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// For each day in the project's time zone.
    pub daily: Allowance,
    /// For each calendar month in the project's time zone.
    pub monthly: Allowance,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allowance {
    /// People are told when this cost is reached. In the currency of the models' prices.
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub soft_cost: Option<f64>,
    /// No model is asked once this cost is reached.
    #[schemars(range(min = 0, max = 1_000_000_000))]
    pub hard_cost: Option<f64>,
    /// People are told when this many tokens, in and out, are reached.
    pub soft_tokens: Option<u64>,
    /// No model is asked once this many tokens, in and out, are reached.
    pub hard_tokens: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Term {
    Daily,
    Monthly,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Soft,
    Hard,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Unit {
    Cost,
    Tokens,
}

/// One key of a budget.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limit {
    pub term: Term,
    pub level: Level,
    pub unit: Unit,
    pub amount: f64,
}

impl Limit {
    /// Such as `budget.daily.hard_cost`.
    pub fn key(&self) -> String {
        format!("budget.{}.{}_{}", self.term, self.level, self.unit)
    }
}

impl Budget {
    pub fn limits(&self) -> impl Iterator<Item = Limit> {
        let terms = [(Term::Monthly, &self.monthly), (Term::Daily, &self.daily)];
        terms.into_iter().flat_map(|(term, allowed)| {
            let tokens = |count: Option<u64>| count.map(|count| count as f64);
            let keys = [
                (Level::Soft, Unit::Cost, allowed.soft_cost),
                (Level::Hard, Unit::Cost, allowed.hard_cost),
                (Level::Soft, Unit::Tokens, tokens(allowed.soft_tokens)),
                (Level::Hard, Unit::Tokens, tokens(allowed.hard_tokens)),
            ];
            keys.into_iter().filter_map(move |(level, unit, amount)| {
                Some(Limit {
                    term,
                    level,
                    unit,
                    amount: amount?,
                })
            })
        })
    }

    /// Whether the hard limit of this key has gone, or is higher than it was in `old`.
    pub(super) fn loosens(&self, old: &Self, key: &str) -> bool {
        let amount = |budget: &Self| {
            let mut hard = budget.limits().filter(|limit| limit.level == Level::Hard);
            (hard.find(|limit| limit.key() == key)).map_or(f64::INFINITY, |limit| limit.amount)
        };
        amount(self) > amount(old)
    }
}
