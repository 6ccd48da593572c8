# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
site: ihep

groups:
  bes: {}
  juno: {}
  dyw: {}
  hxmt: {}
  lhaaso: {}

clusters:
  pool: {kind: htcondor}

rules:
  - name: shared-pool
    kind: sharing
    target: pool
    set: node.shared_groups
    rate: 0.2
    owners:
      bes: {nodes: "bws[001-120]", dynamic: {min: 0.2, max: 1}}
      juno: {nodes: "jnws[001-040]", dynamic: {min: 0, max: 1}}
      dyw: {nodes: "dws[01-20]"}
      hxmt: {nodes: "hxmt*", guests: [lhaaso]}
      lhaaso: {nodes: "lhws[01-30]", rate: 0.5}
