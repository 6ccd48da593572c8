# Prometheus alert rules for fairsync. They expect the scrape job to be named fairsync.
groups:
  - name: fairsync
    rules:
      - alert: FairsyncDown
        expr: up{job="fairsync"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "fairsync on {{ $labels.instance }} does not answer, so drift is not repaired"
      - alert: FairsyncFailing
        expr: time() - fairsync_last_success_timestamp_seconds > 1800
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No cycle at {{ $labels.site }} has succeeded for 30 minutes; run fairsync status"
      - alert: FairsyncRevisionRefused
        expr: fairsync_problems{kind="revision_refused"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }} refuses the newest policy, and stays on the last good one"
      - alert: FairsyncSourceUnreachable
        expr: fairsync_problems{kind="source_unreachable"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }} cannot fetch its policy"
      - alert: FairsyncRuleHeld
        expr: fairsync_rule_state{state="held"} == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "The rule {{ $labels.rule }} at {{ $labels.site }} lacks data, and computes nothing new"
      - alert: FairsyncOtherWriter
        expr: fairsync_problems{kind="other_writer"} > 0
        labels: {severity: warning}
        annotations:
          summary: "Something else keeps changing a value that fairsync owns at {{ $labels.site }}"
      - alert: FairsyncLagging
        expr: sum by (site, cluster) (min_over_time(fairsync_lagging[30m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Parts of {{ $labels.cluster }} do not pull their values; fairsync status names them"
      - alert: FairsyncLongSuspension
        expr: fairsync_rule_state{state="suspended"} == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "The rule {{ $labels.rule }} at {{ $labels.site }} has been suspended for a day"
      - alert: FairsyncGroupBehind
        expr: fairsync_delivered_share < 0.8 * fairsync_due_share and fairsync_idle_cores > 0
        for: 3d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} stays behind its due while its jobs wait on {{ $labels.cluster }}; fairsync explain says why"
