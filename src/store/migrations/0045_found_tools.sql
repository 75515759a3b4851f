-- The hidden MCP tools that tool_search has shown to a conversation or a task.
CREATE TABLE found_tools (
    project  TEXT NOT NULL,
    owner    TEXT NOT NULL,
    tool     TEXT NOT NULL,
    found_at BIGINT NOT NULL,
    PRIMARY KEY (project, owner, tool)
);
