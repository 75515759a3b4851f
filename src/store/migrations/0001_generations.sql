CREATE TABLE generations (
    number      BIGINT PRIMARY KEY,
    hash        TEXT NOT NULL,
    -- What the source held at the time. After a rollback it differs from `hash`.
    source_hash TEXT NOT NULL,
    commit_id   TEXT,
    rollback_of BIGINT,
    created_at  BIGINT NOT NULL,
    changes     TEXT NOT NULL,
    files       TEXT NOT NULL
);
