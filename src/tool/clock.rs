//! The time, which is a tool so that the system prompt stays the same from turn to turn.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, catalogue::Tool};
use crate::{config::ToolName, syntax::time_zone};

/// The current date and time.
#[derive(Deserialize, JsonSchema)]
pub(super) struct CurrentTime {
    /// An IANA time zone. Defaults to the project's.
    timezone: Option<String>,
}

impl Tool for CurrentTime {
    const NAME: ToolName = ToolName::CurrentTime;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let name = self
            .timezone
            .as_deref()
            .unwrap_or(&call.agent.project.timezone);
        let now =
            jiff::Timestamp::now().to_zoned_datetime(time_zone(name).map_err(anyhow::Error::msg)?);
        Ok(format!(
            "{} ({name})",
            now.strftime("%A %Y-%m-%dT%H:%M:%S%:z")
        ))
    }
}
