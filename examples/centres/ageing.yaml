# yaml-language-server: $schema=../../schemas/policy.schema.json
# As at NeSI: every 90 days, the balance ages to at most what an even pace would leave.
version: 1
site: ageing
groups:
  climate:
    grants:
      - {hours: 36000, from: 2027-01-01, until: 2027-12-27, use_by: 90d}
clusters:
  hpc: {kind: slurm}
rules:
  - {name: bank, kind: grants, target: hpc}
