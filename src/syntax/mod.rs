//! Reading what people write: YAML, units, and errors that point at a place. Knows no vornik key.

mod age;
mod cron;
mod diagnostic;
mod markdown;
mod mask;
mod position;
mod prose;
mod report;
#[cfg(test)]
pub mod samples;
mod schema;
mod shape;
mod units;
mod url_secret;
mod yaml;

pub use age::Age;
pub use cron::{Cron, time_zone};
pub use diagnostic::{Diagnostic, Severity, nearest};
pub use markdown::{Document, Section};
pub use mask::{looks_like_secret, mask_url_user};
pub use position::child;
pub use prose::prose_events;
pub use report::{At, Report, clip};
pub use schema::schema_of;
pub use shape::Shape;
pub use units::{Period, Size};
pub use url_secret::{is_secret_name, is_url_with_secret};
pub use yaml::parse_yaml;
