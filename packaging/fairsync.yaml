# The daemon's host config. The manual's reference/host-config.md has every key.
# A line that starts with "#> " is an example: remove those three characters to use it.
# As shipped, the daemon opens no port and writes to no cluster. After an edit, run:
#   runuser -u fairsync -- fairsync doctor --config /etc/fairsync/fairsync.yaml
#   systemctl restart fairsync

# The site's name in the policy.
site: example

# Records, state and journal: a SQLite file on a local disk, or a postgres:// URL.
ledger: /var/lib/fairsync/ledger.db
state_dir: /var/lib/fairsync

policy:
  # Start one with: fairsync init /etc/fairsync/policy --from-slurm
  dir: /etc/fairsync/policy
  # Or follow a repository, in place of `dir`. Give secret files to root:fairsync, with mode 640.
#>   git: https://git.example.org/fairshare.git
#>   branch: main
#>   token: {file: /etc/fairsync/git-token}

interval: 1h        # how often usage is taken in
drift_interval: 1m  # how often the clusters are observed and repaired

# Reports what it would change. Switch to apply when `fairsync plan` shows what you expect.
mode: dry-run

# Whoever can change the policy can write these settings, and no others.
#> clusters:
#>   batch:
#>     allow: [account.fairshare]

# Where this host's records come from.
#> collectors:
#>   - {kind: slurm, site_id: batch}

# The API, the status page and metrics. Add `tls` before listening on another address.
# Whoever may write records can move shares. Give each the narrowest role: `read`, the default, lists
# every record with its user.
#> http:
#>   listen: "127.0.0.1:8000"
#>   auth:
#>     tokens:
#>       - {name: prometheus, token: {file: /etc/fairsync/prometheus.token}, role: metrics}
#>       - {name: batch, token: {file: /etc/fairsync/batch.token}, role: write, sites: [batch]}
#>       - {name: workers, token: {file: /etc/fairsync/agent.token}, role: node}
#>       - {name: partner, token: {file: /etc/fairsync/partner.token}, role: usage}
#>       - {name: pipeline, token: {file: /etc/fairsync/pipeline.token}, role: preview}
#>       - {name: leader, token: {file: /etc/fairsync/leader.token}, role: view, groups: [physics]}

# Under systemd, mail needs a drop-in: see the manual's getting-started/install.md.
#> alerts:
#>   webhook: {file: /etc/fairsync/alert-url}
#>   mail: {to: ops@example.org, from: fairsync@example.org}
