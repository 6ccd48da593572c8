-- Sums may decay or be priced, and classes share rows. Each tally is built again when it is next
-- asked for.
UPDATE summed SET version = version + 1;
DROP TABLE sum_pages;
DELETE FROM tallies;

-- While a tally is being built, it lacks the records up to this row.
ALTER TABLE tallies ADD COLUMN lacks_upto INTEGER NOT NULL DEFAULT 0;

-- The sums of some classes over the buckets of one stretch of time, in pieces that add up.
-- See cells.rs for the bytes.
CREATE TABLE sum_pages (
    tally INTEGER NOT NULL,
    level INTEGER NOT NULL,
    page  INTEGER NOT NULL,
    shard INTEGER NOT NULL,
    piece INTEGER NOT NULL,
    cells BLOB NOT NULL,
    PRIMARY KEY (tally, level, page, shard, piece)
) STRICT;
