# yaml-language-server: $schema=../../schemas/policy.schema.json
# As for Denmark's share of LUMI: a cut if under 40% is used at six months.
version: 1
site: halfway
groups:
  climate:
    grants:
      - {hours: 50000, from: 2027-01-01, until: 2028-01-01, use_by: {6mo: 40}}
clusters:
  hpc: {kind: slurm}
rules:
  - {name: bank, kind: grants, target: hpc}
