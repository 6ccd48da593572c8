# yaml-language-server: $schema=../../schemas/policy.schema.json
# As at NERSC: CPU and GPU hours apart, a cut each quarter for a project that is behind the pace
# that it declared, and only an overrun queue for one that has spent its hours.
version: 1
site: paced
groups:
  climate:
    grants:
      - rule: cpu
        hours: 100000
        from: 2027-01-01
        until: 2028-01-01
        use_by: {2027-04-01: 10, 2027-07-01: 30, 2027-10-01: 55}
      - {rule: gpu, hours: 2000, from: 2027-01-01, until: 2028-01-01}
clusters:
  hpc: {kind: slurm}
  gpus: {kind: slurm, prices: {GPUs: 1}}
rules:
  - {name: cpu, kind: grants, target: hpc, when_spent: {qos: overrun}}
  - {name: gpu, kind: grants, target: gpus, when_spent: {qos: overrun}}
