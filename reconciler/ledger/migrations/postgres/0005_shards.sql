-- The same tables as in the SQLite script of this name, which explains them.
UPDATE summed SET version = version + 1;
DROP TABLE sum_pages;
DELETE FROM tallies;

ALTER TABLE tallies ADD COLUMN lacks_upto BIGINT NOT NULL DEFAULT 0;

CREATE TABLE sum_pages (
    tally BIGINT NOT NULL,
    level BIGINT NOT NULL,
    page  BIGINT NOT NULL,
    shard BIGINT NOT NULL,
    piece BIGINT NOT NULL,
    cells BYTEA NOT NULL,
    PRIMARY KEY (tally, level, page, shard, piece)
);
-- Compressing them takes longer than all else in a write.
ALTER TABLE sum_pages ALTER cells SET STORAGE EXTERNAL;
