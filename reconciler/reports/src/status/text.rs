//! The status on a terminal.

use anstyle::Style;
use fairsync_model::text::short;
use fairsync_model::{
    Enforcement, Mode, PoolStatus, Resumed, RevisionInfo, RuleState, Span, Time, stamp,
};

use super::{Records, Report};
use crate::plan::shown;
use crate::table::Table;
use crate::{BAD, BOLD, DIM, GOOD, NOTICE, WAITING, paint, warnings};

/// Lines of a name and a text.
struct Facts(Table);

impl Facts {
    fn add(&mut self, name: &str, text: String) {
        self.0.styled_row([(DIM, name), (Style::new(), &text)]);
    }

    /// A further line under the last name.
    fn more(&mut self, text: String) {
        self.add("", text);
    }
}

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
        let mut notes = self.warnings();
        notes.extend(self.undelivered());
        out += &[self.facts(), self.rules(), warnings(&notes)].join("\n");
        out.trim_end().to_owned() + "\n"
    }

    fn ago(&self, time: Option<Time>) -> String {
        time.map_or("never".to_owned(), |time| {
            format!("{} ago ({})", Span::roughly(time, self.at), stamp(time))
        })
    }

    fn facts(&self) -> String {
        let mut facts = Facts(Table::new("ll"));
        self.add_revisions(&mut facts);
        self.add_cycles(&mut facts);
        self.add_records(&mut facts);
        self.pools.iter().for_each(|pool| facts.add("Pool", self.pool(pool)));
        self.add_events(&mut facts);
        facts.0.render("")
    }

    fn add_revisions(&self, facts: &mut Facts) {
        let (status, source) = (&self.status, &self.status.source);
        if !source.location.is_empty() {
            let mut read = format!("{}, read {}", source.location, self.ago(source.last_read));
            if let Some(time) = source.next_try.filter(|_| self.daemon_running) {
                read += &format!("; next try in {}", Span::roughly(self.at, time));
            }
            facts.add("Source", read);
            facts.add("Wanted", revision(&source.wanted));
        }
        if let Some(lost) = source.rewritten.as_deref().map(short) {
            facts.more(format!("history was rewritten by a force-push: {lost} is no longer in it"));
        }
        if status.in_force != source.wanted {
            facts.add("In force", revision(&status.in_force));
        }
        facts.add("Applied", revision(&status.applied));
    }

    fn add_cycles(&self, facts: &mut Facts) {
        let status = &self.status;
        facts.add("Last cycle", self.ago(status.last_cycle));
        if status.last_success != status.last_cycle {
            facts.add("Last success", self.ago(status.last_success));
        }
        if !self.last_seen.is_empty() {
            facts.add("Usage", format!("taken in {}", self.ago(status.usage_at)));
        }
        for (cluster, &seen) in &self.last_seen {
            facts.more(format!("{cluster} last showed life {}", self.ago(seen)));
        }
    }

    fn add_records(&self, facts: &mut Facts) {
        let Records { collectors, refused_count, refused, .. } = &self.records;
        for beat in collectors {
            let reached = self.ago(Some(beat.time));
            facts.add("Collector", format!("{}, read up to {reached}", beat.collector));
        }
        let (waiting, aside) = (self.records.spooled_files, self.records.spool_files_set_aside);
        if waiting + aside > 0 {
            let text = format!("{waiting} files wait for the ledger, and {aside} are set aside");
            facts.add("Spool", text);
        }
        if *refused_count > 0 {
            let hint = "`fairsync export --refused` has them whole";
            facts.add("Refused", format!("{refused_count} kept; {hint}. The newest:"));
        }
        for one in refused {
            let (when, what) = (self.ago(Some(one.time)), one.record_id.as_deref());
            let what = what.unwrap_or("a request");
            facts.more(format!("{when}: {what} from {}: {}", one.from, one.reason));
        }
    }

    fn add_events(&self, facts: &mut Facts) {
        if let Some(entry) = &self.last_change {
            let (old, new) = (shown(entry.old.as_ref()), shown(entry.new.as_ref()));
            let (when, key, cause) = (self.ago(Some(entry.time)), entry.key(), entry.cause.name());
            facts.add("Last change", format!("{when}: {key} {old} → {new} ({cause})"));
        }
        for order in &self.suspensions {
            facts.add("Suspended", format!("{}: {}", order.scope(), order.describe()));
        }
        if let Some(Resumed { suspension, by, at }) = self.resumed.last() {
            let when = self.ago(Some(*at));
            facts.add("Last resume", format!("{}, by {by}, {when}", suspension.scope()));
        }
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
