//! A statement as text, HTML and CSV.

use fairsync_model::{Amounts, Balance, Decimal, day_or_stamp, stamp};

use super::{Row, Statement};
use crate::csv::{self, Cell};
use crate::document::{self, Block, name, own, text};
use crate::{document_html, html};

impl Statement {
    pub fn text(&self) -> String {
        document::terminal(
            &[vec![Block::Heading(1, vec![text(self.title())])], self.blocks()].concat(),
        )
    }

    pub fn html(&self) -> String {
        html::page(&self.title(), self.markup())
    }

    pub(crate) fn markup(&self) -> html::Markup {
        document_html::blocks(&self.blocks())
    }

    /// One table, whose first column says what a row is.
    pub fn csv(&self) -> String {
        let row = |kind: &str,
                   name: &str,
                   cluster: &str,
                   from: String,
                   until: String,
                   amounts: [Option<Decimal>; 3]| {
            let amounts = amounts.map(|amount| amount.map_or(Cell::text(""), Cell::Number));
            let words = [kind, name, cluster, &from, &until, &self.unit].map(Cell::text);
            words.into_iter().chain(amounts).collect::<Vec<_>>()
        };
        let span = || (stamp(self.since), stamp(self.at));
        let mut rows = vec![row(
            "total",
            &self.group,
            "",
            span().0,
            span().1,
            [self.granted, self.used, self.left],
        )];
        for (balance, amounts) in self.known() {
            rows.extend(amounts.grants.iter().map(|grant| {
                let granted =
                    Decimal::from_millionths(grant.hours.millionths() - grant.lost.millionths());
                let until = grant.until.map(stamp).unwrap_or_default();
                row(
                    "grant",
                    &balance.group,
                    "",
                    stamp(grant.from),
                    until,
                    [granted, grant.used, grant.left].map(Some),
                )
            }));
        }
        for (kind, all) in [("group", &self.usage), ("user", &self.users)] {
            rows.extend(all.iter().map(|one| {
                row(kind, &one.name, &one.cluster, span().0, span().1, [None, Some(one.used), None])
            }));
        }
        let remarks =
            [("summary", &self.summary()), ("waiting", &self.waiting), ("note", &self.notes)];
        rows.extend(remarks.into_iter().flat_map(|(kind, all)| {
            all.iter().map(move |one| vec![Cell::text(kind), Cell::text(one)])
        }));
        csv::write(
            &["kind", "name", "cluster", "from", "until", "unit", "granted", "used", "left"],
            rows,
        )
    }

    pub(crate) fn title(&self) -> String {
        format!("Statement for {} at {}, {}", self.group, self.site, stamp(self.at))
    }

    fn known(&self) -> impl Iterator<Item = (&Balance, &Amounts)> {
        self.balances.iter().filter_map(|balance| Some((balance, balance.amounts.as_ref()?)))
    }

    fn summary(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(used) =
            self.used.filter(|_| self.balances.is_empty() || self.covered_by.is_some())
        {
            let since = day_or_stamp(self.since);
            lines.push(format!(
                "{} has no grant of its own, and has used {} {} since {since}.",
                self.group,
                Balance::number(used),
                self.unit
            ));
        }
        let has_own = self.covered_by.is_none();
        if let Some((spent, _)) =
            self.known().skip(1).find(|(_, amounts)| has_own && amounts.is_spent())
        {
            lines.push(format!(
                "The grants of {} are spent, which holds {} back whatever it has left itself.",
                spent.group, self.group
            ));
        }
        for balance in &self.balances {
            let above = if balance.group == self.group { "" } else { ", whose grants cover it" };
            lines.push(format!("{}{above}: {}.", balance.group, balance.in_words()));
        }
        for (balance, amounts) in self.known() {
            for (hours, what) in [
                (amounts.borrowed, "were borrowed from later periods"),
                (amounts.overdraft, "were covered by no grant"),
            ] {
                lines.extend((hours > Decimal::ZERO).then(|| {
                    format!("Of what {} used, {} {what}.", balance.group, balance.show(hours))
                }));
            }
        }
        if let Some(sanction) = self.when_spent.as_ref().filter(|_| self.known().next().is_some()) {
            lines.push(match self.known().find(|(_, amounts)| amounts.is_spent()) {
                Some((balance, _)) => format!(
                    "The grants of {} are spent. Until there are hours again, {sanction}.",
                    balance.group
                ),
                None => format!("Once they are spent, {sanction}."),
            });
        }
        let percent = |part: Decimal| crate::numbers::percent(part.to_f64());
        let got =
            self.delivered.map(|got| format!(", and got {}", percent(got))).unwrap_or_default();
        lines.extend(self.due.map(|due| format!("It is due {} of all usage{got}.", percent(due))));
        lines
    }

    fn blocks(&self) -> Vec<Block> {
        let list =
            |lines: &[String]| Block::List(lines.iter().map(|line| vec![text(line)]).collect());
        let number = |hours| own(Balance::number(hours));
        let grants = self.known().flat_map(|(balance, amounts)| {
            amounts.grants.iter().map(move |grant| {
                let until = grant.until.map(day_or_stamp).unwrap_or_default();
                let words = [name(&balance.group), own(day_or_stamp(grant.from)), own(until)];
                let reason = text(grant.reason.as_deref().unwrap_or_default());
                words
                    .into_iter()
                    .chain([grant.hours, grant.lost, grant.used, grant.left].map(number))
                    .chain([reason])
                    .collect()
            })
        });
        let rows = |all: &[Row]| {
            let row = |one: &Row| {
                vec![
                    name(&("  ".repeat(one.depth) + &one.name)),
                    name(&one.cluster),
                    number(one.used),
                ]
            };
            all.iter().map(row).collect()
        };
        let (unit, since) = (&self.unit, day_or_stamp(self.since));
        let header = &["Group", "From", "Until", "Granted", "Cut", "Used", "Left", "Reason"];
        let sections = [
            (
                format!("Grants in force, in {unit}"),
                Block::Table { alignment: "lllrrrrl", header, rows: grants.collect() },
            ),
            (
                format!("Used since {since}, in {unit}; a group includes its subgroups"),
                Block::Table {
                    alignment: "llr",
                    header: &["Group", "Cluster", "Used"],
                    rows: rows(&self.usage),
                },
            ),
            (
                format!("By user, at {}", self.site),
                Block::Table {
                    alignment: "llr",
                    header: &["User", "Cluster", "Used"],
                    rows: rows(&self.users),
                },
            ),
            ("Jobs now".to_owned(), list(&self.waiting)),
            ("Notes".to_owned(), list(&self.notes)),
        ];
        let sections = sections
            .into_iter()
            .filter(|(_, block)| !block.is_empty())
            .flat_map(|(title, block)| [Block::Heading(2, vec![text(title)]), block]);
        [list(&self.summary())].into_iter().chain(sections).collect()
    }
}
