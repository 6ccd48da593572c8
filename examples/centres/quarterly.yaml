# yaml-language-server: $schema=../../schemas/policy.schema.json
# As at CSCS: a budget for each quarter, and what is unused is lost.
version: 1
site: quarterly
groups:
  climate:
    grants:
      - {hours: 9000, period: quarter, from: 2027-01-01, until: 2028-01-01}
clusters:
  hpc: {kind: slurm}
rules:
  - {name: bank, kind: grants, target: hpc}
