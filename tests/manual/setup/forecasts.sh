# shellcheck shell=bash
policy() {
  printf '%s\n' 'version: 1' 'site: campus' "groups: {astro: {share: $1}, bio: {share: 1}}" \
    'clusters: {pool: {kind: htcondor}}' \
    'rules: [{name: quotas, kind: fixed, target: pool, set: group.quota, total: pool, accept_surplus: true}]'
}
git init -q -b main policies
policy 1 >policies/campus.yaml
git -C policies add .
git -C policies commit -qm Start
policy 3 >policies/campus.yaml
# Each hour both groups submit three jobs, and two of each start.
at() { date -u -d "2026-01-01 UTC + $1 hours" +%FT%TZ; }
{
  echo record_id,group_id,site_id,cores,submit_time,start_time,stop_time
  for job in $(seq 0 71); do
    times=$(at $((job / 3))),$(at $((job / 2))),$(at $((job / 2 + 1)))
    printf '%s\n' "a$job,astro,pool,8,$times" "b$job,bio,pool,8,$times"
  done
} >jobs.csv
