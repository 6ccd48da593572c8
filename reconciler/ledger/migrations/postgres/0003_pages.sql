-- The same tables as in the SQLite script of this name, which explains them.
DROP TABLE sums;
DELETE FROM tallies;
DROP INDEX records_by_start;
-- Without statistics, the planner would look for open records among all.
CREATE INDEX records_open ON records (id) WHERE stop_us IS NULL;

CREATE TABLE sum_pages (
    tally BIGINT NOT NULL,
    level BIGINT NOT NULL,
    page  BIGINT NOT NULL,
    class BIGINT NOT NULL,
    cells BYTEA NOT NULL,
    PRIMARY KEY (tally, level, page, class)
);
-- Compressing them takes longer than all else in a write.
ALTER TABLE sum_pages ALTER cells SET STORAGE EXTERNAL;

CREATE TABLE summed (
    last_record BIGINT NOT NULL,
    version     BIGINT NOT NULL,
    -- Logical replication updates no table that lacks a key.
    id          BIGINT PRIMARY KEY DEFAULT 1
);
INSERT INTO summed VALUES (0, 0);
