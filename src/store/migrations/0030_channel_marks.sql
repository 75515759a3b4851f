-- What a channel remembers outside any one conversation, such as a cursor or who has been told what.
CREATE TABLE channel_marks (
    project TEXT NOT NULL,
    channel TEXT NOT NULL,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (project, channel, name)
);
