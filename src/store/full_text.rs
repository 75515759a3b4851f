//! The index of memory's terms: FTS5 on SQLite, and `tsvector` on PostgreSQL.
//!
//! The daemon splits text into terms, so neither database's parser sees what a person wrote.

use anyhow::Result;

use super::{
    Store,
    db::{self, Pool, Query, QueryBuilder},
};

const LOCK: &str = "full text";

impl Store {
    /// The last chunk in the index. Fails if the index is damaged.
    pub async fn last_chunk_with_terms(&self) -> Result<i64> {
        Ok(last_chunk().fetch_optional(&self.pool).await?.unwrap_or(0))
    }

    /// Does nothing unless `after` is still the last chunk in the index: another node may have
    /// added these, or emptied it.
    pub async fn add_terms(&self, after: i64, terms: &[(i64, String)]) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.lock(LOCK).await?;
        if last_chunk().fetch_optional(&mut *tx).await?.unwrap_or(0) != after {
            return Ok(());
        }
        QueryBuilder::new("WITH split (chunk_id, terms) AS (")
            .push_values(terms, |mut row, (id, terms)| {
                row.push_bind(id).push_bind(terms);
            })
            .push(
                ") INSERT INTO chunk_terms (rowid, terms) SELECT chunk_id, /*postgres lexemes*/(terms) FROM split
                 WHERE EXISTS (SELECT 1 FROM chunks WHERE id = chunk_id /*postgres FOR KEY SHARE*/)",
            )
            .build()
            .persistent(false)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    pub async fn empty_full_text_index(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.lock(LOCK).await?;
        tx.run_script(self.either(
            include_str!("migrations/0056_full_text_sqlite.sql"),
            include_str!("migrations/0061_full_text_postgres.sql"),
        ))
        .await?;
        Ok(tx.commit().await?)
    }

    /// How many chunks have the term, counting no further than `most`.
    pub async fn chunks_with_term(&self, term: &str, most: i64) -> Result<i64> {
        Ok(db::query_scalar(self.either(
            "SELECT COUNT(*) FROM (SELECT 1 FROM chunk_terms WHERE chunk_terms MATCH $1 LIMIT $2)",
            "SELECT COUNT(*) FROM (SELECT 1 FROM chunk_terms WHERE terms @@ lexeme($1)::tsquery LIMIT $2) AS found",
        ))
        .bind(self.either(quoted(term), term.into()))
        .bind(most)
        .fetch_one(&self.pool)
        .await?)
    }

    /// The best first, among the newest `considered` chunks that have any, or all, of the terms.
    pub async fn rank_by_terms(
        &self,
        terms: &[&str],
        needs_all: bool,
        considered: i64,
        limit: i64,
    ) -> Result<Vec<i64>> {
        let ranking = match self.pool {
            Pool::Sqlite(_) => by_bm25(terms, needs_all),
            Pool::Postgres(_) => by_weighted_rank(terms, needs_all),
        };
        let ranking = ranking.bind(considered).bind(limit);
        Ok(ranking.fetch_all(&self.pool).await?)
    }

    fn either<T>(&self, on_sqlite: T, on_postgres: T) -> T {
        match self.pool {
            Pool::Sqlite(_) => on_sqlite,
            Pool::Postgres(_) => on_postgres,
        }
    }
}

fn last_chunk() -> Query<i64> {
    db::query_scalar("SELECT rowid FROM chunk_terms ORDER BY rowid DESC LIMIT 1")
}

fn by_bm25(terms: &[&str], needs_all: bool) -> Query<i64> {
    let quoted: Vec<String> = terms.iter().map(|term| quoted(term)).collect();
    db::query_scalar(
        "SELECT id FROM (SELECT rowid AS id, bm25(chunk_terms) AS score FROM chunk_terms
                         WHERE chunk_terms MATCH $1 ORDER BY rowid DESC LIMIT $2)
         ORDER BY score, id DESC LIMIT $3",
    )
    .bind(quoted.join(if needs_all { " AND " } else { " OR " }))
}

/// `ts_rank` counts a term's repeats and the chunk's length, but not how rare the term is.
/// The `+ 0` keeps the planner from walking every chunk in order.
fn by_weighted_rank(terms: &[&str], needs_all: bool) -> Query<i64> {
    db::query_scalar(
        "WITH wanted AS MATERIALIZED (
             SELECT DISTINCT lexeme(word)::tsquery AS term FROM unnest(string_to_array($1, ' ')) AS word
         ), newest AS MATERIALIZED (
             SELECT rowid, terms FROM chunk_terms
             WHERE terms @@ (SELECT string_agg(term::text, $2)::tsquery FROM wanted)
             ORDER BY rowid + 0 DESC LIMIT $3
         ), hits AS (
             SELECT rowid, ts_rank(terms, term, 1) AS weight, COUNT(*) OVER (PARTITION BY term) AS holders
             FROM newest JOIN wanted ON terms @@ term
         )
         SELECT rowid FROM hits GROUP BY rowid
         ORDER BY SUM(weight * ln(1 + (SELECT MAX(rowid) FROM chunk_terms)::float8 / holders)) DESC, rowid DESC
         LIMIT $4",
    )
    .bind(terms.join(" "))
    .bind(if needs_all { " & " } else { " | " })
}

/// As an FTS5 string, in which nothing is an operator.
fn quoted(term: &str) -> String {
    format!("\"{}\"", term.replace('"', "\"\""))
}
