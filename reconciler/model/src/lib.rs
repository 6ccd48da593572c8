//! The words that every part of fairsync shares, as plain types.

mod accounting;
pub mod accounts;
mod backtest;
mod balance;
pub mod bytes;
mod cluster_kind;
mod collector;
mod decimal;
mod fault;
mod figure;
pub mod hostlist;
mod journal;
mod lacking;
mod limit;
mod multifactor;
mod permit;
mod plan;
mod pool;
mod price;
mod record;
mod review;
mod rule_status;
mod search;
mod setting;
mod sharing;
mod snapshot;
mod state;
mod status;
mod submission;
pub mod text;
mod time;
mod usage;
mod value;

pub use accounting::{Accounted, AccountingMove, AccountingReview};
pub use backtest::{Backtest, Replay, ReplayedGroup, ReplayedRule, Standing, Unreplayed};
pub use balance::{Amounts, Balance, GrantInForce, Notice};
pub use cluster_kind::ClusterKind;
pub use collector::{CollectorSetup, FieldMatch, JobSource, MetaRule, ScoreRule};
pub use decimal::{Decimal, MILLION};
pub use fault::{Fault, FaultKind};
pub use figure::{Figure, Figures};
pub use journal::{Cause, JournalEntry, Outcome, Revision};
pub use limit::Limit;
pub use multifactor::Multifactor;
pub use permit::{Grant, OnRemove, Permission, Permit, glob_matches};
pub use plan::{
    Action, Heading, Plan, PlannedRule, PlannedSetting, RecordShare, RuleUsage, Scheduled, Summary,
};
pub use pool::{Enforcement, PoolReport, PoolStatus};
pub use price::{GPUS, MEMORY, Price};
pub use record::{
    COLLECTOR_TYPE, CORES, Component, ENDED_AT, GROUP_ID, HTCONDOR, InvalidRecord, Meta, PARTITION,
    QOS, Record, SITE_ID, SUBMIT_TIME, Score, TASK_ID, TIME_LIMIT, fit_name,
};
pub use review::{Comparison, Effect, Entitlement, Forecast, Prospect, Review, Shift, Side};
pub use rule_status::{RuleState, RuleStatus};
pub use search::{Field, Operator, Search};
pub use setting::{
    ACCEPT_SURPLUS, COHORT, CobaldSetting, Csv2Setting, HtcondorSetting, KubernetesSetting,
    OpenstackSetting, POOL_MAX_CORES, Resource, SHARED_GROUPS, Setting, SettingKey, SettingSpec,
    SlurmSetting,
};
pub use sharing::{Allotment, Assignment};
pub use snapshot::{ClusterSnapshot, Demand, Node, Reading, Snapshot, is_published};
pub use state::{Memory, Owned, Resumed, Since, State, Suspension};
pub use status::{Mode, Problem, RevisionInfo, SourceStatus, Status};
pub use submission::{Change, Delivery, Heartbeat, OnClash, Receipt, Refused, Submission};
pub use time::{Span, Time, day_or_stamp, now, parse_time, stamp};
pub use usage::{
    Class, ClassUsage, Factor, Flow, Lack, Measure, OpenRecord, Usage, UsageQuery, UsageTable,
};
pub use value::{INHERITED, NEW, PARENT, UNLIMITED, Value};
