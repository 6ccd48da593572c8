# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
site: south

# A group is a site's users. In `offered`, it is the site that gave the cores.
groups:
  north: {}
  south: {}

clusters:
  offered: {match: {site_id: south-offered}}
  batch: {kind: slurm, match: {site_id: south-batch}}

rules:
  - name: lending
    kind: balance
    contributed_on: [north/offered, offered]
    consumed_on: [north/batch, batch]
    target: batch
    window: 30d
    set: account.fairshare
    total: 1000
    guards: {stale_after: 2d}
