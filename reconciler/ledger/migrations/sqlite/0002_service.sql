CREATE TABLE heartbeats (
    site_id    TEXT NOT NULL,
    collector  TEXT NOT NULL,
    first_time INTEGER NOT NULL,
    last_time  INTEGER NOT NULL,
    PRIMARY KEY (site_id, collector)
) STRICT;

CREATE TABLE refused (
    id    INTEGER PRIMARY KEY,
    entry TEXT NOT NULL
) STRICT;

-- Stops of unknown records, whose opening may still wait in another instance's spool.
CREATE TABLE early_stops (
    record_id   TEXT PRIMARY KEY,
    received_us INTEGER NOT NULL,
    submission  TEXT NOT NULL
) STRICT;
