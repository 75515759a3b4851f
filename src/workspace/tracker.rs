//! Finds what has changed in a folder. In a large one, that takes time only for what was touched.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, ErrorKind},
    ops::Bound,
    path::{Path, PathBuf},
};

use cap_std::fs::Dir;

use super::{
    MAX_DEPTH, Stamp, Workspace,
    access::{LIST, READ, grant},
    walk::unless_gone,
    watch::Watch,
};
use crate::store::PathKind;

/// Below this many entries, looking at each is quick, and spares one of the user's few watches.
const LARGE: usize = 300;

type Stamps = BTreeMap<PathBuf, Stamp>;

#[derive(Debug, Clone)]
pub struct Change {
    pub path: PathBuf,
    pub old: Option<Stamp>,
    pub new: Option<Stamp>,
}

impl Change {
    pub fn growth(&self) -> i128 {
        let weight = |stamp: Option<Stamp>| stamp.map_or(0, |it| i128::from(it.weight));
        weight(self.new) - weight(self.old)
    }
}

pub struct Tracker {
    pub files: Workspace,
    known: Stamps,
    weight: i128,
    watch: Option<Watch>,
}

impl Tracker {
    /// Knows of nothing yet.
    pub fn new(files: Workspace) -> Self {
        Self {
            files,
            known: Stamps::new(),
            weight: 0,
            watch: None,
        }
    }

    pub fn known(&self) -> &Stamps {
        &self.known
    }

    /// Of what is known.
    pub fn weight(&self) -> i128 {
        self.weight
    }

    /// From now on this is what `path` is known as.
    pub fn accept(&mut self, path: &Path, stamp: Option<Stamp>) {
        let old = match stamp {
            Some(stamp) => self.known.insert(path.into(), stamp),
            None => self.known.remove(path),
        };
        self.weight += stamp.map_or(0, |it| i128::from(it.weight));
        self.weight -= old.map_or(0, |it| i128::from(it.weight));
        if let Some(watch) = &mut self.watch {
            watch.touched.remove(path);
        }
    }

    /// Whether `path` is still as it is known.
    pub fn is_unchanged(&self, path: &Path) -> bool {
        match (self.known.get(path), self.files.stamp(path)) {
            (Some(known), Some(now)) => known.still_holds(&now),
            (known, now) => known.is_none() && now.is_none(),
        }
    }

    /// Each difference from what is known, parents first. It is told again until it is accepted.
    pub fn changes(&mut self) -> io::Result<Vec<Change>> {
        let root = match self.files.root() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.watch = None;
                return Ok(self.compare(&[PathBuf::new()], Stamps::new()));
            }
            root => root?,
        };
        let touched = (self.watch.take()).map(|watch| look_at_touched(&root, watch));
        let mut look = match touched.transpose()?.flatten() {
            Some(look) => look,
            None => look_at_all(&root, self.known.len() >= LARGE)?,
        };
        let changes = self.compare(&look.tops, look.found);
        if let Some(watch) = &mut look.watch {
            watch.touched = changes.iter().map(|change| change.path.clone()).collect();
        }
        self.watch = look.watch;
        Ok(changes)
    }

    fn compare(&mut self, tops: &[PathBuf], mut found: Stamps) -> Vec<Change> {
        let mut changes = Vec::new();
        for top in tops {
            let from_top =
                (self.known).range_mut::<Path, _>((Bound::Included(&**top), Bound::Unbounded));
            for (path, known) in from_top.take_while(|(path, _)| path.starts_with(top)) {
                match found.remove(path) {
                    Some(mut now) if known.still_holds(&now) => {
                        self.weight += i128::from(now.weight) - i128::from(known.weight);
                        now.version = known.version;
                        *known = now;
                    }
                    new => changes.push(Change {
                        path: path.clone(),
                        old: Some(*known),
                        new,
                    }),
                }
            }
        }
        changes.extend(found.into_iter().map(|(path, new)| Change {
            path,
            old: None,
            new: Some(new),
        }));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }
}

/// What is at and below each of `tops`.
struct Look {
    tops: Vec<PathBuf>,
    found: Stamps,
    watch: Option<Watch>,
}

fn look_at_all(root: &Dir, wants_watch: bool) -> io::Result<Look> {
    let mut look = Look {
        tops: vec![PathBuf::new()],
        found: Stamps::new(),
        watch: wants_watch.then(|| Watch::start(root)).flatten(),
    };
    look.inside(root, Path::new(""))?;
    Ok(look)
}

/// None if that might miss something.
fn look_at_touched(root: &Dir, mut watch: Watch) -> io::Result<Option<Look>> {
    let Some(written) = watch.catch_up(root) else {
        return Ok(None);
    };
    let touched: BTreeSet<PathBuf> = std::mem::take(&mut watch.touched);
    let mut look = Look {
        tops: Vec::new(),
        found: Stamps::new(),
        watch: Some(watch),
    };
    for path in touched {
        if look.tops.last().is_none_or(|top| !path.starts_with(top)) {
            unless_gone(look.at(root, &path, &path))?;
            look.tops.push(path);
        }
    }
    let is_whole = written.iter().all(|path| look.found.contains_key(path))
        && !look.found.values().any(|stamp| stamp.has_other_names);
    Ok(is_whole.then_some(look))
}

impl Look {
    /// `name` leads from `dir` to what `path` names from the root.
    fn at(&mut self, dir: &Dir, name: &Path, path: &Path) -> io::Result<()> {
        let mut found = dir.symlink_metadata(name)?;
        if found.is_file() && Stamp::of(&found).mode & READ == 0 {
            grant(dir, name, &found, READ)?;
            found = dir.symlink_metadata(name)?;
        }
        let stamp = match path.iter().count() > MAX_DEPTH {
            true => Stamp::unmeasurable(),
            false => Stamp::of(&found),
        };
        self.found.insert(path.into(), stamp);
        if stamp.kind == PathKind::Folder {
            grant(dir, name, &found, LIST)?;
            self.inside(&dir.open_dir(name)?, path)?;
        }
        Ok(())
    }

    fn inside(&mut self, dir: &Dir, path: &Path) -> io::Result<()> {
        if let Some(watch) = &mut self.watch {
            watch.add(dir, path);
        }
        for entry in dir.entries()? {
            let name = entry?.file_name();
            unless_gone(self.at(dir, name.as_ref(), &path.join(&name)))?;
        }
        Ok(())
    }
}
