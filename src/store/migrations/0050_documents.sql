-- The text of a file, kept once for each project and content. It outlasts the file.
CREATE TABLE documents (
    seq          INTEGER PRIMARY KEY AUTOINCREMENT,
    id           TEXT NOT NULL UNIQUE,
    project      TEXT NOT NULL,
    name         TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    artifact_id  TEXT,
    kind         TEXT NOT NULL,
    page_count   BIGINT NOT NULL,
    omission     TEXT,
    picture_ids  TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    UNIQUE (project, content_hash)
);
CREATE INDEX documents_by_project ON documents (project, seq);

CREATE TABLE document_pages (
    document_id TEXT NOT NULL REFERENCES documents (id) ON DELETE CASCADE,
    page        BIGINT NOT NULL,
    text        TEXT NOT NULL,
    PRIMARY KEY (document_id, page)
);

-- What came of reading an attached file: its document, or why it has none.
CREATE TABLE extractions (
    artifact_id TEXT PRIMARY KEY REFERENCES artifacts (id) ON DELETE CASCADE,
    document_id TEXT REFERENCES documents (id) ON DELETE CASCADE,
    failure     TEXT,
    -- 0 after a failure that was not the file's own, and that is tried again.
    is_final    BIGINT NOT NULL
);
CREATE INDEX extractions_by_document ON extractions (document_id);
