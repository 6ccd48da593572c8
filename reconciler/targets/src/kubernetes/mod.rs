//! Quotas of Kubernetes' namespaces, and of Kueue's queues.

mod api;
mod keys;
mod kubeconfig;
mod slot;
mod target;

pub(crate) use keys::Keys;
