# yaml-language-server: $schema=../../schemas/policy.schema.json
# As at RWTH Aachen: a monthly quota, of which one month may be carried and one borrowed.
# Then jobs get a low priority, and at twice the year's total they stop.
version: 1
site: monthly
groups:
  climate:
    grants:
      - {rule: quota, hours: 1000, period: month, carry: 1, borrow: 1, from: 2027-01-01, until: 2028-01-01}
      - {rule: stop, hours: 24000, from: 2027-01-01, until: 2028-01-01}
clusters:
  hpc: {kind: slurm}
rules:
  - {name: quota, kind: grants, target: hpc, when_spent: {qos: low}}
  - {name: stop, kind: grants, target: hpc, when_spent: block}
