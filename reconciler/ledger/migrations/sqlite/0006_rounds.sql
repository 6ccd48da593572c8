-- Where an import stands; see shown.rs. Also, a record's user and state may now be in its row.
UPDATE summed SET version = version + 1;
ALTER TABLE summed ADD COLUMN import INTEGER NOT NULL DEFAULT 0;

-- The rows that an import has taken out of `records`, until the sums are without them too.
CREATE TABLE replaced (
    id        INTEGER PRIMARY KEY,
    record_id TEXT NOT NULL,
    start_us  INTEGER NOT NULL,
    stop_us   INTEGER,
    shape     INTEGER NOT NULL,
    amounts   TEXT NOT NULL
) STRICT;

-- Older entries of the journal, many to a row; see packs.rs.
CREATE TABLE journal_packs (
    first_id   INTEGER PRIMARY KEY,
    last_id    INTEGER NOT NULL,
    site       TEXT NOT NULL,
    first_time INTEGER NOT NULL,
    last_time  INTEGER NOT NULL,
    shard      INTEGER NOT NULL,
    summary    TEXT NOT NULL,
    entries    BLOB NOT NULL
) STRICT;
CREATE INDEX packs_by_first ON journal_packs (site, first_time, first_id);
CREATE INDEX packs_by_last ON journal_packs (site, last_time, first_id);
