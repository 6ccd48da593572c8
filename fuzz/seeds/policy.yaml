version: 1
site: s
groups:
  a: &empty {}
  b: {match: {group_id: {regex: '^b[0-9]+$'}}}
  c: *empty
clusters:
  u: {weight: 0.5, energy: {watts_per_core: 9.5, pue: 1.3, grams_co2_per_kwh: 363}}
  o: {kind: htcondor}
  l: {kind: slurm}
rules:
  - &usual {name: q, kind: contribution, ubs: u, obs: o, window: 7d, set: group.quota, total: 1000}
  - {<<: *usual, name: f, obs: l, set: account.fairshare, kind: balance, consumed_on: l, limits: {a: {min: 1, max: 900}}}
  - {name: x, kind: fixed, obs: l, set: qos.priority, values: {a: 1, b: 20, c: 300}, guards: {max_step: 10}}
overrides:
  - {rule: q, group: a, value: 600, until: 2027-03-01, reason: why}
