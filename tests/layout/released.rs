//! Every public path of a release. This file only has to compile, and lines are only ever added.
#![allow(unused_imports, deprecated, reason = "naming them is the test")]

// c9b7bb8
const _: () = {
    use fairsync_apel::{
        Common, Error, Job, Key, Layout, Mapper, Month, Months, Outcome, Publisher, Queue, Report,
        Result, Sent, SentSite, SiteTally, Tally, Totals, Unreported,
    };
};
const _: () = {
    use fairsync_apel::message::{job, summary, sync};
};
const _: () = {
    use fairsync_collectors::{DateOrder, Entry, Error, Format, Odd, Options, Result, Tz, read};
};
const _: () = {
    use fairsync_collectors::live::{Cursor, Host, Poll, Service, ended_job, poll};
};
const _: () = {
    use fairsync_daemon::{
        Error, check_webhook, conditional_json, examine, offered_token, parse_search, run,
        status_report,
    };
};
const _: () = {
    use fairsync_daemon::agent::{
        Agent, Attributes, Memory, Settings, attribute_name, startd_difference,
    };
};
const _: () = {
    use fairsync_daemon::collect::Running;
};
const _: () = {
    use fairsync_daemon::lock::try_lock;
};
const _: () = {
    use fairsync_daemon::signals::{Signal, Signals};
};
const _: () = {
    use fairsync_daemon::throttling::{Block, Outcome, keep_scaling, scale};
};
const _: () = {
    use fairsync_engine::{
        Backoff, Clusters, Cycle, Error, Intake, Policy, Reconciled, Reconciler, Result,
        SavedSnapshot, Standings, largest_records, ledger, process, without_names,
    };
};
const _: () = {
    use fairsync_engine::adopt::{Adopted, adopt, adoptable, scalar};
};
const _: () = {
    use fairsync_engine::backtest::History;
};
const _: () = {
    use fairsync_engine::backup::write;
};
const _: () = {
    use fairsync_engine::config::{
        Account, Alerts, Apel, Auth, Collector, HostConfig, Http, Mail, Proof, Publish, Retention,
        Secret, Throttle, Tls, WeeklyReport, schema,
    };
};
const _: () = {
    use fairsync_engine::convert::{Converted, plugin};
};
const _: () = {
    use fairsync_engine::doctor::{Finding, Findings, Verdict, examine};
};
const _: () = {
    use fairsync_engine::forge::{Kind, LARGEST_EVENT, MergeRequest, Posted, next_page};
};
const _: () = {
    use fairsync_engine::openstack::{CloudEntry, Login, Project, properties};
};
const _: () = {
    use fairsync_engine::openstack::checks::{logins, properties};
};
const _: () = {
    use fairsync_engine::operate::{Rollback, resume, suspend};
};
const _: () = {
    use fairsync_engine::remote::{
        Endpoint, Failure, NodeAssignment, NodePoller, Peers, RecordStream, SiteState, Tagged,
    };
};
const _: () = {
    use fairsync_engine::review::{Evidence, side};
};
const _: () = {
    use fairsync_engine::source::{
        Accepted, Fetched, Loaded, Source, Watch, is_policy_file, last_good, remember_good,
    };
};
const _: () = {
    use fairsync_engine::source::directory::read;
};
const _: () = {
    use fairsync_engine::source::git::{
        GitSource, HELPER_COMMAND, Reference, read_revision, serve, trusted_keys,
    };
};
const _: () = {
    use fairsync_engine::spool::{Destination, Spool};
};
const _: () = {
    use fairsync_engine::state_file::{read, write_durably};
};
const _: () = {
    use fairsync_engine::web::{
        body, check_values, client, cryptography, describe, describe_pem, is_protected, is_url,
        redacted, session_tickets, shown,
    };
};
const _: () = {
    use fairsync_ledger::{
        Access, Error, JournalFilter, Ledger, OnClash, Pending, Pin, RecordedPlan, Result,
        SiteLock, StateChange, Stored, UsageSeries, Writer,
    };
};
const _: () = {
    use fairsync_ledger::throttled::{Finished, SUFFIX};
};
const _: () = {
    use fairsync_model::{
        ACCEPT_SURPLUS, Accounted, AccountingMove, AccountingReview, Action, Allotment, Assignment,
        Backtest, CORES, Cause, Change, Class, ClassUsage, ClusterKind, ClusterSnapshot,
        CollectorSetup, Comparison, Component, Decimal, Delivery, Demand, Effect, Enforcement,
        Factor, Field, Figure, Figures, Flow, Forecast, GROUP_ID, Grant, Heartbeat, InvalidRecord,
        JobSource, JournalEntry, Lack, Limit, MILLION, Measure, Memory, Meta, Mode, Node, OnClash,
        OnRemove, OpenRecord, Operator, Outcome, Owned, POOL_MAX_CORES, Permit, Plan, PlannedRule,
        PlannedSetting, PoolReport, PoolStatus, Problem, Prospect, Reading, Receipt, Record,
        RecordShare, Refused, Replay, ReplayedGroup, ReplayedRule, Resumed, Review, Revision,
        RevisionInfo, RuleState, RuleStatus, RuleUsage, SHARED_GROUPS, SITE_ID, Score, ScoreRule,
        Search, SettingKey, SettingSpec, Side, Since, Snapshot, SourceStatus, Span, Standing,
        State, Status, Submission, Summary, Suspension, Time, UNLIMITED, Unreplayed, Usage,
        UsageQuery, UsageTable, Value, glob_matches, is_published, now, parse_time, stamp,
    };
};
const _: () = {
    use fairsync_model::bytes::append;
};
const _: () = {
    use fairsync_model::hostlist::{
        MOST_NODES, check_name, compress, count, expand, expand_as_written, items, short_name,
    };
};
const _: () = {
    use fairsync_model::text::{count, excerpt, grouped, hours, printable, short, some_of};
};
const _: () = {
    use fairsync_planner::{
        Attribution, Inputs, forecast, plan, queries, queries_of, query, standing_queries,
        standings,
    };
};
const _: () = {
    use fairsync_policy::{
        Basis, Bounds, Budget, Capacity, Claim, Condition, Diagnostic, Energy, Form, Group,
        GroupIndex, Guards, Headroom, MOST_FILES, Matcher, Member, Metering, Nodes, OnRemoveSchema,
        Order, Override, OwnCluster, Owner, Period, Place, Policy, PolicySet, RELEASE_ON_PURPOSE,
        Rate, Rule, RuleKind, Schedule, Severity, Shares, SiteError, Softmax, Source, Total,
        Window, changes, did_you_mean, digest, hybrid_schema, is_policy_file, schema, with_schema,
    };
};
const _: () = {
    use fairsync_policy::apel::{
        Apel, Benchmark, Count, CpuTime, Field, Infrastructure, Messages, Origin, Pattern, Pick,
        ScoreSource, check_text,
    };
};
const _: () = {
    use fairsync_policy::document::{
        Document, Duration, LARGEST_FILE, Name, Named, Number, NumberOr, OneOrMany, Path, Schema,
        Text, Timestamp, read_plain, schema_for,
    };
};
const _: () = {
    use fairsync_reports::{BAD, BOLD, GOOD, NOTICE, paint};
};
const _: () = {
    use fairsync_reports::annotations::{github, gitlab};
};
const _: () = {
    use fairsync_reports::apel::text;
};
const _: () = {
    use fairsync_reports::backtest::{caveats, csv, html};
};
const _: () = {
    use fairsync_reports::explain::Explanation;
};
const _: () = {
    use fairsync_reports::history::text;
};
const _: () = {
    use fairsync_reports::html::{
        Bar, BarChart, CONTENT_SECURITY_POLICY, LineChart, MOST_LINES, Markup, Series, list, page,
        prose, table, text, tiles,
    };
};
const _: () = {
    use fairsync_reports::plan::{Json, applied, json, planned};
};
const _: () = {
    use fairsync_reports::review::{json, markdown, terminal};
};
const _: () = {
    use fairsync_reports::site::{
        Duty, Moment, Past, Range, Share, explanation, front, group, notice, plotted_groups, public,
    };
};
const _: () = {
    use fairsync_reports::status::{Records, Report};
};
const _: () = {
    use fairsync_reports::table::Table;
};
const _: () = {
    use fairsync_reports::usage::{Json, json, text};
};
const _: () = {
    use fairsync_reports::utilization::{By, Period, Report};
};
const _: () = {
    use fairsync_targets::{Scope, Target, Write};
};
const _: () = {
    use fairsync_targets::cobald::Cobald;
};
const _: () = {
    use fairsync_targets::command::{Command, Programs, parse};
};
const _: () = {
    use fairsync_targets::csv2::{Answer, Csv2, Request, Server};
};
const _: () = {
    use fairsync_targets::htcondor::{
        Config, DropIn, Htcondor, Knob, NodeAttributes, Setup, Slots, add_jobs, busy_groups,
    };
};
const _: () = {
    use fairsync_targets::process::{Failure, Runner, find_program};
};
const _: () = {
    use fairsync_targets::slurm::{Config, Slurm};
};
const _: () = {
    use fairsync_targets::slurm::parse::{
        core_limits, fairshares, partitions, qos_priorities, usable_cores,
    };
};
