# shellcheck shell=bash
cp -r "$REPOSITORY/examples/freiburg" policies
fairsync import policies/records.jsonl --ledger ledger.db
