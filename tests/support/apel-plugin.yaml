# A synthetic config for AUDITOR's APEL plugin. It is only ever run with --dry-run.
!Config
plugin:
  log_level: INFO
  time_json_path: time.json
  report_interval: 86400
site:
  sites_to_report:
    LAB: [bfg, nemo]
  benchmark_type: HEPscore23
messaging:
  host: 127.0.0.1
  port: 1
  client_cert: cert.pem
  client_key: key.pem
  project: accounting
  topic: lab
  timeout: 1
  retry: 0
auditor:
  ip: 127.0.0.1
  port: 8000
  timeout: 600
  site_meta_field: site_id
  use_tls: False
summary_fields:
  mandatory:
    VO: !MetaField
      name: user_id
      function:
        name: vo_mapping
        parameters: {atlc: cms, atl: atlas, ops: ops}
    SubmitHost: !MetaField {name: headnode}
    Processors: !ComponentField {name: Cores}
    CpuDuration: &cpu !ComponentField {name: TotalCPU, divide_by: 1000}
    NormalisedCpuDuration: !NormalisedField
      base_value: *cpu
      score: &score !ScoreField {name: hepscore23, component_name: Cores}
    NormalisedWallDuration: !NormalisedField
      score: *score
  optional:
    GlobalUserName: !MetaField {name: subject}
    VOGroup: !MetaField {name: voms, regex: '(?=%2F).*?\S(?=%2F)'}
    VORole: !MetaField {name: voms, regex: '(?=Role)Role=(production|pilot)'}
    Infrastructure: !ConstantField {value: grid}
    NodeCount: !ComponentField {name: NNodes}
