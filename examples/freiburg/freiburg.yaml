# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
site: freiburg

groups:
  atlher: {}
  atljak: {match: {group_id: [atljak, guests]}}
  atlsch: {}
  atlpr: {}

clusters:
  nemo: {max_open: 7d}
  atlas-bfg: {kind: slurm, match: {site_id: bfg}}

rules:
  - name: nemo-share
    kind: contribution
    contributed_on: nemo
    target: atlas-bfg
    window: 14d
    measure: {component: Cores, score: HEPscore23}
    set: partition.priority_job_factor
    p_min: 1
    p_max: 65533
    guards: {max_step: 20000, stale_after: 2d}
