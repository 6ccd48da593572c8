# The host config. Check it with: fairsync doctor --config /etc/fairsync/fairsync.yaml
site: example
ledger: /var/lib/fairsync/ledger.db
state_dir: /var/lib/fairsync

policy:
  git: https://git.example.org/fairshare.git
  branch: main
  # token: {file: /etc/fairsync/git-token}
  # webhook_secret: {file: /etc/fairsync/webhook-secret}

interval: 1h        # how often usage is taken in
drift_interval: 1m  # how often the clusters are observed and repaired

# Reports what it would change. Switch to apply when `fairsync plan` shows what you expect.
mode: dry-run

http: {listen: "127.0.0.1:8000", auth: none}

# Whoever can merge a policy can write these settings, and no others.
clusters:
  batch:
    allow: [account.fairshare]

# alerts:
#   mail: {to: ops@example.org, from: fairsync@example.org}
