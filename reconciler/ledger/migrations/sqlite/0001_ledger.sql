-- JSON that many rows share, stored once: record shapes, usage classes, tally definitions.
CREATE TABLE texts (
    id     INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    body   TEXT NOT NULL
) STRICT;

-- A shape is a record's meta and components without their amounts.
CREATE TABLE records (
    id        INTEGER PRIMARY KEY,
    record_id TEXT NOT NULL UNIQUE,
    start_us  INTEGER NOT NULL,
    stop_us   INTEGER,
    shape     INTEGER NOT NULL,
    amounts   TEXT NOT NULL
) STRICT;
CREATE INDEX records_by_start ON records (start_us);
CREATE INDEX records_by_stop ON records (stop_us);

-- A tally is one set of meta keys and one measure for which sums are kept. Its id is its text's.
CREATE TABLE tallies (
    id       INTEGER PRIMARY KEY,
    used_day INTEGER NOT NULL
) STRICT;

-- Sums over the edges of closed records. A wide number is hi * 2^62 + lo.
CREATE TABLE sums (
    tally     INTEGER NOT NULL,
    level     INTEGER NOT NULL,
    bucket    INTEGER NOT NULL,
    class     INTEGER NOT NULL,
    starts    INTEGER NOT NULL,
    stops     INTEGER NOT NULL,
    rate_hi   INTEGER NOT NULL,
    rate_lo   INTEGER NOT NULL,
    moment_hi INTEGER NOT NULL,
    moment_lo INTEGER NOT NULL,
    last_edge INTEGER NOT NULL,
    PRIMARY KEY (tally, level, bucket, class)
) STRICT, WITHOUT ROWID;

-- Small JSON documents of a site: its state, its last good revision, the daemon's status.
CREATE TABLE documents (
    site TEXT NOT NULL,
    name TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (site, name)
) STRICT;

CREATE TABLE journal (
    id      INTEGER PRIMARY KEY,
    site    TEXT NOT NULL,
    time    INTEGER NOT NULL,
    pending INTEGER NOT NULL,
    entry   TEXT NOT NULL,
    -- While pending: the state to adopt if the write turns out to have arrived.
    intent  TEXT
) STRICT;
CREATE INDEX journal_by_time ON journal (site, time);
CREATE INDEX journal_pending ON journal (site) WHERE pending = 1;

-- Bodies here and in plans are gzipped JSON.
CREATE TABLE revisions (
    site TEXT NOT NULL,
    id   TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (site, id)
) STRICT;

CREATE TABLE plans (
    id          INTEGER PRIMARY KEY,
    site        TEXT NOT NULL,
    time        INTEGER NOT NULL,
    last_record INTEGER NOT NULL,
    body        BLOB NOT NULL
) STRICT;
CREATE INDEX plans_by_time ON plans (site, time);
