//! When things are due. Does no I/O, and is told the time.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::{
    store::{Schedule, Time},
    syntax::{Cron, Period, time_zone},
};

/// For what is set from chat. An admin's schedules have no such limit.
const SHORTEST_INTERVAL: Period = Period::seconds(15 * 60);
/// More than a day holds at the shortest interval, so every gap within a day is seen.
const RUNS_CHECKED: usize = 100;

/// A time as a person asks for it.
#[derive(Debug, Clone, Copy)]
pub enum When<'a> {
    After(&'a str),
    At(&'a str),
    Repeating(&'a str),
}

impl When<'_> {
    pub fn first_run(self, timezone: &str, now: Time) -> Result<Time> {
        let zone = time_zone(timezone).map_err(anyhow::Error::msg)?;
        match self {
            Self::After(text) => Ok(now + text.parse::<Period>().map_err(anyhow::Error::msg)?.0),
            Self::At(text) => {
                let time = instant(text, zone)?.into();
                ensure!(
                    time > now,
                    "`{text}` has passed: it is now {}",
                    local_time(now, timezone)
                );
                Ok(time)
            }
            Self::Repeating(text) => {
                let cron = Cron::parse(text).map_err(anyhow::Error::msg)?;
                ensure!(
                    shortest_gap(&cron, now) >= SHORTEST_INTERVAL.0,
                    "`{text}` repeats too often: runs must be at least {SHORTEST_INTERVAL} apart"
                );
                let next = cron.next_after(now.into(), &zone);
                Ok(next.context("that date never comes")?.into())
            }
        }
    }
}

fn instant(text: &str, zone: TimeZone) -> Result<Timestamp> {
    text.parse()
        .or_else(|_| {
            Ok::<_, jiff::Error>(
                text.parse::<DateTime>()?
                    .to_zoned_datetime(zone)?
                    .timestamp(),
            )
        })
        .map_err(|_| anyhow!("`{text}` is not a time such as 2030-05-17T09:30"))
}

fn shortest_gap(cron: &Cron, now: Time) -> Duration {
    let runs: Vec<Time> = std::iter::successors(Some(now), |&last| {
        cron.next_after(last.into(), &TimeZone::UTC).map(Time::from)
    })
    .skip(1)
    .take(RUNS_CHECKED)
    .collect();
    let gaps = runs.windows(2).map(|pair| pair[1].since(pair[0]));
    gaps.min().unwrap_or(Duration::MAX)
}

/// None for what does not repeat.
pub(super) fn next_run(schedule: &Schedule, after: Time) -> Option<Time> {
    let cron = Cron::parse(schedule.cron.as_ref()?).ok()?;
    let zone = time_zone(&schedule.timezone).unwrap_or(TimeZone::UTC);
    cron.next_after(after.into(), &zone).map(Time::from)
}

pub fn local_time(time: Time, timezone: &str) -> String {
    let zone = time_zone(timezone).unwrap_or(TimeZone::UTC);
    let local = Timestamp::from(time).to_zoned_datetime(zone);
    local.strftime("%a %Y-%m-%dT%H:%M:%S%:z").to_string()
}
