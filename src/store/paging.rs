//! Listings: newest first, a page at a time, within a scope.

use std::borrow::Cow;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Scope, Store,
    db::{Parameter, QueryBuilder, Record, Row},
};

const DEFAULT_PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1000;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct PageRequest {
    /// How many to list, at most 1000 [default: 50]
    #[arg(long)]
    pub limit: Option<u32>,
    /// Continue a listing from the `next` that it gave
    #[arg(long)]
    pub before: Option<i64>,
}

impl PageRequest {
    /// For a short list in an order of its own. `before` then counts the items already given.
    pub fn cut_from<T>(self, all: Vec<T>) -> Page<T> {
        let start = usize::try_from(self.before.unwrap_or(0))
            .unwrap_or(0)
            .min(all.len());
        let end = all.len().min(start + self.size() as usize);
        Page {
            next: (end < all.len()).then_some(end as i64),
            items: all.into_iter().take(end).skip(start).collect(),
        }
    }

    pub fn size(self) -> u32 {
        self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE)
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Present when there is more: pass it as `before`.
    pub next: Option<i64>,
}

/// A query over a table that has `seq` and `project` columns.
pub(super) struct Listing(QueryBuilder);

impl Listing {
    pub(super) fn new(select: impl Into<Cow<'static, str>>, scope: &Scope) -> Self {
        let mut query = QueryBuilder::new(select);
        match scope {
            Scope::Everything => query.push(" WHERE 1 = 1"),
            Scope::Projects(projects) => query.push(" WHERE project IN ").push_list(projects),
        };
        Self(query)
    }

    pub(super) fn equal<'q>(
        mut self,
        column: &'static str,
        value: Option<impl Parameter<'q>>,
    ) -> Self {
        if let Some(value) = value {
            self.0
                .push(format_args!(" AND {column} = "))
                .push_bind(value);
        }
        self
    }

    /// Adds a condition that [`Self::equal`] cannot express.
    pub(super) fn and(mut self, condition: impl FnOnce(&mut QueryBuilder)) -> Self {
        condition(self.0.push(" AND "));
        self
    }

    pub(super) fn into_query(self) -> QueryBuilder {
        self.0
    }

    pub(super) async fn page<T: Record>(
        mut self,
        store: &Store,
        request: PageRequest,
    ) -> Result<Page<T>> {
        let limit = request.size();
        self.0
            .push(" AND seq < ")
            .push_bind(request.before.unwrap_or(i64::MAX));
        self.0
            .push(" ORDER BY seq DESC LIMIT ")
            .push_bind(i64::from(limit) + 1);
        let rows = self.0.build().fetch_all(&store.pool).await?;
        let (shown, more) = rows.split_at(rows.len().min(limit as usize));
        Ok(Page {
            items: shown.iter().map(Row::decode).collect::<Result<_, _>>()?,
            next: shown
                .last()
                .filter(|_| !more.is_empty())
                .map(|row| row.try_get("seq"))
                .transpose()?,
        })
    }
}
