//! Runs one text of SQL on SQLite or PostgreSQL, with calls shaped like sqlx's own.
//!
//! - Parameters are `$1`, `$2`, and so on. Columns are TEXT, BIGINT, BOOLEAN or BLOB.
//! - What only PostgreSQL needs goes in a comment: `SELECT … /*postgres FOR UPDATE SKIP LOCKED*/`.
//! - PostgreSQL is strict about types: cast a SUM, or a selected integer literal, `AS BIGINT`.
//! - SQLite runs one transaction at a time. PostgreSQL runs many, each statement seeing what was
//!   committed when it began: lock what you read and then act on, by its row or with [`Tx::lock`].

mod builder;
mod connection;
mod corruption;
mod failure;
mod json;
mod migrate;
mod statement;
mod value;

pub(super) use self::corruption::record_corruption;
pub use self::{
    builder::*,
    connection::*,
    corruption::{Corruption, get_corruption, wait_for_corruption},
    failure::{is_cut_off, is_transient, take_doubt, unless_silent},
    json::*,
    migrate::migrations,
    statement::*,
    value::*,
};
