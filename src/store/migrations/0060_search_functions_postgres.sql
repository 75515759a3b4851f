-- A term, stemmed if it is English, and quoted so that nothing in it is an operator.
CREATE FUNCTION lexeme(term text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '''' || replace(replace(
    left(COALESCE((ts_lexize('english_stem', term))[1], term), 255), E'\\', E'\\\\'), '''', '''''') || '''';

-- Terms with a space between them, each with its place.
CREATE FUNCTION lexemes(terms text) RETURNS tsvector LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    SELECT COALESCE(string_agg(lexeme(term) || ':' || place, ' '), '')::tsvector
    FROM unnest(string_to_array(terms, ' ')) WITH ORDINALITY AS split (term, place) WHERE term <> ''
);

-- A stored vector's signed bytes.
CREATE FUNCTION components(bytes bytea) RETURNS integer[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT (get_byte(bytes, place) # 128) - 128 FROM generate_series(0, length(bytes) - 1) AS place);
