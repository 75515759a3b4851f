CREATE TABLE tasks (
    seq              INTEGER PRIMARY KEY AUTOINCREMENT,
    id               TEXT NOT NULL UNIQUE,
    project          TEXT NOT NULL,
    -- New at each retry. Steps, children and the workspace belong to one execution.
    execution        TEXT NOT NULL,
    status           TEXT NOT NULL,
    priority         BIGINT NOT NULL,
    origin           TEXT NOT NULL,
    workflow         TEXT NOT NULL,
    prompt           TEXT NOT NULL,
    idempotency_key  TEXT,
    conversation_id  TEXT,
    -- Who asked for it in that chat, as the channel names them.
    requester        TEXT,
    parent_id        TEXT,
    parent_execution TEXT,
    depth            BIGINT NOT NULL,
    input_ids        TEXT NOT NULL,
    -- Counts reasons to resume, so that one arriving just before a task starts to wait is not lost.
    wakes            BIGINT NOT NULL DEFAULT 0,
    -- How often it has been started, and on PostgreSQL by which node's session the last time.
    claims           BIGINT NOT NULL DEFAULT 0,
    session          TEXT,
    wake_at          BIGINT,
    -- The chat turn that has already told the person how the task ended.
    reported_in      BIGINT,
    result           TEXT,
    error            TEXT,
    created_at       BIGINT NOT NULL,
    started_at       BIGINT,
    finished_at      BIGINT,
    workflow_source  TEXT NOT NULL
);
-- Each origin has its own keys, so a client's cannot collide with the daemon's.
CREATE UNIQUE INDEX tasks_by_key ON tasks (project, origin, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX tasks_queued ON tasks (project, priority DESC, seq) WHERE status = 'QUEUED';
CREATE INDEX tasks_due ON tasks (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX tasks_by_project ON tasks (project, seq);
CREATE INDEX tasks_by_status ON tasks (status, seq);
CREATE INDEX tasks_by_parent ON tasks (parent_execution) WHERE parent_execution IS NOT NULL;
CREATE INDEX tasks_by_conversation ON tasks (conversation_id, seq) WHERE conversation_id IS NOT NULL;

CREATE TABLE step_runs (
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id     TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    execution   TEXT NOT NULL,
    visit       BIGINT NOT NULL,
    step        TEXT NOT NULL,
    attempt     BIGINT NOT NULL,
    status      TEXT NOT NULL,
    text        TEXT NOT NULL,
    -- What the agent answered, if the step failed even so and `text` says why.
    answer      TEXT,
    started_at  BIGINT NOT NULL,
    finished_at BIGINT,
    UNIQUE (task_id, execution, visit, step, attempt)
);

CREATE TABLE artifacts (
    seq           INTEGER PRIMARY KEY AUTOINCREMENT,
    id            TEXT NOT NULL UNIQUE,
    project       TEXT NOT NULL,
    task_id       TEXT,
    class         TEXT NOT NULL,
    name          TEXT NOT NULL,
    original_name TEXT NOT NULL,
    size          BIGINT NOT NULL,
    created_at    BIGINT NOT NULL,
    -- A transcript's content is its step's answer; all others are blobs.
    blob          TEXT,
    step_run      BIGINT
);
CREATE INDEX artifacts_by_project ON artifacts (project, seq);
CREATE INDEX artifacts_by_class ON artifacts (project, class, seq);
CREATE INDEX artifacts_by_task ON artifacts (task_id, seq);
CREATE INDEX artifacts_by_name ON artifacts (project, name, seq);
