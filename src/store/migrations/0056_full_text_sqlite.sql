-- The daemon splits text into terms itself, so that every script works; SQLite only stems English.
-- `vornikctl memory reindex` runs this file again.
DROP TRIGGER IF EXISTS forget_terms;
DROP TABLE IF EXISTS chunk_terms;

CREATE VIRTUAL TABLE chunk_terms USING fts5 (
    terms, content = '', contentless_delete = 1, tokenize = 'porter ascii'
);
CREATE TRIGGER forget_terms AFTER DELETE ON chunks BEGIN
    DELETE FROM chunk_terms WHERE rowid = old.id;
END;
