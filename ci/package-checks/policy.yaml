version: 1
site: lab
groups: {atlher: {}, atljak: {}, atlsch: {}, atlpr: {}}
clusters:
  lender: {}
  batch: {kind: slurm}
rules:
  - name: lending
    kind: contribution
    ubs: lender
    obs: batch
    window: 14d
    set: partition.priority_job_factor
    p_min: 0
    p_max: 1000
