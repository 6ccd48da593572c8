# shellcheck shell=bash
cp "$REPOSITORY/tests/support/apel-plugin.yaml" .
cat >priority-plugin.yaml <<'END'
auditor: {addr: auditor.example.org, port: 8000}
duration: 1209600
components: {Cores: HEPscore23}
group_mapping: {atlher: [atlher], atljak: [atljak]}
min_priority: 1
max_priority: 65533
END
fairsync import "$REPOSITORY/examples/freiburg/records.jsonl" --ledger ledger.db
