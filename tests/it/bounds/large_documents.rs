//! Storing a large document on SQLite, whose single connection every chat also needs.

use std::pin::pin;

use tempfile::TempDir;
use vornik::store::{Document, DocumentKind, NewDocument, PageRequest, Store};

const PAGE_COUNT: usize = 1000;

async fn add_document(store: &Store, hash: &str, page_count: usize) -> Document {
    let pages = Vec::from_iter((1..=page_count).map(|number| format!("{number:4000}")));
    let new = NewDocument {
        name: "a.txt",
        content_hash: hash,
        artifact_id: None,
        kind: DocumentKind::Text,
        pages: &pages,
        omission: None,
        picture_ids: &[],
    };
    store.project("a").add_document(new).await.unwrap()
}

async fn list_documents(store: &Store) -> Vec<Document> {
    let page = store.project("a").documents(PageRequest::default()).await;
    page.unwrap().items
}

/// Drives `storing` until another query sees some, but not all, of its pages.
async fn run_until_partly_stored(store: &Store, storing: impl Future<Output = Document>) {
    let is_partly_stored = async || match list_documents(store).await.first() {
        Some(document) if document.page_count == 0 => {
            let pages = store.project("a").document_pages(&document.id, 1, 1).await;
            !pages.unwrap().is_empty()
        }
        _ => false,
    };
    tokio::select! {
        _ = storing => panic!("no other query ran while the document was stored"),
        () = async { while !is_partly_stored().await {} } => {}
    }
}

#[tokio::test]
async fn storing_a_large_document_blocks_no_other_and_it_is_indexed_last() {
    let directory = TempDir::new().unwrap();
    let store = Store::open(directory.path()).await.unwrap();
    let mut storing = pin!(add_document(&store, "large", PAGE_COUNT));
    run_until_partly_stored(&store, storing.as_mut()).await;
    let (large, small) = tokio::join!(storing, add_document(&store, "small", 1));

    let pages = store.uncut_pages(2 * PAGE_COUNT as i64).await.unwrap();
    assert_eq!(
        (pages.len(), &pages[0].document_id),
        (PAGE_COUNT + 1, &small.id)
    );
    for (number, page) in (1..).zip(&pages[1..]) {
        assert_eq!((&page.document_id, page.page), (&large.id, number));
        assert_eq!(page.text.trim(), number.to_string());
    }
}

#[tokio::test]
async fn an_interrupted_document_is_not_indexed_and_is_replaced_by_the_next_attempt() {
    let directory = TempDir::new().unwrap();
    let store = Store::open(directory.path()).await.unwrap();
    run_until_partly_stored(&store, add_document(&store, "large", PAGE_COUNT)).await;
    assert!(store.uncut_pages(1).await.unwrap().is_empty());

    add_document(&store, "large", PAGE_COUNT).await;
    let [document] = &list_documents(&store).await[..] else {
        panic!("expected exactly one document");
    };
    assert_eq!(
        (document.page_count, &document.omission),
        (PAGE_COUNT as i64, &None)
    );
}
