//! Getting a file of any size to a container that is already running, by way of the disk.

use std::{fs::Permissions, io, os::unix::fs::PermissionsExt, path::Path};

use tempfile::{NamedTempFile, TempDir, TempPath};
use tokio::io::{AsyncRead, BufReader};

use super::{Sandbox, SandboxError, launch::Mount, wire::INPUT};
use crate::syntax::Size;

/// A copy of a file that any number of jobs can read. It is deleted when it is dropped.
pub struct Input {
    path: TempPath,
    pub size: Size,
}

/// The folder that one container sees, read-only. It is empty until the job arrives.
pub(super) struct InputFolder(TempDir);

impl Sandbox {
    pub async fn input(&self, content: impl AsyncRead + Unpin) -> Result<Input, SandboxError> {
        let copy = async {
            let (file, path) = NamedTempFile::new_in(&self.podman.scratch)?.into_parts();
            // For the container's user. The folder's mode keeps the host's other users out.
            file.set_permissions(Permissions::from_mode(0o644))?;
            let mut content = BufReader::with_capacity(256 << 10, content);
            let mut file = tokio::fs::File::from_std(file);
            let size = Size(tokio::io::copy_buf(&mut content, &mut file).await?);
            Ok(Input { path, size })
        };
        copy.await.map_err(unusable)
    }
}

impl InputFolder {
    pub fn new(scratch: &Path) -> Result<Self, SandboxError> {
        let folder = TempDir::new_in(scratch).map_err(unusable)?;
        std::fs::set_permissions(&folder, Permissions::from_mode(0o755)).map_err(unusable)?;
        Ok(Self(folder))
    }

    pub fn mount(&self) -> Mount {
        Mount {
            source: self.0.path().into(),
            inode: 0,
            target: folder_and_name().0,
        }
    }

    pub fn put(&self, input: &Input) -> Result<(), SandboxError> {
        std::fs::hard_link(&input.path, self.0.path().join(folder_and_name().1)).map_err(unusable)
    }
}

fn folder_and_name() -> (&'static str, &'static str) {
    INPUT.rsplit_once('/').expect("the path is absolute")
}

fn unusable(error: io::Error) -> SandboxError {
    SandboxError::Unavailable(format!("the file cannot be handed to it: {error}"))
}
