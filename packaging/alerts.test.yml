# Run by: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="fairsync",instance="a"}', values: 1x30 0x30}
      - {series: 'fairsync_last_success_timestamp_seconds{site="well"}', values: 0+60x60}
      - {series: 'fairsync_last_success_timestamp_seconds{site="ill"}', values: 0x60}
      - {series: 'fairsync_problems{site="ill",kind="revision_refused"}', values: 0x30 1x30}
      - {series: 'fairsync_problems{site="ill",kind="source_unreachable"}', values: 0x40 1x20}
      - {series: 'fairsync_lagging{site="ill",cluster="pool"}', values: 0x12 3x48}
      - {series: 'fairsync_lagging{site="well",cluster="pool"}', values: 0x40 3x5 0x15}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 25m, exp_samples: []}
      - expr: 'count by (alertname, site) (ALERTS{alertstate="firing"})'
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="FairsyncDown"}', value: 1}
          - {labels: '{alertname="FairsyncFailing",site="ill"}', value: 1}
          - {labels: '{alertname="FairsyncLagging",site="ill"}', value: 1}
          - {labels: '{alertname="FairsyncRevisionRefused",site="ill"}', value: 1}
  - interval: 5m
    input_series:
      - {series: 'fairsync_due_share{group="waits"}', values: 0.5x900}
      - {series: 'fairsync_due_share{group="rests"}', values: 0.5x900}
      - {series: 'fairsync_delivered_share{group="waits"}', values: 0.3x900}
      - {series: 'fairsync_delivered_share{group="rests"}', values: 0.3x900}
      - {series: 'fairsync_idle_cores{group="waits"}', values: 8x900}
      - {series: 'fairsync_idle_cores{group="rests"}', values: 0x900}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 71h, exp_samples: []}
      - expr: 'count by (alertname, group) (ALERTS{alertstate="firing"})'
        eval_time: 73h
        exp_samples: [{labels: '{alertname="FairsyncGroupBehind",group="waits"}', value: 1}]
