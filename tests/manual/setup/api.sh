# shellcheck shell=bash disable=SC2034
head -1 "$REPOSITORY/examples/freiburg/records.jsonl" >record.json
TOKEN=a-token-for-the-manual-0123456789
echo "$TOKEN" >token
echo '{site: lab, ledger: ledger.db, http: {listen: "127.0.0.1:0",
  auth: {tokens: [{name: reader, token: {file: token}, role: [read, write]}]}}}' >host.yaml
fairsync run --config host.yaml 2>log &
until URL=$(grep -o 'http://127.0.0.1:[0-9]*' log); do sleep 0.1; done
until curl -fs "$URL/readyz"; do sleep 0.1; done
