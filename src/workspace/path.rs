//! Paths as agents write them.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Result, bail, ensure};

use super::{MAX_DEPTH, MOUNT_POINT, SAVED_MOUNT_POINT};

/// A path below the workspace's root, with no `.` or `..`. The root itself is empty.
#[derive(Debug)]
pub struct InnerPath(PathBuf, &'static str);

impl InnerPath {
    pub fn parse(text: &str, mount_point: &'static str) -> Result<Self> {
        ensure!(!text.contains('\0'), "a path cannot hold a NUL character");
        let path = Path::new(text);
        let mut inner = PathBuf::new();
        for component in path.strip_prefix(mount_point).unwrap_or(path).components() {
            match component {
                Component::Normal(name) => inner.push(name),
                Component::CurDir => {}
                Component::ParentDir if inner.pop() => {}
                _ => bail!(
                    "`{text}` is outside the workspace, {MOUNT_POINT}, and {SAVED_MOUNT_POINT}"
                ),
            }
        }
        ensure!(
            inner.iter().count() <= MAX_DEPTH,
            "a path can have at most {MAX_DEPTH} levels"
        );
        Ok(Self(inner, mount_point))
    }

    pub fn as_path(&self) -> &Path {
        &self.0
    }

    /// As the system takes it, which is `.` for the root.
    pub fn or_dot(&self) -> PathBuf {
        Path::new(".").join(&self.0)
    }

    /// The folders that lead to it, outermost first and without the root.
    pub fn parents(&self) -> impl Iterator<Item = &Path> {
        let parents: Vec<_> = self.0.ancestors().skip(1).collect();
        parents.into_iter().rev().skip(1)
    }
}

impl fmt::Display for InnerPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.to_str() {
            Some("") => f.write_str(self.1),
            _ if self.1 == SAVED_MOUNT_POINT => write!(f, "{}/{}", self.1, self.0.display()),
            _ => self.0.display().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_relative_or_start_at_the_mount_point() {
        for text in ["a/b", "./a//b/", "/workspace/a/b", "a/c/../b"] {
            assert_eq!(
                InnerPath::parse(text, MOUNT_POINT).unwrap().to_string(),
                "a/b"
            );
        }
        for text in ["..", "a/../..", "/", "/workspace2/a", "/workspace/../a"] {
            let error = InnerPath::parse(text, MOUNT_POINT).unwrap_err().to_string();
            assert!(error.contains("outside the workspace"), "{text}: {error}");
        }
    }
}
