# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
site: aachen

groups:
  cms: {}

clusters:
  hpc: {max_open: 3d}
  tardis: {kind: cobald}

rules:
  - name: hpc-grant
    kind: budget
    spent_on: hpc
    target: tardis
    set: pool.max_cores
    core_hours: 1680000
    start: 2026-01-01
    end: 2026-08-01
    max_cores: 5000
    step: 8
