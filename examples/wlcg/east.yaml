# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
site: east
use: tier2

clusters:
  pool:
    kind: htcondor
    match: {site_id: east}
    prices: {Cores: 15}  # the HEPscore23 of one core here

rules:
  - name: pledges
    kind: fairshare
    target: pool
    consumed_on: [pool, west/batch]
    period: year
    start: 2026-04-01
    set: group.quota
    total: 1200
