-- The same tables as in the SQLite script of this name, which explains them.
UPDATE summed SET version = version + 1;
ALTER TABLE summed ADD COLUMN import BIGINT NOT NULL DEFAULT 0;

CREATE TABLE replaced (
    id        BIGINT PRIMARY KEY,
    record_id TEXT COLLATE "C" NOT NULL,
    start_us  BIGINT NOT NULL,
    stop_us   BIGINT,
    shape     BIGINT NOT NULL,
    amounts   TEXT NOT NULL
);

CREATE TABLE journal_packs (
    first_id   BIGINT PRIMARY KEY,
    last_id    BIGINT NOT NULL,
    site       TEXT NOT NULL,
    first_time BIGINT NOT NULL,
    last_time  BIGINT NOT NULL,
    shard      BIGINT NOT NULL,
    summary    TEXT NOT NULL,
    entries    BYTEA NOT NULL
);
CREATE INDEX packs_by_first ON journal_packs (site, first_time, first_id);
CREATE INDEX packs_by_last ON journal_packs (site, last_time, first_id);
