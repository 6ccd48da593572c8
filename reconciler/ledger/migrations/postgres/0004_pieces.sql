-- The same table as in the SQLite script of this name, which explains it.
DROP TABLE sum_pages;
DELETE FROM tallies;

CREATE TABLE sum_pages (
    tally BIGINT NOT NULL,
    level BIGINT NOT NULL,
    page  BIGINT NOT NULL,
    class BIGINT NOT NULL,
    piece BIGINT NOT NULL,
    cells BYTEA NOT NULL,
    PRIMARY KEY (tally, level, page, class, piece)
);
-- Compressing them takes longer than all else in a write.
ALTER TABLE sum_pages ALTER cells SET STORAGE EXTERNAL;
