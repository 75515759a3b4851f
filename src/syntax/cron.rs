//! Cron expressions and time zones.

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::{Timestamp, tz::TimeZone};

/// Five fields: minute, hour, day of month, month, day of week.
#[derive(Debug, Clone, PartialEq)]
pub struct Cron(croner::Cron);

impl Cron {
    pub fn parse(text: &str) -> Result<Self, String> {
        let fields = text.split_whitespace().count();
        if fields != 5 && !text.starts_with('@') {
            return Err(format!(
                "`{text}` has {fields} fields; cron has five, as in `0 9 * * MON`"
            ));
        }
        let cron = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build()
            .parse(text)
            .map(Self)
            .map_err(|error| format!("`{text}` is not a cron expression: {error}"))?;
        match cron.next_after(Timestamp::UNIX_EPOCH, &TimeZone::UTC) {
            Some(_) => Ok(cron),
            None => Err(format!("`{text}` names a date that never comes")),
        }
    }

    /// A fixed time that daylight saving skips runs just after the gap, and one that it repeats
    /// runs once. An interval such as `*/15 * * * *` keeps its pace through both.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let whole_second = Timestamp::from_second(after.as_second()).ok()?;
        let next = self
            .0
            .find_next_occurrence(&whole_second.to_zoned_datetime(zone.clone()), false);
        next.ok().map(|next| next.timestamp())
    }
}

/// From the system's database, or the bundled one where there is none.
pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name)
        .ok()
        .filter(|zone| !zone.is_unknown())
        .ok_or_else(|| format!("`{name}` is not a time zone such as UTC or Europe/Prague"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs_in_prague(cron: &str, after: &str) -> Vec<String> {
        let (cron, zone) = (
            Cron::parse(cron).unwrap(),
            time_zone("Europe/Prague").unwrap(),
        );
        std::iter::successors(after.parse().ok(), |&last| cron.next_after(last, &zone))
            .skip(1)
            .take(2)
            .map(|run| {
                run.to_zoned_datetime(zone.clone())
                    .strftime("%d %H:%M:%S%.f%:z")
                    .to_string()
            })
            .collect()
    }

    #[test]
    fn a_time_that_daylight_saving_skips_runs_once_just_after_the_gap() {
        for cron in ["30 2 * * *", "15,30 2 * * *"] {
            let runs = runs_in_prague(cron, "2026-03-28T12:00:00.25Z");
            assert_eq!(runs[0], "29 03:00:00+02:00");
            assert!(runs[1].starts_with("30 02:"), "{runs:?}");
        }
    }

    #[test]
    fn a_time_that_daylight_saving_repeats_runs_once() {
        let runs = runs_in_prague("30 2 * * *", "2026-10-24T12:00:00Z");
        assert_eq!(runs, ["25 02:30:00+02:00", "26 02:30:00+01:00"]);
        let from_second_pass = runs_in_prague("30 2 * * *", "2026-10-25T01:10:00Z");
        assert_eq!(from_second_pass[0], "26 02:30:00+01:00");
    }

    #[test]
    fn an_interval_keeps_its_pace_through_a_repeated_hour() {
        let runs = runs_in_prague("*/30 * * * *", "2026-10-25T00:10:00Z");
        assert_eq!(runs, ["25 02:30:00+02:00", "25 02:00:00+01:00"]);
    }

    #[test]
    fn a_cron_that_is_malformed_or_never_fires_is_refused() {
        for text in ["0 0 30 2 *", "0 0 0 * * *", "61 * * * *", "", "@reboot"] {
            assert!(Cron::parse(text).is_err(), "{text}");
        }
        assert!(Cron::parse("0 0 29 2 *").is_ok() && Cron::parse("@daily").is_ok());
    }
}
