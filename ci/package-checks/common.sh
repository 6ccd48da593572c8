# shellcheck shell=bash
# The steps that the checks of all kinds share. ci/package-test runs them on its throwaway host.
set -Eeuo pipefail
[[ $0 == /srv/given/* ]] || { echo "run this through ci/package-test" >&2; exit 1; }
trap 'echo "FAILED at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR
cd /srv/given
umask 022
# Or each install would index all man pages.
rm -f /var/lib/man-db/auto-update
export FAIRSYNC_CONFIG=/etc/fairsync/fairsync.yaml
SERVICES=(fairsync fairsync-collector@slurm)

step() { echo "== $* (${SECONDS} s)"; }
fail() { echo "$*" >&2; return 1; }
as_service() { runuser -u fairsync -- "$@"; }
same() { [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"; }
has() { [[ $1 == *"$2"* ]] || fail "expected '$2' in: $1"; }

says() { # TEXT COMMAND...
  local said
  said=$("${@:2}" 2>&1) || fail "$said" || return
  has "$said" "$1"
}

exits() { # STATUS TEXT COMMAND...
  local said status=0
  said=$("${@:3}" 2>&1) || status=$?
  has "$said" "$2" && same "$status" "$1"
}

eventually() {
  local end=$((SECONDS + 90))
  until "$@" &>/dev/null; do
    ((SECONDS < end)) || { "$@"; return; }
    sleep 0.2
  done
}

install_downloaded() {
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-download --no-install-recommends \
    -o "Dir::Cache::archives=$PWD/apt" "$@" >apt.log
}

secret() { install -m 640 -g fairsync /dev/stdin "/etc/fairsync/$1"; }
factors() { scontrol -o show partition | grep -oP 'PriorityJobFactor=\K\d+' | xargs; }
factors_are() { same "$(factors)" "$1"; }
main_pids() { systemctl show --value --property MainPID "${SERVICES[@]}" | xargs; }

check_files() {
  step "units, man pages and completions"
  local unit
  for unit in fairsync{,-agent,-collector@slurm}.service; do
    # It exits with 0 after most complaints.
    same "$(systemd-analyze verify "$unit" 2>&1)" ''
    systemd-analyze security --offline=true --threshold=30 "$unit" | tail -n 1
  done
  says --detailed-exitcode man fairsync-plan
  # shellcheck disable=SC2016 # for the inner shell
  says --detailed-exitcode bash -c '. /usr/share/bash-completion/completions/fairsync
    COMP_WORDS=(fairsync plan --det) COMP_CWORD=2; _fairsync fairsync --det plan; echo "${COMPREPLY[@]}"'
}

check_as_shipped() {
  step "as shipped, nothing runs; once started, the daemon is unprivileged and opens no port"
  exits 3 inactive systemctl is-active fairsync
  exits 1 disabled systemctl is-enabled fairsync
  systemctl start fairsync
  local status
  status=$(cat "/proc/$(systemctl show --value --property MainPID fairsync)/status")
  has "$status" $'Uid:\t'"$(id -u fairsync)"
  has "$status" $'NoNewPrivs:\t1\nSeccomp:\t2'
  same "$(ss --no-header --listening --tcp 2>&1)" ''
  same "$(stat -c '%U %a' /var/lib/fairsync)" 'fairsync 750'
  systemctl stop fairsync
}

# Gives the daemon TLS, and a token that can read and write.
configure_http() {
  says "" openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost \
    -addext 'subjectAltName=DNS:localhost,DNS:daemon.test' -addext basicConstraints=CA:FALSE \
    -keyout private -out /etc/fairsync/ca.pem
  secret key.pem <private
  openssl rand -hex 16 | secret collector.token
  cat >>"$FAIRSYNC_CONFIG" <<YAML
http:
  listen: "127.0.0.1:8000"
  tls: {cert_file: ca.pem, key_file: key.pem}
  auth: {tokens: [{name: lab, token: {file: collector.token}, role: [read, write]}]}
YAML
  sed -i 's|http://127.0.0.1|https://localhost|; s/^#> //' /etc/fairsync/collector.yaml
}

configure_daemon() {
  sed -i 's/^site:.*/site: lab/; s/^mode:.*/mode: apply/; s/^drift_interval:.*/drift_interval: 1s/' "$FAIRSYNC_CONFIG"
  configure_http
}

check_main_job() {
  step "starting Slurm"
  # slurmd would otherwise want D-Bus, for cgroups that the lab does not use.
  install -D -m 644 /dev/stdin /srv/slurm/cgroup.conf <<<CgroupPlugin=cgroup/v1
  ./slurm-lab up /srv/slurm >/dev/null
  export SLURM_CONF=/srv/slurm/slurm.conf
  echo "SLURM_CONF=$SLURM_CONF" >/etc/fairsync/fairsync.env
  sacctmgr -iQ add user fairsync account=atlher >/dev/null
  sacctmgr -iQ modify user fairsync set adminlevel=administrator >/dev/null

  step "init, import, plan and apply"
  says lab.yaml fairsync init /srv/policy --from-slurm --set partition.priority_job_factor
  says '4 unchanged' env -u FAIRSYNC_CONFIG fairsync plan --policy /srv/policy --detailed-exitcode
  cp policy.yaml /srv/policy/lab.yaml
  git -C /srv/policy init -q
  git -C /srv/policy add .
  git -C /srv/policy -c user.name=lab -c user.email=lab@example.org commit -qm 'Reward lending'
  configure_daemon
  sed -i 's|^  dir:.*|  git: /srv/policy|' "$FAIRSYNC_CONFIG"
  echo 'clusters: {batch: {allow: [partition.priority_job_factor]}}' >>"$FAIRSYNC_CONFIG"
  local times
  times=$(date -u -d '-2 hours' +%FT%TZ),$(date -u -d '-1 hour' +%FT%TZ)
  echo record_id,group_id,site_id,cores,start_time,stop_time >records.csv
  printf "%s,%s,lender,%s,$times\n" a atlher 4 b atljak 3 c atlsch 2 d atlpr 1 >>records.csv
  says '4 new' as_service fairsync import records.csv
  exits 2 '4 to change' as_service fairsync plan --detailed-exitcode
  eventually as_service fairsync doctor
  says '4 changed' as_service fairsync apply
  factors_are '400 300 200 100'

  step "under their units, the daemon repairs drift and a collector delivers a job"
  sed -i '/kind: htcondor/d; s/^    site_id: batch/&\n    interval: 1s/' /etc/fairsync/collector.yaml
  systemctl enable --quiet --now "${SERVICES[@]}"
  sbatch -Q -p atlher -A atlher -o /dev/null --wrap true
  check_repair
  eventually says '"site_id":["batch"]' as_service fairsync export
  systemctl reload fairsync
  eventually as_service fairsync status --check
}

check_repair() {
  scontrol update PartitionName=atlher PriorityJobFactor=7
  eventually factors_are '400 300 200 100'
}

check_data() {
  same "$(as_service fairsync export --ledger /var/lib/fairsync/ledger.db | grep -c lender)" 4
  says drift as_service fairsync history --ledger /var/lib/fairsync/ledger.db --site lab
}

check_upgrade() { # COMMAND...
  step "an upgrade keeps configs and ledger, and restarts what ran"
  local configs pid before
  configs=$(sha256sum /etc/fairsync/*.*) before=$(main_pids)
  "$@" >/dev/null
  sha256sum --quiet --check <<<"$configs"
  for pid in $(main_pids); do
    [[ $pid != 0 && " $before " != *" $pid "* ]] || fail "not restarted: $before, then $(main_pids)"
  done
  exits 3 inactive systemctl is-active fairsync-agent
  check_repair
  check_data
}

check_removal() { # COMMAND...
  step "$* stops the services, and keeps the ledger"
  "$@" >/dev/null
  same "$(main_pids)" '0 0'
  [[ ! -e /usr/bin/fairsync && -s /var/lib/fairsync/ledger.db && -d /var/lib/fairsync-collector/spool ]]
}
