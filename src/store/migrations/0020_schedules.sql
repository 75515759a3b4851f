CREATE TABLE schedules (
    project         TEXT NOT NULL,
    -- A declared schedule's name, or a reminder's id.
    id              TEXT NOT NULL,
    kind            TEXT NOT NULL,
    -- Unset for what happens once.
    cron            TEXT,
    timezone        TEXT NOT NULL,
    prompt          TEXT NOT NULL,
    workflow        TEXT,
    conversation_id TEXT REFERENCES conversations ON DELETE CASCADE,
    requester       TEXT,
    next_at         BIGINT NOT NULL,
    -- What the clock said when next_at was worked out.
    planned_at      BIGINT NOT NULL,
    last_task_id    TEXT,
    -- Why the latest run did not start.
    problem         TEXT,
    PRIMARY KEY (project, id)
);
CREATE INDEX schedules_by_time ON schedules (next_at);
CREATE INDEX schedules_by_conversation ON schedules (conversation_id) WHERE conversation_id IS NOT NULL;
CREATE INDEX tasks_of_schedules ON tasks (project, origin) WHERE origin = 'schedule' AND finished_at IS NULL;
