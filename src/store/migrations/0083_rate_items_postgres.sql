-- A window lists the inbox items that it has counted, so that a retried item counts once.
ALTER TABLE rate_windows DROP COLUMN messages, ADD COLUMN items BIGINT[] NOT NULL DEFAULT '{}';
