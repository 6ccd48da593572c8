-- Sums take fewer bytes. Each tally is built again when it is next asked for.
DROP TABLE sum_pages;
DELETE FROM tallies;

-- The sums of one class over the buckets of one stretch of time, in pieces that add up.
-- See cells.rs for the bytes.
CREATE TABLE sum_pages (
    tally INTEGER NOT NULL,
    level INTEGER NOT NULL,
    page  INTEGER NOT NULL,
    class INTEGER NOT NULL,
    piece INTEGER NOT NULL,
    cells BLOB NOT NULL,
    PRIMARY KEY (tally, level, page, class, piece)
) STRICT;
