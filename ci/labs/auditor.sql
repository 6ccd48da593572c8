-- AUDITOR's crate comes without its migrations. This is the table that they leave.
CREATE TABLE auditor_accounting (
    id INT GENERATED ALWAYS AS IDENTITY, record_id TEXT NOT NULL UNIQUE, meta JSONB,
    components JSONB, start_time TIMESTAMPTZ NOT NULL, stop_time TIMESTAMPTZ, runtime BIGINT,
    updated_at TIMESTAMPTZ NOT NULL);
