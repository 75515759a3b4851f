//! The store itself on both databases, with many callers at once.

use futures_util::future::join_all;
use tempfile::TempDir;
use tokio::join;
use vornik::store::*;

use crate::harness::Database;

async fn on_both(test: impl AsyncFn(&Store)) {
    let (folder, database) = (TempDir::new().unwrap(), Database::fresh());
    test(&Store::open(folder.path()).await.unwrap()).await;
    test(&database.store().await).await;
}

async fn add_task(store: &Store, parent: Option<&Task>, key: Option<&str>) -> Option<Task> {
    let task = NewTask {
        origin: Origin::Api,
        priority: 0,
        workflow: "w",
        workflow_source: "",
        prompt: "a\0b",
        idempotency_key: key,
        conversation_id: None,
        requester: None,
        parent,
        input_ids: &[],
    };
    store.project("a").add_task(task).await.unwrap()
}

async fn fail(store: &Store, task: &Task) -> bool {
    let ending = Ending {
        status: TaskStatus::Failed,
        result: None,
        error: None,
        artifacts: Vec::new(),
    };
    store.end_task(task, &ending).await.unwrap()
}

#[tokio::test]
async fn a_task_that_ends_leaves_no_child_or_step_running_and_ends_once() {
    on_both(async |store| {
        for _ in 0..20 {
            let parent = add_task(store, None, None).await.unwrap();
            let child = add_task(store, Some(&parent), None).await.unwrap();
            let sibling = add_task(store, Some(&parent), None).await.unwrap();
            let key = StepKey {
                visit: 1,
                step: "s",
                attempt: 1,
            };
            let (first, second, ..) = join!(
                fail(store, &parent),
                fail(store, &parent),
                fail(store, &sibling),
                join_all((0..4).map(|_| add_task(store, Some(&child), None))),
                async {
                    store
                        .start_step(&child, key, StepStatus::Running, "")
                        .await
                        .unwrap()
                },
            );
            assert_ne!(first, second);
            assert!(store.unfinished_executions().await.unwrap().is_empty());
            let steps = store.step_runs(&child).await.unwrap();
            assert!(steps.iter().all(|step| step.finished_at.is_some()));
        }
    })
    .await;
}

#[tokio::test]
async fn a_key_makes_one_task_and_any_text_or_scope_is_taken() {
    on_both(async |store| {
        let added = join_all((0..8).map(|_| add_task(store, None, Some("once")))).await;
        let [task] = &Vec::from_iter(added.into_iter().flatten())[..] else {
            panic!("not one task");
        };
        let kept = store.postgres().map_or("a\0b", |_| "a\u{FFFD}b");
        assert_eq!(task.prompt, kept);
        let nothing = Scope::Projects(Vec::new());
        let listed = store.tasks(&nothing, TaskFilter::default(), PageRequest::default());
        assert!(listed.await.unwrap().items.is_empty());
    })
    .await;
}

#[tokio::test]
async fn a_delivery_never_appears_ahead_of_one_that_was_seen() {
    on_both(async |store| {
        let chat = store.project("a").conversation_at(Channel::Api, "c");
        let chat = chat.await.unwrap();
        let post = async || {
            for _ in 0..20 {
                store.post(&chat, None, &Content::text("hi")).await.unwrap();
            }
        };
        let watch = async {
            let mut seen = Vec::new();
            while seen.len() < 8 * 20 {
                let waiting = store.outbox(&chat, 1000).await.unwrap();
                let now = Vec::from_iter(waiting.iter().map(|delivery| delivery.id));
                assert!(now.starts_with(&seen), "{seen:?}, then {now:?}");
                seen = now;
            }
        };
        join!(join_all((0..8).map(|_| post())), watch);
    })
    .await;
}

#[tokio::test]
async fn nodes_that_index_the_same_pages_store_each_once() {
    on_both(async |store| {
        let note = NewDocument {
            name: "n",
            content_hash: "h",
            artifact_id: None,
            kind: DocumentKind::Note,
            pages: &["common rare".into(), "common".into(), "common".into()],
            omission: None,
            picture_ids: &[],
        };
        store.project("a").add_document(note).await.unwrap();
        let pages = store.uncut_pages(8).await.unwrap();
        let cut = Vec::from_iter(pages.iter().map(|page| NewChunk {
            page,
            text: &page.text,
            folded: page.text.clone(),
        }));
        let mut outcomes = join_all((0..4).map(|_| store.add_chunks(&cut, &pages))).await;
        let chunks = store.chunks_after(0, 100).await.unwrap();
        let terms = Vec::from_iter(chunks.iter().map(|it| (it.id, it.text.clone())));
        outcomes.extend(join_all((0..4).map(|_| store.add_terms(0, &terms))).await);
        let vectors = Vec::from_iter(chunks.iter().map(|it| (it.id, vec![1, 255])));
        let space = EmbeddingSpace {
            model: "m".into(),
            dimensions: 2,
            embedded_through: chunks[2].id,
            is_established: false,
            replaced_at: None,
        };
        outcomes.extend(join_all((0..4).map(|_| store.add_embeddings(&space, 0, &vectors))).await);
        outcomes.into_iter().for_each(Result::unwrap);

        assert_eq!(store.chunks_with_term("common", 100).await.unwrap(), 3);
        let embedded = store.project("a").embeddings_after("m", 0, 100).await;
        assert_eq!(embedded.unwrap(), vectors);
        let asked = ["common", "rare", r#"'"\!x:*|"#];
        let ranked = store.rank_by_terms(&asked, false, 100, 100).await.unwrap();
        assert_eq!((ranked.len(), ranked[0]), (3, chunks[0].id));
    })
    .await;
}

#[tokio::test]
async fn a_key_that_is_revoked_while_its_project_is_withdrawn_stays_revoked() {
    on_both(async |store| {
        for _ in 0..20 {
            let created = store.create_key("k", Access::Read, vec!["a".into(), "b".into()]);
            let (key, secret) = created.await.unwrap();
            tokio::try_join!(store.withdraw_keys_from("a"), store.revoke_key(&key.id)).unwrap();
            assert!(store.valid_key(&secret).await.unwrap().is_none());
        }
    })
    .await;
}

#[tokio::test]
async fn a_step_starts_after_the_children_that_it_waited_for_whatever_their_nodes_clocks_said() {
    let database = Database::fresh();
    let store = database.store().await;
    let parent = add_task(&store, None, None).await.unwrap();
    fail(
        &store,
        &add_task(&store, Some(&parent), None).await.unwrap(),
    )
    .await;
    database.sql("UPDATE tasks SET finished_at = finished_at + 3600000");
    let key = StepKey {
        visit: 1,
        step: "s",
        attempt: 1,
    };
    let run = store
        .start_step(&parent, key, StepStatus::Running, "")
        .await;
    let child = store.children(&parent).await.unwrap().remove(0);
    assert!(child.finished_at.unwrap() <= run.unwrap().unwrap().started_at);
}

#[tokio::test]
async fn usage_is_summed_by_the_days_of_a_zone_whose_clocks_change() {
    let at = |time: &str| Time::from(time.parse::<jiff::Timestamp>().unwrap());
    let times = [
        "2024-03-09T23:59:59-05",
        "2024-03-10T00:00:00-05",
        "2024-03-10T23:59:59-04",
        "2024-03-11T00:00:00-04",
        "2024-11-03T23:59:59-05",
    ];
    let calls = times.map(|time| ModelCall {
        project: "a".into(),
        purpose: "chat".into(),
        conversation_id: None,
        task_id: None,
        model: "m".into(),
        input_tokens: 9,
        cache_read_tokens: 0,
        cache_write_tokens: 0,
        output_tokens: 1,
        is_estimate: false,
        cost: None,
        ended_at: at(time),
    });
    let zone = jiff::tz::TimeZone::get("America/New_York").unwrap();
    on_both(async |store| {
        store.add_model_calls(&calls).await.unwrap();
        let days = store.usage_by_day(&Scope::Everything, None, at(times[0]), &zone);
        let days = days.await.unwrap();
        assert_eq!(
            Vec::from_iter(days.iter().map(|it| (&*it.day, it.tokens))),
            [
                ("2024-03-09", 10),
                ("2024-03-10", 20),
                ("2024-03-11", 10),
                ("2024-11-03", 10)
            ]
        );
    })
    .await;
}
