# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
federation: uni
unit: credit

# Faculties, departments and projects. Each is a Slurm account of the same name on both clusters.
groups:
  science:
    share: {2026-01-01: 60, 2027-04-01: 50}
    subgroups:
      physics:
        share: 2
        subgroups:
          hep:
            share: 3
            grants: [{hours: 4000000, period: quarter, from: 2026-01-01}]
          astro:
            share: 1
            grants: [{hours: 650000, period: quarter, from: 2026-01-01}]
      chemistry:
        share: 1
        grants: [{hours: 1800000, period: quarter, from: 2026-01-01}]
  medicine:
    share: {2026-01-01: 40, 2027-04-01: 50}
    grants: [{hours: 4000000, period: quarter, from: 2026-01-01}]
    subgroups_from: medicine.yaml
