//! Deciding which months to send, and sending them so that a crash neither loses nor doubles one.

mod publisher;
mod report;
mod send;
mod update;

use std::collections::BTreeMap;
use std::time::Duration;

use fairsync_ledger::Error as LedgerError;
use fairsync_model::stamp;
use fairsync_model::text::short;
use fairsync_policy::PolicySet;
use fairsync_policy::apel::{Apel, Messages};

pub use publisher::Publisher;
pub use report::{Outcome, Report};

use crate::outlet::Memory;
use crate::sent::marks;
use crate::{Error, Month, Outlet, Result, Sent, SentSite, Tally};
use update::Update;

const LOCK_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Months {
    /// For the daemon: the open month, and closed ones from the first that fairsync has sent.
    Scheduled,
    /// For a person: all since `publish_since`.
    All,
    /// This one, whether or not it has changed. Only so does a new mapping reach a closed month.
    One(Month),
}

impl Publisher<'_> {
    /// Takes the queue for the one that this host delivers.
    pub async fn publish(&self, months: Months) -> Result<Vec<Report>> {
        let outlet = self.queue.map(|queue| Outlet::own(&queue.path));
        self.publish_to(&outlet.unwrap_or_default(), months).await
    }

    /// Sends what `outlet` has not got.
    pub async fn publish_to(&self, outlet: &Outlet, months: Months) -> Result<Vec<Report>> {
        let (ledger, site) = (self.ledger, &self.policy.site);
        let no_mapping = || Error::Other(format!("the policy of {site} has no `apel` section"));
        let apel = self.policy.apel.as_ref().ok_or_else(no_mapping)?;
        let _lock = match self.queue {
            Some(_) => Some(ledger.lock_site(&format!("{site}/apel"), LOCK_PATIENCE).await?),
            None => None,
        };
        self.queue.inspect(|queue| queue.hand_over_waiting());
        let (first, open) = (Month::of(apel.publish_since), Month::of(self.now));
        let range = match months {
            Months::One(month) if month < first && month <= open && self.queue.is_none() => {
                return Ok(vec![self.preview(apel, month).await?]);
            }
            Months::One(month) if !(first..=open).contains(&month) => {
                let why = match month < first {
                    true => format!("it is before `publish_since`, {}", stamp(apel.publish_since)),
                    false => "it has not begun".to_owned(),
                };
                return Ok(vec![Report::new(month, Outcome::Refused(why))]);
            }
            Months::One(month) => month.through(month),
            _ => first.through(open),
        };
        let (mut reports, mut has_begun) = (Vec::new(), months != Months::Scheduled);
        for month in range {
            let memory = outlet.recall(ledger, site, month).await?;
            has_begun |= memory.sent.is_some() || month == open;
            let again = months == Months::One(month);
            // Moving `publish_since` back must not replace what another program reported.
            let outcome = if has_begun {
                self.month(apel, month, Some((outlet, &memory)), again).await
            } else {
                let why = "fairsync has never sent it; to do so, run `fairsync apel`".to_owned();
                Ok(Report::new(month, Outcome::Skipped(why)))
            };
            reports.push(match outcome {
                Err(Error::Ledger(pruned @ LedgerError::Pruned(_))) => {
                    let is_whole =
                        |sent: Sent| sent.sites.values().all(|site| site.digest.is_some());
                    let settled = !again && month < open && memory.sent.is_some_and(is_whole);
                    let outcome = if settled { Outcome::Skipped } else { Outcome::Refused };
                    Report::new(month, outcome(pruned.to_string()))
                }
                Err(Error::Other(why)) => Report::new(month, Outcome::Refused(why)),
                outcome => outcome?,
            });
        }
        Ok(reports)
    }

    /// The totals of a month before `publish_since`, to compare with another program's.
    async fn preview(&self, apel: &Apel, month: Month) -> Result<Report> {
        let apel = Apel { publish_since: month.start(), ..apel.clone() };
        let why = "it is before `publish_since`, so it is only shown".to_owned();
        Ok(Report { outcome: Outcome::Skipped(why), ..self.month(&apel, month, None, true).await? })
    }

    /// The mapping that a month was sent under.
    async fn mapping_of(&self, month: Month, sent: &Sent) -> Result<Apel> {
        let site = &self.policy.site;
        let revision = self.ledger.revision(site, &sent.revision).await?;
        let set = revision.map(|revision| PolicySet::new(&revision, Vec::new()));
        set.and_then(|set| set.site(Some(site)).ok()?.apel.clone()).ok_or_else(|| {
            Error::Other(format!(
                "the policy that it was sent under cannot be read; to send it under today's, give `--month {month}`"
            ))
        })
    }

    async fn month(
        &self,
        today: &Apel,
        month: Month,
        recalled: Option<(&Outlet, &Memory)>,
        again: bool,
    ) -> Result<Report> {
        let (ledger, site, now) = (self.ledger, &self.policy.site, self.now);
        let before = recalled.and_then(|(_, memory)| memory.sent.as_ref());
        let mut report = Report::new(month, Outcome::Unchanged);
        let mut sent = before.cloned().unwrap_or_default();
        let mut apel = today.clone();
        if before.is_some() && month < Month::of(now) && !again {
            apel = self.mapping_of(month, &sent).await?;
            if apel.facts() != today.facts() {
                report.notes.push(format!(
                    "it stays under the mapping of revision {}; for today's, give `--month {month}`",
                    short(&sent.revision)
                ));
            }
        } else {
            sent.revision.clone_from(&self.revision.id);
        }
        let in_full = again || recalled.is_some_and(|(_, memory)| memory.went_elsewhere);
        let mut updates = self.updates(&apel, &sent, [again, in_full], &mut report).await?;
        for (name, update) in updates.extract_if(.., |_, update| !update.is_needed) {
            // What is at APEL is unchanged, but its rows may not have been noted.
            sent.sites.entry(name).and_modify(|sent| sent.rows = update.after.rows);
        }
        report.outcome = match self.queue {
            _ if updates.is_empty() => Outcome::Unchanged,
            None => Outcome::Pending,
            Some(_) => Outcome::Published,
        };
        let Some((queue, (outlet, memory))) = self.queue.zip(recalled) else { return Ok(report) };
        sent.sites
            .extend(updates.iter().map(|(site, update)| (site.clone(), update.during.clone())));
        // An empty closed month stays unsent, or the daemon would take later ones for its own.
        let is_worth_noting = before.is_some() || !updates.is_empty() || month == Month::of(now);
        if is_worth_noting && (before != Some(&sent) || sent.queue.is_none()) {
            ledger.keep_revision(site, self.revision).await?;
            outlet.remember(ledger, site, memory, &sent).await?;
        }
        if !updates.is_empty() {
            report.messages = self.send(queue, &apel, month, &updates).await?;
            sent.sites.extend(updates.into_iter().map(|(site, update)| (site, update.after)));
            outlet.remember(ledger, site, memory, &sent).await?;
        }
        Ok(report)
    }

    /// By GOCDB site, what the report's month needs. It refuses what could count a job twice, or
    /// empty a month by a slip. `again` is a person's order; `in_full` sends unchanged rows too.
    async fn updates(
        &self,
        apel: &Apel,
        sent: &Sent,
        [again, in_full]: [bool; 2],
        report: &mut Report,
    ) -> Result<BTreeMap<String, Update>> {
        let (month, now) = (report.month, self.now);
        let Tally(mut tallies) = Tally::take(self.ledger, apel, month, now, self.listed).await?;
        let former_sites = self.former_sites(apel, sent)?;
        for site in &former_sites {
            tallies.entry(site.clone()).or_default();
        }
        let has_left = |(site, earlier): &(&String, &SentSite)| {
            !earlier.is_blank() && !tallies.contains_key(*site)
        };
        let left = sent.sites.iter().find(has_left).map(|(site, _)| site.clone());
        let mut updates = BTreeMap::new();
        for (site, tally) in tallies {
            if !self.may_report(&site) {
                report
                    .notes
                    .push(format!("{site} is left out, since the host config does not list it"));
                continue;
            }
            let earlier = sent.sites.get(&site).cloned().unwrap_or_default();
            let update = Update::new(apel, &site, month, &earlier, &tally, now, in_full)?;
            if apel.messages == Messages::Summaries && !earlier.days.is_empty() && !self.force {
                return Err(stranded_jobs(&site));
            }
            if let Some(left) =
                left.as_ref().filter(|_| earlier.is_blank() && update.is_needed && !self.force)
            {
                return Err(Error::Other(format!(
                    "{left} has left the mapping and {site} is new, so the same jobs may count twice. If it was renamed, keep its clusters' names for one run; if not, give `--month {month} --force`"
                )));
            }
            if update.after.is_blank()
                && !earlier.is_blank()
                && !again
                && !former_sites.contains(&site)
            {
                return Err(Error::Other(format!(
                    "no job of {site} can be reported any more; mend the mapping, or give `--month {month}` to set all of it to 0"
                )));
            }
            report.note(&site, tally, &update);
            if !update.doubled.is_empty() {
                report.note_doubled(&site, &self.ids(apel, month, &site, &update.doubled).await?);
            }
            updates.insert(site, update);
        }
        Ok(updates)
    }

    fn may_report(&self, site: &str) -> bool {
        self.sites.is_none_or(|sites| sites.iter().any(|listed| listed == site))
    }

    /// The sites that reported a cluster which another now does. They must give it up in the same
    /// run, even if they have left the mapping. One that has only left keeps what it reported.
    fn former_sites(&self, apel: &Apel, sent: &Sent) -> Result<Vec<String>> {
        let mut former_sites = Vec::new();
        for (site, earlier) in sent.sites.iter().filter(|(_, earlier)| !earlier.is_blank()) {
            let mut takers = apel.sites.iter().filter(|(other, clusters)| {
                *other != site
                    && clusters.iter().flat_map(marks).any(|mark| earlier.clusters.contains(&mark))
            });
            let Some((taker, _)) = takers.next() else { continue };
            if !self.may_report(site) || !self.may_report(taker) {
                return Err(Error::Other(format!(
                    "a cluster has moved from {site} to {taker}, and would count twice or not at all unless the host config lists both"
                )));
            }
            if !earlier.days.is_empty() && !self.force {
                return Err(stranded_jobs(site));
            }
            former_sites.push(site.clone());
        }
        Ok(former_sites)
    }
}

fn stranded_jobs(site: &str) -> Error {
    Error::Other(format!(
        "APEL holds individual jobs of {site}, which cannot be taken back and would count twice; have APEL's operators remove them, then give `--force`"
    ))
}
