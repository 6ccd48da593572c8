-- Sums move into pages. Each tally is built again when it is next asked for.
DROP TABLE sums;
DELETE FROM tallies;
DROP INDEX records_by_start;

-- The sums of one class over the buckets of one stretch of time; see pages.rs for the bytes.
CREATE TABLE sum_pages (
    tally INTEGER NOT NULL,
    level INTEGER NOT NULL,
    page  INTEGER NOT NULL,
    class INTEGER NOT NULL,
    cells BLOB NOT NULL,
    PRIMARY KEY (tally, level, page, class)
) STRICT;

-- One row. The sums hold the records up to this one. The version counts their changes.
CREATE TABLE summed (
    last_record INTEGER NOT NULL,
    version     INTEGER NOT NULL
) STRICT;
INSERT INTO summed VALUES (0, 0);
