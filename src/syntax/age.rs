//! How long something is kept, as people write it.

use std::{borrow::Cow, fmt, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const DAY: u64 = 24 * 3600;
const MOST_DAYS: u64 = 36_525;

/// Text such as `30d`, `6months` or `7y`, rounded up to whole days; or `forever`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Age {
    Days(u64),
    Forever,
}

impl Age {
    pub fn duration(self) -> Option<Duration> {
        match self {
            Self::Days(days) => Some(Duration::from_secs(days * DAY)),
            Self::Forever => None,
        }
    }
}

impl TryFrom<String> for Age {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("forever") {
            return Ok(Self::Forever);
        }
        let seconds = humantime::parse_duration(&text)
            .map_err(|_| format!("`{text}` is not an age such as 30d, 6months, 7y or forever"))?
            .as_secs();
        match seconds.div_ceil(DAY) {
            _ if seconds < DAY => Err(format!(
                "`{text}` is less than a day (`m` means minutes; write months out)"
            )),
            days @ ..=MOST_DAYS => Ok(Self::Days(days)),
            _ => Err(format!("`{text}` is over 100 years; write `forever`")),
        }
    }
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Days(days) => write!(f, "{days}d"),
            Self::Forever => f.write_str("forever"),
        }
    }
}

impl From<Age> for String {
    fn from(age: Age) -> Self {
        age.to_string()
    }
}

impl JsonSchema for Age {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Age".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "vornik-age"})
    }
}
