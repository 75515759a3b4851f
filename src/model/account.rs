//! One project's spending against its budget. Pure.

use std::{collections::HashSet, fmt};

use anyhow::Result;
use jiff::{Timestamp, ToSpan, civil::Date, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    config::{Level, Limit, Project, Term, Unit},
    store::{Money, Time},
};

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Amount {
    pub tokens: i64,
    pub cost: Money,
}

impl Amount {
    /// `times` is 1 to add, and -1 to take away.
    pub(super) fn add(&mut self, other: Self, times: i64) {
        self.tokens += other.tokens * times;
        self.cost.0 = self.cost.0.saturating_add(other.cost.0 * times);
    }

    fn of(self, unit: Unit) -> f64 {
        match unit {
            Unit::Cost => self.cost.into(),
            Unit::Tokens => self.tokens as f64,
        }
    }
}

/// What has been spent in one day or month.
#[derive(Debug, Clone)]
pub(super) struct Tally {
    pub from: Time,
    until: Time,
    pub spent: Amount,
}

pub(super) struct Account {
    pub generation: i64,
    project: String,
    limits: Vec<Limit>,
    /// The day and the month.
    pub tallies: [Tally; 2],
    /// Saves asking the store again; the outbox is what makes a notice go once.
    told: HashSet<String>,
}

/// How one limit stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub project: String,
    #[serde(flatten)]
    pub limit: Limit,
    pub spent: f64,
    pub reached: bool,
    pub renews_at: Time,
}

impl Account {
    /// For the day and month that `now` is in, with nothing spent.
    pub(super) fn new(
        id: &str,
        project: &Project,
        generation: i64,
        now: Timestamp,
    ) -> Result<Self> {
        let zone = TimeZone::get(&project.timezone)?;
        let today = zone.to_datetime(now).date();
        let start =
            |day: Date| anyhow::Ok(Time::from(day.to_zoned_datetime(zone.clone())?.timestamp()));
        let tally = |first: Date, length: jiff::Span| {
            anyhow::Ok(Tally {
                from: start(first)?,
                until: start(first.checked_add(length)?)?,
                spent: Amount::default(),
            })
        };
        Ok(Self {
            generation,
            project: id.into(),
            limits: project.budget.limits().collect(),
            tallies: [
                tally(today, 1.day())?,
                tally(today.first_of_month(), 1.month())?,
            ],
            told: HashSet::new(),
        })
    }

    pub(super) fn covers(&self, time: Time) -> bool {
        (self.tallies.iter()).all(|tally| (tally.from..tally.until).contains(&time))
    }

    pub(super) fn charge(&mut self, amount: Amount, time: Time) {
        for tally in self.tallies.iter_mut().filter(|tally| tally.from <= time) {
            tally.spent.add(amount, 1);
        }
    }

    /// As if `more` had been spent too.
    pub(super) fn standings(&self, more: Amount) -> impl Iterator<Item = Standing> {
        self.limits.iter().map(move |&limit| {
            let [day, month] = &self.tallies;
            let tally = if limit.term == Term::Daily {
                day
            } else {
                month
            };
            let mut spent = tally.spent;
            spent.add(more, 1);
            Standing {
                project: self.project.clone(),
                limit,
                spent: spent.of(limit.unit),
                reached: spent.of(limit.unit) >= limit.amount,
                renews_at: tally.until,
            }
        })
    }

    /// The hard limit that stops a call, if `more` were spent too.
    pub(super) fn stop(&self, more: Amount) -> Option<Standing> {
        (self.standings(more)).find(|one| one.reached && one.limit.level == Level::Hard)
    }

    /// The limits that have been reached since this was last asked.
    pub(super) fn news(&mut self) -> Vec<Standing> {
        let mut news = Vec::from_iter(self.standings(Amount::default()));
        news.retain(|one| one.reached && self.told.insert(one.limit.key()));
        news
    }
}

impl Standing {
    /// Names this limit, at this amount, in this day or month.
    pub(super) fn occasion(&self) -> String {
        let (key, amount) = (self.limit.key(), self.limit.amount);
        format!("{}/{key}/{amount}/{}", self.project, self.renews_at)
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (project, Limit { term, amount, .. }) = (&self.project, self.limit);
        let (spent, key) = (self.spent, self.limit.key());
        let verb = if self.reached {
            "has reached"
        } else {
            "is within"
        };
        write!(
            f,
            "the project `{project}` {verb} its {term} budget: {spent} of {amount} (`{key}`)"
        )?;
        match self.reached && self.limit.level == Level::Hard {
            true => write!(f, ", so no model is asked for it until {}", self.renews_at),
            false => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_and_months_follow_the_projects_clock_through_a_change_to_summer_time() {
        let project = Project {
            timezone: "Europe/Prague".into(),
            ..Project::default()
        };
        let at = |text: &str| text.parse::<Timestamp>().unwrap();
        let mut account = Account::new("a", &project, 1, at("2027-03-27T23:30:00Z")).unwrap();
        let spans =
            (account.tallies.clone()).map(|tally| format!("{} {}", tally.from, tally.until));
        assert_eq!(
            spans,
            [
                "2027-03-27T23:00:00Z 2027-03-28T22:00:00Z",
                "2027-02-28T23:00:00Z 2027-03-31T22:00:00Z"
            ]
        );
        assert!(!account.covers(at("2027-03-28T22:00:00Z").into()));

        let one_token = Amount {
            tokens: 1,
            ..Amount::default()
        };
        account.charge(one_token, at("2027-03-27T22:59:00Z").into());
        assert_eq!(account.tallies.map(|tally| tally.spent.tokens), [0, 1]);
    }
}
