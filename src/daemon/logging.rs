//! Structured fields in the journal under systemd, plain lines elsewhere.
//!
//! Only vornik's own records are kept: libraries log URLs, and Telegram's hold the bot's token.

use log::{
    LevelFilter, Log, Metadata, Record,
    kv::{self, Key, Source, Value, VisitSource, VisitValue},
};
use systemd_journal_logger::{JournalLog, connected_to_journal};

struct OwnRecords(Box<dyn Log>);

impl Log for OwnRecords {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("vornik")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let mut fields = Present(Vec::new());
            let _ = record.key_values().visit(&mut fields);
            let fields: &dyn Source = &fields.0;
            self.0.log(&record.to_builder().key_values(fields).build());
        }
    }

    fn flush(&self) {
        self.0.flush();
    }
}

/// Collects a record's fields, without those that are `None`.
struct Present<'a>(Vec<(Key<'a>, Value<'a>)>);

impl<'a> VisitSource<'a> for Present<'a> {
    fn visit_pair(&mut self, key: Key<'a>, value: Value<'a>) -> Result<(), kv::Error> {
        let mut is_null = IsNull(false);
        value.visit(&mut is_null)?;
        self.0.extend((!is_null.0).then_some((key, value)));
        Ok(())
    }
}

struct IsNull(bool);

impl VisitValue<'_> for IsNull {
    fn visit_any(&mut self, _: Value<'_>) -> Result<(), kv::Error> {
        Ok(())
    }

    fn visit_null(&mut self) -> Result<(), kv::Error> {
        self.0 = true;
        Ok(())
    }
}

pub(super) fn install(level: LevelFilter) {
    let sink: Box<dyn Log> = match connected_to_journal().then(JournalLog::new) {
        Some(Ok(journal)) => Box::new(journal.with_syslog_identifier("vornik".into())),
        _ => Box::new(
            env_logger::Builder::new()
                .filter_level(level)
                .format_target(false)
                .build(),
        ),
    };
    log::set_boxed_logger(Box::new(OwnRecords(sink))).expect("the logger is installed once");
    log::set_max_level(level);
}
