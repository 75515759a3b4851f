-- Documents cut to the size that search returns.
CREATE TABLE chunks (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    project     TEXT NOT NULL,
    document_id TEXT NOT NULL REFERENCES documents (id) ON DELETE CASCADE,
    page        BIGINT NOT NULL,
    -- Without case, accents or runs of white space.
    folded      TEXT NOT NULL,
    text        TEXT NOT NULL
);
CREATE INDEX chunks_by_project ON chunks (project, id);
CREATE INDEX chunks_by_document ON chunks (document_id);

-- The last page that has been cut into chunks. Documents are taken in order.
CREATE TABLE chunking (
    document_seq BIGINT NOT NULL,
    page         BIGINT NOT NULL
);
INSERT INTO chunking VALUES (0, 0);

-- One for each embedding model. There are two only while memory moves from one to the other.
CREATE TABLE embedding_spaces (
    model            TEXT PRIMARY KEY,
    dimensions       BIGINT NOT NULL,
    embedded_through BIGINT NOT NULL,
    is_established   BIGINT NOT NULL
);

CREATE TABLE embeddings (
    chunk_id BIGINT NOT NULL REFERENCES chunks (id) ON DELETE CASCADE,
    model    TEXT NOT NULL REFERENCES embedding_spaces (model) ON DELETE CASCADE,
    project  TEXT NOT NULL,
    -- One signed byte for each dimension.
    vector   BLOB NOT NULL
);
CREATE UNIQUE INDEX embeddings_by_space ON embeddings (model, project, chunk_id);
CREATE INDEX embeddings_by_chunk ON embeddings (chunk_id);
