# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
site: uvic

groups:
  belle: {}
  atlas: {}

clusters:
  arbutus: {kind: csv2}
  elastic: {kind: csv2}

rules:
  # Belle II may fill the cloud. ATLAS leaves 1,000 cores free for it.
  - name: arbutus-turns
    kind: softmax
    target: arbutus
    set: cloud.cores_softmax
    order: [belle, atlas]
    capacity: 4000
    headroom: 1000
    guards: {decrease_after: 2h}

  # The provider says how much of this cloud may be used.
  - name: elastic-turns
    kind: softmax
    target: elastic
    set: cloud.cores_softmax
    order: [belle, atlas]
    capacity: {property: dynamic-cores, max: 2000}
    headroom: {min: 64, max: 400}
    floor: 64
    guards: {decrease_after: 2h, min_change: 16}
