# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
site: campus
use: uni

clusters:
  cpu:
    kind: slurm
    prices: {Cores: 1, Memory: 0.25}
    partition_prices:
      bigmem: {Cores: 1, Memory: 0.05}
    qos_factors: {scavenger: 0.1}
    energy: {watts_per_core: 9.5, pue: 1.3, grams_co2_per_kwh: 360}
  gpu:
    kind: slurm
    charge: max
    prices:
      Cores: 1
      Memory: 0.25
      GPUs: 20
      "GPUs:a100": {2026-01-01: 64, 2027-04-01: 48}
    energy: {watts_per_core: 55, pue: 1.3, grams_co2_per_kwh: 360}

rules:
  # Both clusters count what a group used on either.
  - name: fair
    kind: fairshare
    target: [cpu, gpu]
    half_life: 14d
    set: account.fairshare
  # No new job of a group starts while its grants are spent.
  - name: bank
    kind: grants
    target: [cpu, gpu]
