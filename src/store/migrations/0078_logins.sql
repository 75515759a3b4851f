-- The console's login links and sessions. Each has the scope that its key has now.
CREATE TABLE logins (
    hash       TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    -- Null for an admin on the control socket.
    key_id     TEXT REFERENCES api_keys ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);
