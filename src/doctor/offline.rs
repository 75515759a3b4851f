//! An examination without the daemon. It creates no database, starts no pool and reaps nothing.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::{Checked, Finding, Patient, Report, config::tree, examine, storage};
use crate::{
    config::{self, Files, Generation, Live, Loaded, Trust},
    sandbox::Sandbox,
    state_dir::StateDir,
    store::{DatabaseOptions, Store},
    syntax::Diagnostic,
};

/// `daemon` says why it cannot be asked. The tree is `folder`, or else the last one stored.
pub async fn examine_offline(
    daemon: Finding,
    state: Option<StateDir>,
    database: &DatabaseOptions,
    folder: Option<&Path>,
) -> Result<Report> {
    let store = open(state.as_ref(), database).await;
    let (stored, on_disk) = (stored_tree(&store).await, folder.map(tree_in));
    let mut verdict = None;
    let mut usable = None;
    for (subject, loaded) in on_disk.into_iter().chain(stored) {
        let findings = loaded.as_ref().map_or_else(|all| all, |it| &it.warnings);
        verdict.get_or_insert_with(|| tree(&subject, findings));
        usable = usable.or(loaded.ok());
    }
    let loaded = match usable {
        Some(loaded) => loaded,
        None => config::load(&Files::default(), &Trust::Local)
            .map_err(|_| anyhow!("the empty tree does not load"))?,
    };
    let (_, live) = Live::new(Generation {
        number: 0,
        tree: loaded.tree,
    });
    // Under a label of its own, so that a daemon which starts meanwhile leaves its containers be.
    let sandbox = Sandbox::new(Path::new("vornikctl doctor"), live.clone());
    let patient = Patient {
        live,
        sandbox,
        state,
        store,
        blobs: None,
        status: None,
    };
    let verdict = verdict.unwrap_or(Finding::skipped(
        "no tree is stored or named; set VORNIK_CONFIG or pass --config",
    ));
    let first = [("daemon", daemon), ("config", verdict)].map(|(name, finding)| Checked {
        name: name.into(),
        finding,
    });
    let rest = examine(&patient).await.checks;
    Ok(Report::new(first.into_iter().chain(rest).collect()))
}

/// What a tree is called in the report, and the result of loading it.
type Candidate = (String, Result<Loaded, Vec<Diagnostic>>);

fn tree_in(folder: &Path) -> Candidate {
    let subject = format!("the tree in {}", folder.display());
    let loaded = Files::read(folder, false).and_then(|files| config::load(&files, &Trust::Local));
    (subject, loaded)
}

async fn stored_tree(store: &Result<Store, Finding>) -> Option<Candidate> {
    let store = store.as_ref().ok()?;
    let number = store.generations(i64::MAX, 1).await.ok()?.pop()?.number;
    let files = store.generation_files(number).await.ok()??;
    let loaded = config::load_stored(&files, &Trust::Local);
    Some((format!("the stored generation {number}"), loaded))
}

async fn open(state: Option<&StateDir>, database: &DatabaseOptions) -> Result<Store, Finding> {
    let unreachable = |error| Finding::failed(error, storage::MEND_SERVER);
    if let Some(url) = database.url().map_err(unreachable)? {
        return Store::connect_as_it_is(&url).await.map_err(unreachable);
    }
    let state = state.ok_or(Finding::skipped(storage::NO_STATE))?;
    match Store::open_read_only(state.root()).await {
        Ok(Some(store)) => Ok(store),
        Ok(None) => Err(Finding::skipped(
            "the daemon has not made one yet; for PostgreSQL, pass --database-url",
        )),
        Err(error) => Err(Finding::failed(error, storage::MEND_DATABASE)),
    }
}
