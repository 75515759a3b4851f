-- An agent's saved files and, with a bucket, each workspace. The name is its path in a state folder.
CREATE TABLE folders (
    name    TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    -- Rises by one with each change. It starts from the clock, so a folder made again repeats none.
    version BIGINT NOT NULL
);
CREATE INDEX folders_by_project ON folders (project);

CREATE TABLE folder_entries (
    folder      TEXT NOT NULL REFERENCES folders (name) ON DELETE CASCADE,
    path        TEXT NOT NULL,
    -- The path in lower case, for searching and sorting.
    folded      TEXT NOT NULL,
    kind        TEXT NOT NULL,
    mode        BIGINT NOT NULL,
    size        BIGINT NOT NULL,
    modified_ns BIGINT NOT NULL,
    mime_type   TEXT,
    -- Unset for a file that is in the state folder.
    blob        TEXT,
    -- Where a link points.
    target      TEXT,
    -- The folder's, when this entry last changed.
    version     BIGINT NOT NULL,
    PRIMARY KEY (folder, path)
);
CREATE INDEX folder_entries_by_version ON folder_entries (folder, version);
CREATE INDEX folder_files_by_name ON folder_entries (folder, folded, path) WHERE kind = 'file';
CREATE INDEX folder_files_by_size ON folder_entries (folder, size, path, folded) WHERE kind = 'file';
CREATE INDEX folder_files_by_time ON folder_entries (folder, modified_ns, path, folded) WHERE kind = 'file';
