CREATE TABLE api_keys (
    id         TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    hash       TEXT NOT NULL UNIQUE,
    access     TEXT NOT NULL,
    -- A JSON list; an empty one means every project.
    projects   TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);
