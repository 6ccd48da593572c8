version: 1
site: hybrid

groups:
  physics: {share: 50, subgroups: {hep: {share: 3}, astro: {share: 2}}}
  life: {share: 50, subgroups: {bio: {}, med: {}}}

clusters:
  hpc: {kind: slurm}
  pool: {kind: htcondor}
  k8s: {kind: kubernetes}
  cloud: {kind: openstack}

rules:
  - {name: accounts, kind: fairshare, target: hpc, set: account.fairshare,
     consumed_on: [hpc, pool, k8s, cloud], half_life: 3d}
  - {name: groups, kind: fairshare, target: pool, set: group.quota_dynamic, accept_surplus: true,
     consumed_on: [hpc, pool, k8s, cloud], half_life: 3d}
  - {name: namespaces, kind: fairshare, target: k8s, set: namespace.cpu, total: 100, lend: {headroom: 2},
     consumed_on: [hpc, pool, k8s, cloud], half_life: 3d}
  - {name: projects, kind: fairshare, target: cloud, set: project.cores, total: 100, lend: {headroom: 2},
     consumed_on: [hpc, pool, k8s, cloud], half_life: 3d}
