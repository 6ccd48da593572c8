//! How a site is doing, with its problems first.

mod text;

use fairsync_model::{
    JournalEntry, Plan, PoolStatus, Problem, Resumed, RuleState, Span, State, Status, Suspension,
    Time,
};
use serde::Serialize;

pub(crate) use text::revision;

#[derive(Serialize)]
pub struct Report {
    pub at: Time,
    pub daemon_running: bool,
    pub problems: Vec<Problem>,
    #[serde(flatten)]
    pub status: Status,
    /// When each cluster last showed life, as of the last intake of usage.
    pub last_seen: std::collections::BTreeMap<String, Option<Time>>,
    pub suspensions: Vec<Suspension>,
    pub resumed: Vec<Resumed>,
    pub last_change: Option<JournalEntry>,
    pub records: Records,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<PoolStatus>,
}

/// How records are arriving.
#[derive(Default, Serialize)]
pub struct Records {
    pub collectors: Vec<fairsync_model::Heartbeat>,
    pub refused_count: u64,
    /// The newest few.
    pub refused: Vec<fairsync_model::Refused>,
    pub spooled_files: usize,
    pub spool_files_set_aside: usize,
}

impl Report {
    /// An operator's orders are read from `state`, since the daemon may not have seen them yet.
    pub fn new(
        mut status: Status,
        state: State,
        plan: Option<&Plan>,
        daemon_running: bool,
        at: Time,
    ) -> Self {
        // A daemon that cannot write to the ledger cannot say so there.
        let overdue = status
            .last_cycle
            .zip(status.drift_interval)
            .filter(|&(last, pace)| (at - last).num_seconds() > 2 * pace.seconds() + 120);
        if let Some((last, _)) = overdue.filter(|_| daemon_running) {
            let silence = Span::roughly(last, at);
            status.cycle_error.get_or_insert(format!("none has been reported for {silence}; see the daemon's log, and whether an import holds the ledger"));
        }
        let problems = status.problems();
        for rule in &mut status.rules {
            match state.suspension(&rule.rule, at) {
                Some(order) => (rule.state, rule.reason) = (RuleState::Suspended, order.describe()),
                None if rule.state == RuleState::Suspended => {
                    (rule.state, rule.reason) = (
                        RuleState::Pending,
                        "resumed; the next cycle will reconcile it".to_owned(),
                    );
                }
                None => {}
            }
        }
        let usages = plan.into_iter().flat_map(|plan| &plan.rules).flat_map(|rule| rule.usages());
        let last_seen = usages.flat_map(|(_, usage)| usage.last_seen.clone()).collect();
        let suspensions =
            state.suspensions.into_iter().filter(|order| order.is_active(at)).collect();
        Self {
            at,
            daemon_running,
            problems,
            status,
            last_seen,
            suspensions,
            resumed: state.resumed,
            last_change: None,
            records: Records::default(),
            pools: Vec::new(),
        }
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        [&self.status.source.warnings[..], &self.status.warnings].concat()
    }

    /// What the daemon could not get out.
    pub(crate) fn undelivered(&self) -> impl Iterator<Item = String> {
        let Status { alert_error, publish_error, .. } = &self.status;
        let alert = alert_error.iter().map(|why| format!("an alert could not be sent {why}"));
        alert.chain(
            publish_error.iter().map(|why| format!("the published file is not renewed: {why}")),
        )
    }
}
