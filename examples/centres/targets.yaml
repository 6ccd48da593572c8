# yaml-language-server: $schema=../../schemas/policy.schema.json
# As at the Digital Research Alliance of Canada: targets, and not caps. A job pays for the largest of
# its GPUs, cores and memory, counted in bundles of 1 GPU, 8 cores and 64 GiB.
version: 1
site: targets
unit: bundle
groups:
  climate: {pledge: 20}
  others: {share: 1}
clusters:
  hpc: {kind: slurm, charge: max, prices: {GPUs: 1, Cores: 0.125, Memory: 0.015625}}
rules:
  - {name: fair, kind: fairshare, target: hpc, set: account.fairshare, half_life: 7d}
