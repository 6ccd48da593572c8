//! The status on a terminal.

use anstyle::Style;
use fairsync_model::text::short;
use fairsync_model::{
    Enforcement, Mode, PoolStatus, Resumed, RevisionInfo, RuleState, Span, Time, stamp,
};

use super::Report;
use crate::table::Table;
use crate::{BAD, BOLD, DIM, GOOD, NOTICE, WAITING, paint, warnings};

impl Report {
    pub fn text(&self) -> String {
        let mode =
            if self.status.mode == Mode::DryRun { ", dry run: nothing is written" } else { "" };
        let daemon = if self.daemon_running {
            paint(GOOD, "daemon running")
        } else {
            paint(BAD.bold(), "no daemon is running")
        };
        let mut out =
            format!("{}: {daemon}{mode}\n\n", paint(BOLD, &format!("Site {}", self.status.site)));
        for problem in &self.problems {
            out += &format!(
                "{} {}\n",
                paint(BAD.bold(), "Problem:"),
                paint(Style::new(), &problem.text)
            );
        }
        if !self.problems.is_empty() {
            out.push('\n');
        }
        let status = &self.status;
        let undelivered =
            status.alert_error.iter().map(|error| format!("an alert could not be sent {error}"));
        let undelivered = undelivered.chain(
            status
                .publish_error
                .iter()
                .map(|error| format!("the published file is not renewed: {error}")),
        );
        let notes: Vec<String> = status
            .source
            .warnings
            .iter()
            .chain(&status.warnings)
            .cloned()
            .chain(undelivered)
            .collect();
        out += &[self.facts(), self.rules(), warnings(&notes)].join("\n");
        out.trim_end().to_owned() + "\n"
    }

    fn ago(&self, time: Option<Time>) -> String {
        time.map_or("never".to_owned(), |time| {
            format!("{} ago ({})", Span::roughly(time, self.at), stamp(time))
        })
    }

    fn facts(&self) -> String {
        let (status, source) = (&self.status, &self.status.source);
        let mut table = Table::new("ll");
        let mut fact =
            |name: &str, text: String| table.styled_row([(DIM, name), (Style::new(), &text)]);
        if !source.location.is_empty() {
            let retry = source
                .next_try
                .filter(|_| self.daemon_running)
                .map(|time| format!("; next try in {}", Span::roughly(self.at, time)));
            fact(
                "Source",
                format!(
                    "{}, read {}{}",
                    source.location,
                    self.ago(source.last_read),
                    retry.unwrap_or_default()
                ),
            );
            fact("Wanted", revision(&source.wanted));
        }
        if let Some(lost) = &source.rewritten {
            fact(
                "",
                format!(
                    "history was rewritten by a force-push: {} is no longer in it",
                    short(lost)
                ),
            );
        }
        if status.in_force != source.wanted {
            fact("In force", revision(&status.in_force));
        }
        fact("Applied", revision(&status.applied));
        fact("Last cycle", self.ago(status.last_cycle));
        if status.last_success != status.last_cycle {
            fact("Last success", self.ago(status.last_success));
        }
        if !self.last_seen.is_empty() {
            fact("Usage", format!("taken in {}", self.ago(status.usage_at)));
            self.last_seen.iter().for_each(|(cluster, seen)| {
                fact("", format!("{cluster} last showed life {}", self.ago(*seen)))
            });
        }
        let records = &self.records;
        records.collectors.iter().for_each(|beat| {
            fact(
                "Collector",
                format!("{}, read up to {}", beat.collector, self.ago(Some(beat.time))),
            )
        });
        if records.spooled_files + records.spool_files_set_aside > 0 {
            fact(
                "Spool",
                format!(
                    "{} files wait for the ledger, and {} are set aside",
                    records.spooled_files, records.spool_files_set_aside
                ),
            );
        }
        if records.refused_count > 0 {
            fact(
                "Refused",
                format!(
                    "{} kept; `fairsync export --refused` has them whole. The newest:",
                    records.refused_count
                ),
            );
        }
        for one in &records.refused {
            fact(
                "",
                format!(
                    "{}: {} from {}: {}",
                    self.ago(Some(one.time)),
                    one.record_id.as_deref().unwrap_or("a request"),
                    one.from,
                    one.reason
                ),
            );
        }
        self.pools.iter().for_each(|pool| fact("Pool", self.pool(pool)));
        if let Some(entry) = &self.last_change {
            let (old, new) =
                (crate::plan::shown(entry.old.as_ref()), crate::plan::shown(entry.new.as_ref()));
            fact(
                "Last change",
                format!(
                    "{}: {} {old} → {new} ({})",
                    self.ago(Some(entry.time)),
                    entry.key(),
                    entry.cause.name()
                ),
            );
        }
        self.suspensions.iter().for_each(|order| {
            fact("Suspended", format!("{}: {}", order.scope(), order.describe()))
        });
        if let Some(Resumed { suspension, by, at }) = self.resumed.last() {
            fact(
                "Last resume",
                format!("{}, by {by}, {}", suspension.scope(), self.ago(Some(*at))),
            );
        }
        table.render("")
    }

    fn pool(&self, PoolStatus { cluster, pool, limit, report }: &PoolStatus) -> String {
        let said = report.map_or("it has never reported".to_owned(), |report| {
            let Enforcement { max_cores, demand, .. } = report.enforcement;
            let verb = if report.is_stale(self.at) {
                "it has stopped reporting, and last enforced"
            } else {
                "enforces"
            };
            format!("{verb} {max_cores} on a demand of {demand}, {}", self.ago(Some(report.at)))
        });
        format!("{pool} on {cluster}: limit {limit}; {said}")
    }

    fn rules(&self) -> String {
        let mut table = Table::new("lll");
        for rule in &self.status.rules {
            let style = match rule.state {
                RuleState::InSync => GOOD,
                RuleState::Converging | RuleState::Pending => NOTICE,
                RuleState::Held | RuleState::Suspended => WAITING,
                RuleState::Failing => BAD,
            };
            let (name, state) =
                (format!("Rule {}", rule.rule), rule.state.name().replace('_', " "));
            table.styled_row([(BOLD, &name), (style, &state), (Style::new(), &rule.reason)]);
        }
        table.render("")
    }
}

pub(crate) fn revision(info: &Option<RevisionInfo>) -> String {
    let Some(RevisionInfo { id, author, subject }) = info else { return "none".to_owned() };
    match author {
        Some(author) => {
            format!("{} {} ({author})", short(id), subject.as_deref().unwrap_or_default())
        }
        None => short(id).to_owned(),
    }
}
