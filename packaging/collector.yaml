# The host config of a collector that runs without the daemon. See the manual's reference/collectors.md.
# A line that starts with "#> " is an example: remove those three characters to use it.
# Each kind is a service of its own: systemctl enable --now fairsync-collector@slurm

site: example

ledger:
  # The daemon that takes the records. Use https:// for another host.
  url: http://127.0.0.1:8000
  # A token with the role `write`. Give its file to root:fairsync, with mode 640.
#>   token: {file: /etc/fairsync/collector.token}
#>   ca_file: /etc/fairsync/ca.pem

# Holds the cursors, and the records that wait while the daemon is away.
state_dir: /var/lib/fairsync-collector

#> collectors:
#>   - kind: slurm
#>     site_id: batch
#>     scores: [{name: HEPscore23, value: 12.5}]
#>   - {kind: htcondor, site_id: pool}
