//! A parameter, held until it is known which database gets it.

use std::mem;

use sqlx::{
    Arguments, Encode, Postgres, Type, TypeInfo,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgArguments},
    sqlite::SqliteArguments,
};

/// Text, an `i64`, an `f64`, a `bool` or bytes; an `Option` of one; or a `sqlx::Type` stored as one.
pub trait Parameter<'q>: Encode<'q, Postgres> + Type<Postgres> {}

impl<'q, T: Encode<'q, Postgres> + Type<Postgres>> Parameter<'q> for T {}

/// A null has a type too, since PostgreSQL asks for it.
pub(super) enum Value {
    Text(Option<String>),
    Integer(Option<i64>),
    Real(Option<f64>),
    Boolean(Option<bool>),
    Bytes(Option<Vec<u8>>),
}

impl Value {
    /// By way of PostgreSQL's binary form, which every `sqlx::Type` can write and is plain to read.
    pub(super) fn of<'q, T: Parameter<'q>>(parameter: T) -> Result<Self, BoxDynError> {
        let mut buffer = PgArgumentBuffer::default();
        let is_null = parameter.encode(&mut buffer)?.is_null();
        let bytes = (!is_null).then(|| mem::take(&mut *buffer));
        Self::from_binary(T::type_info().name(), bytes)
    }

    fn from_binary(kind: &str, bytes: Option<Vec<u8>>) -> Result<Self, BoxDynError> {
        let word = || bytes.as_deref().map(<[u8; 8]>::try_from).transpose();
        Ok(match kind {
            "TEXT" => Self::Text(bytes.map(String::from_utf8).transpose()?),
            "INT8" => Self::Integer(word()?.map(i64::from_be_bytes)),
            "FLOAT8" => Self::Real(word()?.map(f64::from_be_bytes)),
            "BOOL" => Self::Boolean(bytes.map(|bytes| bytes == [1])),
            "BYTEA" => Self::Bytes(bytes),
            _ => return Err(format!("a parameter cannot be of the type {kind}").into()),
        })
    }

    pub(super) fn add_to_sqlite(self, arguments: &mut SqliteArguments) -> Result<(), BoxDynError> {
        match self {
            Self::Text(text) => arguments.add(text),
            Self::Integer(integer) => arguments.add(integer),
            Self::Real(real) => arguments.add(real),
            Self::Boolean(boolean) => arguments.add(boolean),
            Self::Bytes(bytes) => arguments.add(bytes),
        }
    }

    pub(super) fn add_to_postgres(&self, arguments: &mut PgArguments) -> Result<(), BoxDynError> {
        match self {
            // The one character that PostgreSQL's text cannot hold.
            Self::Text(Some(text)) if text.contains('\0') => {
                arguments.add(text.replace('\0', "\u{FFFD}"))
            }
            Self::Text(text) => arguments.add(text),
            Self::Integer(integer) => arguments.add(integer),
            Self::Real(real) => arguments.add(real),
            Self::Boolean(boolean) => arguments.add(boolean),
            Self::Bytes(bytes) => arguments.add(bytes),
        }
    }
}

/// The pattern for text that contains `part`, in a `LIKE … ESCAPE '!'`.
pub fn containing(part: &str) -> String {
    let literal = (part.replace('!', "!!").replace('%', "!%")).replace('_', "!_");
    format!("%{literal}%")
}
