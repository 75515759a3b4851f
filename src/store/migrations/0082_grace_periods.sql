-- One row for each retention key with a limit. A shorter limit is enforced only after a delay.
CREATE TABLE retention_limits (
    -- Empty for the daemon's own key, `generations`.
    project       TEXT NOT NULL,
    name          TEXT NOT NULL,
    declared_days BIGINT NOT NULL,
    -- NULL while nothing is deleted.
    enforced_days BIGINT,
    -- The running time that must still pass before declared_days is enforced.
    remaining_ms  BIGINT NOT NULL,
    PRIMARY KEY (project, name)
);

-- The state of a declared schedule that left the tree or changed its timing, for its return.
CREATE TABLE removed_schedules (
    project      TEXT NOT NULL,
    id           TEXT NOT NULL,
    cron         TEXT NOT NULL,
    timezone     TEXT NOT NULL,
    next_at      BIGINT NOT NULL,
    planned_at   BIGINT NOT NULL,
    last_task_id TEXT,
    removed_at   BIGINT NOT NULL,
    PRIMARY KEY (project, id, cron, timezone)
);

-- When another model took over. The space is deleted a day later.
ALTER TABLE embedding_spaces ADD COLUMN replaced_at BIGINT;
