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
