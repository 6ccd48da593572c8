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
    kind: fairshare
    target: batch
    consumed_on: [batch, east/pool]
    period: year
    start: 2026-04-01
    set: account.fairshare
    objects: {atlas.production: atlasprd, atlas.analysis: atlasana}
