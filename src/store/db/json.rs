//! JSON in a TEXT column. sqlx's own wrapper asks PostgreSQL for JSONB, which reorders keys.

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Database, Decode, Encode, Postgres, Type, ValueRef, encode::IsNull, error::BoxDynError,
    postgres::PgArgumentBuffer,
};

/// For a row's field of type `T`: `#[sqlx(try_from = "Json<T>")]`. A `T` that is neither a `Vec` nor
/// an `Option` also needs `impl From<Json<T>> for T`.
pub struct Json<T>(pub T);

impl<T> From<Json<Vec<T>>> for Vec<T> {
    fn from(json: Json<Self>) -> Self {
        json.0
    }
}

impl<T> From<Json<Option<T>>> for Option<T> {
    fn from(json: Json<Self>) -> Self {
        json.0
    }
}

impl<T, D: Database> Type<D> for Json<T>
where
    str: Type<D>,
{
    fn type_info() -> D::TypeInfo {
        <str as Type<D>>::type_info()
    }
}

impl<T: Serialize> Encode<'_, Postgres> for Json<T> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        serde_json::to_writer(&mut **buffer, &self.0)?;
        Ok(IsNull::No)
    }
}

impl<'r, T: DeserializeOwned, D: Database> Decode<'r, D> for Json<T>
where
    &'r str: Decode<'r, D>,
{
    fn decode(value: D::ValueRef<'r>) -> Result<Self, BoxDynError> {
        let text = match value.is_null() {
            true => "null",
            false => <&str as Decode<D>>::decode(value)?,
        };
        Ok(Self(serde_json::from_str(text)?))
    }
}
