-- Digests of the keys of deleted inbox and outbox rows, so that a message that comes again is still dropped.
CREATE TABLE spent_keys (
    digest  TEXT PRIMARY KEY,
    project TEXT NOT NULL
);

CREATE INDEX tasks_by_parent_id ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX artifacts_by_blob ON artifacts (blob) WHERE blob IS NOT NULL;
CREATE INDEX outbox_by_conversation ON outbox (conversation_id, id);
