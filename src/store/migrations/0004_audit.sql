CREATE TABLE audit (
    seq             INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Names the call's place in its thread, so that a resumed agent finds what became of it.
    call_key        TEXT NOT NULL UNIQUE,
    project         TEXT NOT NULL,
    role            TEXT NOT NULL,
    task_id         TEXT,
    conversation_id TEXT,
    turn            BIGINT,
    tool            TEXT NOT NULL,
    outcome         TEXT NOT NULL,
    started_at      BIGINT NOT NULL,
    finished_at     BIGINT,
    arguments       TEXT NOT NULL,
    result          TEXT NOT NULL DEFAULT '',
    risk            TEXT NOT NULL,
    recommendation  TEXT NOT NULL,
    reason          TEXT NOT NULL,
    second_opinion  TEXT,
    -- What the output guard found, if anything.
    findings        TEXT,
    approval_id     TEXT,
    expires_at      BIGINT,
    decision        TEXT
);
-- Holds the filters of a listing, so that rows which do not match are never read.
CREATE INDEX audit_by_project ON audit (project, seq, tool, risk, outcome);
CREATE INDEX audit_by_task ON audit (task_id, seq) WHERE task_id IS NOT NULL;
CREATE INDEX audit_findings ON audit (conversation_id, turn) WHERE findings IS NOT NULL;
CREATE INDEX audit_awaiting ON audit (seq) WHERE outcome = 'awaiting';
CREATE UNIQUE INDEX audit_by_approval ON audit (approval_id) WHERE approval_id IS NOT NULL;
