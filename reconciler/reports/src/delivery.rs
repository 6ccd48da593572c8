//! Pledge against delivery, by group, site and month, for a funder.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fairsync_apel::Month;
use fairsync_model::text::some_of;
use fairsync_model::{Decimal, MILLION, Span, Time, Usage, UsageQuery, day_or_stamp, stamp};
use fairsync_planner::{by_cluster, queries_of, unit};
use fairsync_policy::{Group, Metering, Policy, Source, Window};
use serde::Serialize;

use crate::csv::{self, Cell};
use crate::document::{self, Block, name, own, text};
use crate::numbers::rounded;
use crate::{document_html, html};

/// What is asked for, before any usage is read.
pub struct Request<'a> {
    policy: &'a Policy,
    metering: Metering,
    span: Range<Time>,
    group: Option<usize>,
}

#[derive(Serialize)]
pub struct Delivery {
    from: Time,
    to: Time,
    /// Of pledges and mean rates. Hours are of this too.
    unit: String,
    /// Those whose records it covers.
    sites: BTreeSet<String>,
    rows: Vec<Row>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    group: String,
    /// Absent for all sites together, which is what a pledge is for.
    site: Option<String>,
    /// Absent for the whole span.
    month: Option<String>,
    hours: Decimal,
    /// The mean rate.
    delivered: Decimal,
    /// The mean pledge.
    pledged: Option<Decimal>,
    percent_of_pledge: Option<Decimal>,
}

impl<'a> Request<'a> {
    /// It counts as the first rule that follows the tree's pledges does, on the clusters of `others` too.
    pub fn new(
        policy: &'a Policy,
        others: &[&Policy],
        span: Range<Time>,
        group: Option<usize>,
    ) -> Self {
        let rules = policy.rules.iter().filter(|rule| rule.takes_tree_shares);
        let counted = rules.filter_map(|rule| rule.kind.consumed()).next().cloned();
        let mut metering = counted.unwrap_or_else(|| policy.own_usage(Window::Last(Span::HOUR)));
        for site in [policy].iter().chain(others) {
            for own in site.clusters.iter().map(|cluster| &cluster.source) {
                let name = if site.site == policy.site {
                    own.name.clone()
                } else {
                    format!("{}/{}", site.site, own.name)
                };
                let tariff = own.tariff.clone().filter(|_| metering.currency.is_some());
                if metering.sources.iter().all(|known| known.name != name) {
                    metering.sources.push(Source { name, tariff, ..own.clone() });
                }
            }
        }
        Self { policy, metering, span, group }
    }

    /// The start of the span, and of each month within it.
    fn starts(&self) -> Vec<Time> {
        let months = Month::of(self.span.start).through(Month::of(self.span.end));
        months
            .map(|month| month.start().max(self.span.start))
            .filter(|&start| start < self.span.end)
            .collect()
    }

    /// They end with the span.
    pub fn queries(&self) -> Vec<(String, UsageQuery)> {
        let since = |start| {
            Vec::from_iter(queries_of(self.policy, &self.metering.since(start), self.span.end))
        };
        self.starts().into_iter().flat_map(since).collect()
    }

    /// Fails if any cluster could not be read, since a part would pass for the whole.
    pub fn answer(&self, usage: &Usage) -> Result<Delivery, String> {
        let (groups, starts) = (&self.policy.groups, self.starts());
        let since =
            starts.iter().map(|&start| by_cluster(self.policy, &self.metering.since(start), usage));
        let since = since.collect::<Result<Vec<_>, _>>()?;
        let site_of = |cluster: &str| {
            cluster.split_once('/').map_or(&*self.policy.site, |(site, _)| site).to_owned()
        };
        let whole = since.first().map_or(&[][..], Vec::as_slice);
        let (heard, silent): (Vec<_>, Vec<_>) =
            whole.iter().partition(|one| one.last_seen.is_some() && !one.is_unmeasurable);
        let sites: BTreeSet<_> = heard.iter().map(|one| site_of(&one.cluster)).collect();
        let mut notes = vec![format!(
            "It covers {}.",
            if sites.is_empty() {
                "no site".to_owned()
            } else {
                Vec::from_iter(sites.iter().cloned()).join(", ")
            }
        )];
        if !silent.is_empty() {
            let names = some_of(&Vec::from_iter(silent.iter().map(|one| &one.cluster)));
            notes.push(format!("It leaves out {names}, of which no record can be counted; for another site, give its cluster a `ledger` in the host config."));
        }
        let mut rows = Vec::new();
        for (position, group) in groups.iter().enumerate() {
            let is_asked = self.group.is_none_or(|asked| {
                asked == position || Group::ancestors(groups, position).any(|above| above == asked)
            });
            let from = |nth: usize, site: &String| -> i128 {
                let clusters = since
                    .get(nth)
                    .into_iter()
                    .flatten()
                    .filter(|one| site_of(&one.cluster) == *site);
                clusters.map(|one| one.groups[position].millionths()).sum()
            };
            if !is_asked
                || (group.due.pledge.is_none() && sites.iter().all(|site| from(0, site) == 0))
            {
                continue;
            }
            let months = (0..starts.len())
                .map(|nth| (nth, nth + 1, Some(Month::of(starts[nth]).to_string())));
            for (first, next, month) in
                months.chain((starts.len() > 1).then_some((0, starts.len(), None)))
            {
                let span = starts[first]..starts.get(next).copied().unwrap_or(self.span.end);
                let used: BTreeMap<_, _> =
                    sites.iter().map(|site| (site, from(first, site) - from(next, site))).collect();
                let row =
                    |site: Option<&String>, used| Row::new(group, site, month.clone(), &span, used);
                rows.push(row(None, used.values().sum()));
                rows.extend(used.iter().map(|(site, &used)| row(Some(site), used)));
            }
        }
        Ok(Delivery {
            from: self.span.start,
            to: self.span.end,
            unit: unit(&self.metering),
            sites,
            rows,
            notes,
        })
    }
}

impl Row {
    /// `used` is in millionths of amount-seconds.
    fn new(
        group: &Group,
        site: Option<&String>,
        month: Option<String>,
        span: &Range<Time>,
        used: i128,
    ) -> Self {
        let seconds = |from: Time, to: Time| i128::from((to - from).num_seconds());
        let dates: BTreeSet<_> = group
            .dates()
            .filter(|date| span.contains(date))
            .chain([span.start, span.end])
            .collect();
        let steps = dates.iter().zip(dates.iter().skip(1));
        let pledged: i128 =
            steps.map(|(&from, &to)| group.pledge(from).millionths() * seconds(from, to)).sum();
        let pledged = Some(pledged).filter(|_| site.is_none() && group.due.pledge.is_some());
        let mean =
            |amount: i128| Decimal::from_millionths(amount / seconds(span.start, span.end).max(1));
        Self {
            group: group.name.clone(),
            site: site.cloned(),
            month,
            hours: Decimal::from_millionths(used / 3_600),
            delivered: mean(used),
            pledged: pledged.map(mean),
            percent_of_pledge: pledged
                .and_then(|all| used.checked_mul(100 * MILLION)?.checked_div(all))
                .map(Decimal::from_millionths),
        }
    }
}

impl Delivery {
    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    pub fn text(&self) -> String {
        document::terminal(&self.blocks(self.title()))
    }

    pub fn html(&self) -> String {
        html::page(
            &self.title(),
            document_html::blocks(&self.blocks("By group, month and site".to_owned())),
        )
    }

    pub fn csv(&self) -> String {
        let line = |row: &Row| {
            let (site, month) =
                (row.site.as_deref().unwrap_or("all"), row.month.as_deref().unwrap_or("all"));
            let numbers =
                [Some(row.hours), Some(row.delivered), row.pledged, row.percent_of_pledge];
            let numbers = numbers.map(|number| number.map_or(Cell::text(""), Cell::Number));
            [&*row.group, site, month, &self.unit]
                .map(Cell::text)
                .into_iter()
                .chain(numbers)
                .collect()
        };
        let span = format!("From {} to {}.", stamp(self.from), stamp(self.to));
        let notes = [&span]
            .into_iter()
            .chain(&self.notes)
            .map(|note| vec![Cell::text("(note)"), Cell::text(note)]);
        let header = [
            "group",
            "site",
            "month",
            "unit",
            "hours",
            "delivered",
            "pledged",
            "percent_of_pledge",
        ];
        csv::write(&header, self.rows.iter().map(line).chain(notes))
    }

    fn title(&self) -> String {
        format!(
            "Pledged and delivered from {} to {}",
            day_or_stamp(self.from),
            day_or_stamp(self.to)
        )
    }

    fn blocks(&self, title: String) -> Vec<Block> {
        let line = |row: &Row| {
            let number = |number: Option<Decimal>| own(number.map(rounded).unwrap_or_default());
            let percent = row.percent_of_pledge.map(|part| format!("{:.1}%", part.to_f64()));
            let (month, site) =
                (row.month.as_deref().unwrap_or("all"), row.site.as_deref().unwrap_or("all"));
            vec![
                name(&row.group),
                own(month),
                name(site),
                number(row.pledged),
                number(Some(row.delivered)),
                own(percent.unwrap_or_default()),
                number(Some(row.hours)),
            ]
        };
        let header = &["Group", "Month", "Site", "Pledged", "Delivered", "Of the pledge", "Hours"];
        let units = format!(
            "Pledged and delivered are means, in {0}; hours are {0}-hours. A group includes its subgroups.",
            self.unit
        );
        vec![
            Block::Heading(1, vec![text(title)]),
            Block::Table {
                alignment: "lllrrrr",
                header,
                rows: self.rows.iter().map(line).collect(),
            },
            Block::List(
                [&units].into_iter().chain(&self.notes).map(|note| vec![text(note)]).collect(),
            ),
        ]
    }
}
