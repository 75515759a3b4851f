-- Set while the live generation does not allow the item. It is skipped until a later generation
-- than held_generation, and dropped at held_until.
ALTER TABLE inbox ADD COLUMN held_generation BIGINT;
ALTER TABLE inbox ADD COLUMN held_until BIGINT;

-- Set by /new. The row's text is erased as soon as the row is done or sent.
ALTER TABLE inbox ADD COLUMN forgotten_at BIGINT;
ALTER TABLE outbox ADD COLUMN forgotten_at BIGINT;

-- The total time that the attempt was suspended for model outages.
ALTER TABLE step_runs ADD COLUMN outage_wait_ms BIGINT NOT NULL DEFAULT 0;

CREATE TABLE model_outages (
    model        TEXT PRIMARY KEY,
    cause        TEXT NOT NULL,
    started_at   BIGINT NOT NULL,
    -- When the admin's chat was notified.
    announced_at BIGINT
);
