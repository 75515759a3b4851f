//! Finding an agent's saved files in their folder's manifest.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    FolderEntry, Page, PageRequest, ProjectStore,
    db::{self, QueryBuilder},
};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct SavedFilter {
    /// Only names that contain this, in any letter case
    pub q: Option<String>,
    /// `modified` by default
    pub sort: Option<SavedSort>,
    /// By default `asc` for `name`, and `desc` otherwise
    pub order: Option<SortOrder>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SavedSort {
    Name,
    Size,
    Modified,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SortOrder {
    Asc,
    Desc,
}

impl ProjectStore<'_> {
    pub async fn saved_file(self, folder: &str, path: &str) -> Result<Option<FolderEntry>> {
        Ok(db::query_as(
            "SELECT * FROM folder_entries WHERE folder = $1 AND path = $2 AND kind = 'file'",
        )
        .bind(folder)
        .bind(path)
        .fetch_optional(&self.store.pool)
        .await?)
    }

    /// A page's `next` counts the files before it, since no one number orders them by every key.
    pub async fn saved_files(
        self,
        folder: &str,
        filter: &SavedFilter,
        page: PageRequest,
    ) -> Result<Page<FolderEntry>> {
        let (column, usual) = match filter.sort.unwrap_or(SavedSort::Modified) {
            SavedSort::Name => ("folded", SortOrder::Asc),
            SavedSort::Size => ("size", SortOrder::Desc),
            SavedSort::Modified => ("modified_ns", SortOrder::Desc),
        };
        let order = match filter.order.unwrap_or(usual) {
            SortOrder::Asc => format!("ORDER BY {column}, path"),
            SortOrder::Desc => format!("ORDER BY {column} DESC, path DESC"),
        };
        let (limit, skipped) = (page.size() as usize, page.before.unwrap_or(0).max(0));
        // The inner query reads an index alone, however many files it passes over.
        let mut query = QueryBuilder::new("SELECT * FROM folder_entries WHERE (folder, path) IN (");
        query
            .push("SELECT folder, path FROM folder_entries WHERE kind = 'file' AND folder = ")
            .push_bind(folder);
        if let Some(part) = filter.q.as_deref().filter(|part| !part.is_empty()) {
            query
                .push(" AND folded LIKE ")
                .push_bind(db::containing(&part.to_lowercase()))
                .push(" ESCAPE '!'");
        }
        query
            .push(format!(" {order} LIMIT "))
            .push_bind(limit as i64 + 1)
            .push(" OFFSET ")
            .push_bind(skipped)
            .push(format!(") {order}"));
        let mut items = query.build_query_as().fetch_all(&self.store.pool).await?;
        let next = (items.len() > limit).then(|| skipped + limit as i64);
        items.truncate(limit);
        Ok(Page { items, next })
    }
}
