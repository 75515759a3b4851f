-- `vornikctl memory reindex` runs this file again.
DROP TABLE IF EXISTS chunk_terms;

CREATE TABLE chunk_terms (
    rowid BIGINT PRIMARY KEY REFERENCES chunks (id) ON DELETE CASCADE,
    terms tsvector NOT NULL
);
CREATE INDEX chunk_terms_by_term ON chunk_terms USING gin (terms);
