# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
site: west
use: tier2

clusters:
  batch:
    kind: slurm
    match: {site_id: west}
    prices: {Cores: 12.5}  # the HEPscore23 of one core here

rules:
  - name: pledges
    kind: balance
    target: batch
    consumed_on: [batch, east/pool]
    measure: charge
    period: year
    start: 2026-04-01
    set: account.fairshare
    total: 1000
    objects: {atlas.production: atlasprd, atlas.analysis: atlasana}
