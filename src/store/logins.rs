//! The console's login links and sessions. Only a hash of each token is kept.

use anyhow::Result;

use super::{
    ApiKey, Store, Time, db,
    keys::{hash, new_secret},
};

#[derive(Debug, Clone, Copy, sqlx::Type)]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
pub enum LoginKind {
    Link,
    Session,
}

/// Whose scope a login has.
pub enum Sponsor {
    ControlSocket,
    Key(ApiKey),
}

impl Store {
    /// Returns the token, which cannot be had again.
    pub async fn add_login(
        &self,
        kind: LoginKind,
        key_id: Option<&str>,
        expires_at: Time,
    ) -> Result<String> {
        let token = new_secret();
        db::query("DELETE FROM logins WHERE expires_at <= $1")
            .bind(Time::now())
            .execute(&self.pool)
            .await?;
        db::query("INSERT INTO logins (hash, kind, key_id, expires_at) VALUES ($1, $2, $3, $4)")
            .bind(hash(&token))
            .bind(kind)
            .bind(key_id)
            .bind(expires_at)
            .execute(&self.pool)
            .await?;
        Ok(token)
    }

    /// Of two who spend one link at once, one gets none.
    pub async fn spend_link(&self, token: &str) -> Result<Option<Sponsor>> {
        let spend = "DELETE FROM logins WHERE hash = $1 AND kind = 'link' AND expires_at > $2 RETURNING key_id, expires_at";
        Ok(self.sponsor(spend, token).await?.map(|found| found.0))
    }

    /// With the time at which it expires.
    pub async fn valid_session(&self, token: &str) -> Result<Option<(Sponsor, Time)>> {
        let find = "SELECT key_id, expires_at FROM logins WHERE hash = $1 AND kind = 'session' AND expires_at > $2";
        self.sponsor(find, token).await
    }

    async fn sponsor(
        &self,
        statement: &'static str,
        token: &str,
    ) -> Result<Option<(Sponsor, Time)>> {
        let mut found: Vec<(Option<String>, Time)> = db::query_as(statement)
            .bind(hash(token))
            .bind(Time::now())
            .fetch_all(&self.pool)
            .await?;
        let (key_id, expires_at) = match found.pop() {
            None => return Ok(None),
            Some((None, expires_at)) => return Ok(Some((Sponsor::ControlSocket, expires_at))),
            Some((Some(key_id), expires_at)) => (key_id, expires_at),
        };
        let key = db::query_as("SELECT * FROM api_keys WHERE id = $1 AND revoked_at IS NULL")
            .bind(key_id)
            .fetch_optional(&self.pool)
            .await?;
        Ok(key.map(|key| (Sponsor::Key(key), expires_at)))
    }

    pub async fn end_session(&self, token: &str) -> Result<()> {
        db::query("DELETE FROM logins WHERE hash = $1")
            .bind(hash(token))
            .execute(&self.pool)
            .await?;
        self.wakeups.keys.send(());
        Ok(())
    }

    pub async fn end_all_logins(&self) -> Result<()> {
        db::query("DELETE FROM logins").execute(&self.pool).await?;
        self.wakeups.keys.send(());
        Ok(())
    }
}
