# shellcheck shell=bash
git init -q -b main policies
cp "$REPOSITORY/examples/freiburg/freiburg.yaml" policies
git -C policies add .
git -C policies commit -qm Start
fairsync import "$REPOSITORY/examples/freiburg/records.jsonl" --ledger ledger.db
