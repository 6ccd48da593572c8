# The least that fairsync needs. Leave out the role of a part that you do not use.
apiVersion: v1
kind: ServiceAccount
metadata: {name: fairsync, namespace: fairsync}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fairsync-quotas}
rules:
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, patch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues, cohorts], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fairsync-quotas}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fairsync-quotas}
subjects: [{kind: ServiceAccount, name: fairsync, namespace: fairsync}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fairsync-collector}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # A node's labels say which model its GPUs are.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fairsync-collector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fairsync-collector}
subjects: [{kind: ServiceAccount, name: fairsync, namespace: fairsync}]
