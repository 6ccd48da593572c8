# yaml-language-server: $schema=.fairsync/policy.schema.json
version: 1
site: example

# A record counts for the group that its group_id names. For Slurm that is the account.
groups:
  physics: {}
  biology: {}

# A record counts for the cluster that its site_id names. For Slurm that is the ClusterName.
clusters:
  batch: {kind: slurm}
  hpc: {}

rules:
  - name: pledges
    kind: fixed
    target: batch
    set: account.fairshare
    shares: {physics: 60, biology: 40}
    total: 1000

  # With records of what each group lends on hpc, let priorities follow them:
  #
  # - name: lent-cores
  #   kind: balance
  #   contributed_on: hpc
  #   target: batch
  #   window: 14d
  #   set: partition.priority_job_factor
  #   p_min: 1
  #   p_max: 10000
  #   guards: {max_step: 2000, stale_after: 2d}
