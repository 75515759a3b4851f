//! An error that is the asker's to fix, as opposed to a fault of the daemon.

#[derive(Debug, Clone, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
    /// The request is sound, but not in the present state.
    #[error("{0}")]
    Conflict(String),
}

impl Refusal {
    /// Says that there is no such `kind`, and names the nearest one that exists.
    pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let hint = crate::syntax::nearest(name, known)
            .map(|near| format!("; did you mean `{near}`?"))
            .unwrap_or_default();
        Self::NotFound(format!("there is no {kind} `{name}`{hint}"))
    }
}
