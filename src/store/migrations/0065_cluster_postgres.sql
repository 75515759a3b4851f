CREATE FUNCTION clock_ms() RETURNS BIGINT LANGUAGE sql VOLATILE
    AS $$ SELECT (extract(epoch FROM clock_timestamp()) * 1000)::BIGINT $$;

CREATE TABLE nodes (
    name        TEXT PRIMARY KEY,
    -- New at each start, and the `application_name` of all its connections.
    session     TEXT NOT NULL UNIQUE,
    -- 'up', then 'fenced' until its work has been handed on, then 'lost' or 'stopped'.
    state       TEXT NOT NULL,
    roles       JSONB NOT NULL,
    blobs       TEXT,
    version     TEXT NOT NULL,
    seen_at     BIGINT NOT NULL,
    report      JSONB,
    -- The last valid tree in its own source. It outlasts the session.
    source_hash TEXT
);

-- One row for each place in the line for a lease.
CREATE TABLE leases (
    seq     BIGINT GENERATED ALWAYS AS IDENTITY,
    name    TEXT NOT NULL,
    session TEXT NOT NULL,
    ticket  BIGINT NOT NULL,
    -- What the place sets aside of a budget.
    tokens  BIGINT NOT NULL,
    cost    BIGINT NOT NULL,
    PRIMARY KEY (name, seq)
);

CREATE TABLE rate_windows (
    project   TEXT NOT NULL,
    channel   TEXT NOT NULL,
    sender    TEXT NOT NULL,
    opened_at BIGINT NOT NULL,
    messages  BIGINT NOT NULL,
    PRIMARY KEY (project, channel, sender)
);

-- A volatile function sees what was committed while it waited for the lock. So a claim is a single
-- statement, and a node that freezes cannot be left holding the lock.
CREATE FUNCTION lock_and_count_running(of_project text) RETURNS BIGINT LANGUAGE plpgsql VOLATILE AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('vornik claims'), hashtext(of_project));
    RETURN (SELECT COUNT(*) FROM tasks WHERE status = 'RUNNING' AND project = of_project);
END
$$;
