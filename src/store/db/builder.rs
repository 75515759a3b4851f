//! A statement whose shape depends on its data.

use std::{borrow::Cow, fmt::Display, mem};

use super::{Column, Parameter, Query, Record, Row, statement::Statement, value::Value};

/// Its text names no `$1`: every parameter comes from [`Self::push_bind`].
pub struct QueryBuilder(Statement);

impl QueryBuilder {
    pub fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self(Statement::new(sql.into()))
    }

    pub fn push(&mut self, sql: impl Display) -> &mut Self {
        self.0.sql.to_mut().push_str(&sql.to_string());
        self
    }

    pub fn push_bind<'q>(&mut self, parameter: impl Parameter<'q>) -> &mut Self {
        // SQLite takes quadratic time over numbered parameters.
        self.0.placeholders.push(self.0.sql.len());
        self.0.sql.to_mut().push('?');
        self.0.add(Value::of(parameter));
        self
    }

    pub fn separated(&mut self, separator: &'static str) -> Separated<'_> {
        Separated {
            builder: self,
            separator,
            next: "",
        }
    }

    /// `(a, b, c)`, for `IN`. An empty list holds nothing.
    pub fn push_list<'q>(&mut self, items: impl IntoIterator<Item: Parameter<'q>>) -> &mut Self {
        let mut list = self.push("(").separated(", ");
        for item in items {
            list.push_bind(item);
        }
        let end = if list.next.is_empty() { "NULL)" } else { ")" };
        self.push(end)
    }

    /// `VALUES (…), (…)`. There must be a row.
    pub fn push_values<T>(
        &mut self,
        rows: impl IntoIterator<Item = T>,
        mut push_row: impl FnMut(Separated<'_>, T),
    ) -> &mut Self {
        let mut opening = "VALUES (";
        for row in rows {
            self.push(mem::replace(&mut opening, ", ("));
            push_row(self.separated(", "), row);
            self.push(")");
        }
        self
    }

    pub fn build(&mut self) -> Query<Row> {
        mem::take(&mut self.0).rows()
    }

    pub fn build_query_as<T: Record>(&mut self) -> Query<T> {
        mem::take(&mut self.0).records()
    }

    pub fn build_query_scalar<T: Column>(&mut self) -> Query<T> {
        mem::take(&mut self.0).scalars()
    }
}

pub struct Separated<'b> {
    builder: &'b mut QueryBuilder,
    separator: &'static str,
    next: &'static str,
}

impl Separated<'_> {
    pub fn push_bind<'q>(&mut self, parameter: impl Parameter<'q>) -> &mut Self {
        let separator = mem::replace(&mut self.next, self.separator);
        self.builder.0.sql.to_mut().push_str(separator);
        self.builder.push_bind(parameter);
        self
    }
}
