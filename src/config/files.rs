//! Reads a tree's files from disk. Everything after this works on text alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, DirEntry, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use rustix::fs::{Mode, OFlags};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::FileKind;
use crate::syntax::Diagnostic;

const MAX_FILES: usize = 10_000;
const MAX_FILE_KIB: u64 = 512;
const MAX_TREE_MIB: usize = 64;

/// The text of each of a tree's files, by its path from the root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Files(BTreeMap<String, String>);

impl FromIterator<(String, String)> for Files {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(files: I) -> Self {
        Self(files.into_iter().collect())
    }
}

impl Files {
    /// Follows symlinks; when `confined`, only those that stay under the root.
    pub fn read(root: &Path, confined: bool) -> Result<Self, Vec<Diagnostic>> {
        let shown = root.display().to_string();
        // Resolved once, so that a root which is repointed meanwhile cannot mix two trees.
        let root = root.canonicalize().map_err(|error| {
            let hint = "check the path; `vornikctl init DIR` writes a new tree";
            let message = format!("cannot open the tree: {error}");
            vec![Diagnostic::about_file(
                "tree-missing",
                &shown,
                message,
                hint,
            )]
        })?;
        let reader = Reader { root, confined };
        let mut errors = Vec::new();
        let mut entries = reader.list(&shown, &mut errors);
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let too_large = |limit: String| {
            let message = format!("the tree is larger than the limit of {limit}");
            vec![Diagnostic::about_file(
                "too-large",
                &shown,
                message,
                "remove unused files",
            )]
        };
        if entries.len() > MAX_FILES {
            return Err(too_large(format!("{MAX_FILES} files")));
        }
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        for (name, entry) in entries {
            match reader
                .resolve(&name, &entry)
                .and_then(|path| read_text(&path, &name))
            {
                Ok(text) => {
                    bytes += text.len();
                    files.insert(name, text);
                }
                Err(error) => errors.push(*error),
            }
            if bytes > MAX_TREE_MIB << 20 {
                return Err(too_large(format!("{MAX_TREE_MIB} MiB")));
            }
        }
        if files.is_empty() && errors.is_empty() {
            errors.push(Diagnostic::about_file(
                "tree-empty",
                shown,
                "the folder has no vornik.yaml and no project, workflow or swarm",
                "check the path; to declare nothing on purpose, keep an empty vornik.yaml",
            ));
        }
        if errors.is_empty() {
            Ok(Self(files))
        } else {
            Err(with_findings_in_the_rest(files, errors))
        }
    }

    /// SHA-256, in hex, over every path and text.
    pub fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        for part in self.iter().flat_map(|(path, text)| [path, text]) {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        hex::encode(hasher.finalize())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(path, text)| (path.as_str(), text.as_str()))
    }
}

/// The canonical paths that a tree is read from.
#[derive(Default)]
pub struct TreePaths {
    /// Each file's path relative to the root, and its canonical path.
    pub files: Vec<(String, PathBuf)>,
    /// Every directory that holds one of those files, or could hold a new one.
    pub directories: BTreeSet<PathBuf>,
}

impl TreePaths {
    /// `root` must be canonical. What cannot be listed is omitted, for [`Files::read`] to report.
    pub fn list(root: &Path) -> Self {
        let mut paths = Self::default();
        let mut pending = vec![(String::new(), root.to_owned())];
        while let Some((prefix, directory)) = pending.pop() {
            for (name, entry) in entries(&directory, &prefix).unwrap_or_default() {
                let resolve = || match entry.file_type() {
                    Ok(kind) if !kind.is_symlink() => Some(entry.path()),
                    _ => entry.path().canonicalize().ok(),
                };
                let name = format!("{prefix}{name}");
                if prefix.is_empty() && FileKind::of_folder(&name).is_some() {
                    pending.extend(resolve().map(|path| (format!("{name}/"), path)));
                } else if FileKind::of_path(&name).is_some()
                    && let Some(path) = resolve()
                {
                    paths.directories.extend(path.parent().map(Path::to_owned));
                    paths.files.push((name, path));
                }
            }
            paths.directories.insert(directory);
        }
        paths
    }
}

/// So that one run names every error. An unreadable file is loaded as a broken one, which keeps
/// references to it from being errors too.
fn with_findings_in_the_rest(
    mut files: BTreeMap<String, String>,
    mut errors: Vec<Diagnostic>,
) -> Vec<Diagnostic> {
    let unread: BTreeSet<String> = errors.iter().map(|error| error.file.clone()).collect();
    files.extend(unread.iter().map(|name| (name.clone(), "[".into())));
    let findings = super::load(&Files(files), &super::Trust::Local)
        .err()
        .unwrap_or_default();
    errors.extend(
        findings
            .into_iter()
            .filter(|finding| !unread.contains(&finding.file)),
    );
    errors
}

struct Reader {
    root: PathBuf,
    confined: bool,
}

impl Reader {
    fn list(&self, shown_root: &str, errors: &mut Vec<Diagnostic>) -> Vec<(String, DirEntry)> {
        let mut found = Vec::new();
        let top = entries(&self.root, shown_root).map_err(|error| errors.push(*error));
        for (name, entry) in top.unwrap_or_default() {
            if FileKind::of_folder(&name).is_none() {
                found.push((name, entry));
                continue;
            }
            match self
                .resolve(&name, &entry)
                .and_then(|path| entries(&path, &name))
            {
                Ok(inner) => found.extend(
                    (inner.into_iter()).map(|(file, entry)| (format!("{name}/{file}"), entry)),
                ),
                Err(error) => errors.push(*error),
            }
        }
        found.retain(|(path, _)| FileKind::of_path(path).is_some());
        found
    }

    fn resolve(&self, name: &str, entry: &DirEntry) -> Result<PathBuf, Box<Diagnostic>> {
        if !self.confined || entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            return Ok(entry.path());
        }
        // A link that dangles gets the same words, so that a push learns nothing of the host.
        let is_inside = |target: &PathBuf| {
            (target.strip_prefix(&self.root))
                .is_ok_and(|rest| rest.iter().all(|part| part != ".git"))
        };
        entry
            .path()
            .canonicalize()
            .ok()
            .filter(is_inside)
            .ok_or_else(|| {
                let message = "this symlink does not lead to a file inside the tree";
                Diagnostic::about_file("symlink-escapes", name, message, "commit the file itself")
                    .into()
            })
    }
}

fn unreadable(name: &str, error: io::Error) -> Box<Diagnostic> {
    let hint = "check its permissions and, if it is a symlink, its target";
    Diagnostic::about_file("unreadable", name, format!("cannot read it: {error}"), hint).into()
}

fn entries(folder: &Path, name: &str) -> Result<Vec<(String, DirEntry)>, Box<Diagnostic>> {
    let named = |entry: DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry);
    fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| entry.map(named)).collect())
        .map_err(|error| unreadable(name, error))
}

/// Reads one regular file of UTF-8 text, within the size limit. Errors call it `name`.
pub fn read_text(path: &Path, name: &str) -> Result<String, Box<Diagnostic>> {
    let refuse = |code, message: &str, hint| Diagnostic::about_file(code, name, message, hint);
    // Without NONBLOCK, opening a FIFO would wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let file = rustix::fs::open(path, flags, Mode::empty())
        .map(File::from)
        .map_err(|error| unreadable(name, error.into()))?;
    let metadata = file.metadata().map_err(|error| unreadable(name, error))?;
    if !metadata.is_file() {
        return Err(refuse(
            "unreadable",
            "this is not a regular file",
            "rename or remove it",
        )
        .into());
    }
    let limit = MAX_FILE_KIB << 10;
    let mut bytes = Vec::with_capacity(metadata.len().min(limit) as usize);
    (file.take(limit + 1).read_to_end(&mut bytes)).map_err(|error| unreadable(name, error))?;
    if bytes.len() as u64 > limit {
        let message = format!("the file is larger than the limit of {MAX_FILE_KIB} KiB");
        return Err(refuse("too-large", &message, "shorten it").into());
    }
    (String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0')))
    .ok_or_else(|| {
        refuse(
            "not-utf8",
            "the file is not UTF-8 text",
            "save it with the UTF-8 encoding",
        )
        .into()
    })
}
