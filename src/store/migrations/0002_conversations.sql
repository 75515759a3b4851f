CREATE TABLE conversations (
    id        TEXT PRIMARY KEY,
    project   TEXT NOT NULL,
    channel   TEXT NOT NULL,
    address   TEXT NOT NULL,
    active_at BIGINT NOT NULL,
    -- Only the channel can read it.
    channel_state TEXT,
    -- Set once its chat is known to have had the AI disclosure.
    disclosed_at  BIGINT,
    UNIQUE (project, channel, address)
);

CREATE TABLE inbox (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    dedupe_key      TEXT UNIQUE,
    track           TEXT NOT NULL,
    sender          TEXT,
    event           TEXT NOT NULL,
    channel_state   TEXT,
    draft           TEXT,
    cancelled_at    BIGINT,
    done            BIGINT NOT NULL DEFAULT 0,
    created_at      BIGINT NOT NULL
);
CREATE INDEX inbox_pending ON inbox (conversation_id, id) WHERE done = 0;
CREATE INDEX inbox_by_conversation ON inbox (conversation_id, id);

CREATE TABLE outbox (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation_id TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    dedupe_key      TEXT UNIQUE,
    -- The inbox item that it answers.
    turn            BIGINT,
    content         TEXT NOT NULL,
    state           TEXT NOT NULL DEFAULT 'pending',
    parts_sent      BIGINT NOT NULL DEFAULT 0,
    attempts        BIGINT NOT NULL DEFAULT 0,
    not_before      BIGINT NOT NULL DEFAULT 0,
    error           TEXT,
    created_at      BIGINT NOT NULL
);
CREATE INDEX outbox_pending ON outbox (conversation_id, id) WHERE state = 'pending';
CREATE INDEX outbox_failed ON outbox (id) WHERE state = 'failed';

-- What a model has been told and has said. A thread is a conversation or one attempt at a step.
CREATE TABLE messages (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    thread  TEXT NOT NULL,
    turn    BIGINT NOT NULL,
    body    TEXT NOT NULL,
    -- Stands for this message and all of the thread before it.
    summary TEXT
);
CREATE INDEX messages_by_thread ON messages (thread, id);
