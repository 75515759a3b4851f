-- One row for each call to a model.
CREATE TABLE model_calls (
    seq                INTEGER PRIMARY KEY AUTOINCREMENT,
    project            TEXT NOT NULL,
    purpose            TEXT NOT NULL,
    conversation_id    TEXT,
    task_id            TEXT,
    model              TEXT NOT NULL,
    -- All of the input, of which the next two are parts.
    input_tokens       BIGINT NOT NULL,
    cache_read_tokens  BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens      BIGINT NOT NULL,
    estimated          BIGINT NOT NULL,
    -- In billionths of the prices' currency. Null for a model with no price.
    cost               BIGINT,
    ended_at           BIGINT NOT NULL
);
CREATE INDEX model_calls_by_project ON model_calls (project, ended_at);
