//! A group's grants, and the rules that they belong to.

use std::collections::BTreeSet;

use fairsync_model::text::some_of;
use fairsync_model::{Decimal, Span, parse_time};

use super::Checker;
use super::dates::lifetime;
use crate::document::{Document, Path};
use crate::grant::{Deadline, Grant, UseBy};
use crate::grant_syntax::GrantSpec;
use crate::kinds::KindName;
use crate::syntax::SiteFile;
use crate::{Period, did_you_mean};

/// The most times that one period's pace may be checked.
const MOST_CHECKS: i64 = 400;

pub(super) fn grant(document: &mut Document, at: &Path, spec: &GrantSpec) -> Option<Grant> {
    let span = lifetime(document, at, spec.from.as_ref(), spec.until.as_ref());
    let (hours, from) = (spec.hours?.0, span.from?);
    if hours < Decimal::ZERO {
        document.forbid(
            at,
            &["until", "period", "carry", "borrow", "use_by"],
            "in a withdrawal, which happens once, at `from`",
        );
    } else if !document.mentions(&at.at("period")) {
        document.forbid(at, &["carry", "borrow"], "without `period`");
    }
    let period = spec.period.as_ref().and_then(|text| period(document, &at.at("period"), &text.0));
    let end = period.map(|period| period.nth(from, 1)).or(span.until);
    let path = at.at("use_by");
    let use_by = spec.use_by.as_ref().and_then(|given| match given.as_str() {
        Some(text) => {
            let every = self::period(document, &path, text)?;
            if end.is_none_or(|end| every.count(from, end) > MOST_CHECKS) {
                let message =
                    format!("an even pace needs an end that is at most {MOST_CHECKS} checks away");
                document.error(&path, message, "add `until`, or check less often");
                return None;
            }
            Some(UseBy::Evenly(every))
        }
        None => {
            let deadline = |(when, percent): (String, Decimal)| {
                let deadline =
                    parse_time(&when).map(Deadline::At).or(when.parse().map(Deadline::After));
                let (message, hint) = match deadline {
                    _ if percent > Decimal::whole(100) => {
                        (format!("{percent} is more than 100"), "write a percentage")
                    }
                    Ok(Deadline::At(_)) if period.is_some() => (
                        "a date would hold for one period only".to_owned(),
                        "write how far into each, such as 6w",
                    ),
                    Ok(Deadline::After(Period::Span(span))) if span < Span::HOUR => {
                        (format!("`{when}` is less than an hour"), "write months as `mo`")
                    }
                    Ok(own)
                        if from < own.after(from)
                            && end.is_none_or(|end| own.after(from) <= end) =>
                    {
                        return Some((own, percent));
                    }
                    Ok(_) => (
                        format!("`{when}` is not within the grant"),
                        "mend it, or `from` and `until`",
                    ),
                    Err(_) => (
                        format!("`{when}` is neither a date nor a duration"),
                        "write 2027-07-01 or 6mo",
                    ),
                };
                document.key_error(&path.at(&when), message, hint);
                None
            };
            Some(UseBy::Percent(spec.deadlines().into_iter().filter_map(deadline).collect()))
        }
    });
    Some(Grant {
        hours,
        from,
        until: span.until,
        period,
        carry: spec.carry,
        borrow: spec.borrow,
        use_by,
        rule: spec.rule.as_ref().map(|name| name.0.clone()),
        reason: spec.reason.as_ref().map(|text| text.0.trim().to_owned()),
    })
}

fn period(document: &mut Document, at: &Path, text: &str) -> Option<Period> {
    let hint = "write month, quarter, year, or a duration such as 90d";
    let period = text.parse().map_err(|problem| document.error(at, problem, hint)).ok();
    if matches!(period, Some(Period::Span(span)) if span < Span::HOUR) {
        document.warn(at, format!("`{text}` is less than an hour"), "write months as `mo`");
    }
    period
}

impl Checker<'_> {
    /// A grant that no rule counts would leave its group without a limit.
    pub(super) fn report_stray_grants(&mut self, file: &SiteFile) {
        let rules = file.rules.iter().filter(|rule| rule.kind == Some(KindName::Grants));
        let names: BTreeSet<&str> = rules.filter_map(|rule| rule.name.as_deref()).collect();
        let having = |is_stray: &dyn Fn(&Grant) -> bool| {
            let groups = self.tree.groups.iter().filter(|group| group.grants.iter().any(is_stray));
            Some(Vec::from_iter(groups.map(|group| &group.name)))
                .filter(|all| !all.is_empty())
                .map(|all| some_of(&all))
        };
        let at = Path::root().at("rules");
        let groups = self.tree.groups.iter().filter(|group| !group.grants.is_empty());
        for group in groups.filter(|group| group.grants.iter().all(Grant::is_withdrawal)) {
            let message =
                format!("`{}` has a withdrawal and no grant, which would block it", group.name);
            self.document.error(&at, message, "give it to the group that has the grant");
        }
        // A federation's grants may be for the rules of other sites.
        let is_shared = file.uses.is_some();
        if names.is_empty() {
            if let Some(groups) = having(&|_| !is_shared) {
                self.document.warn(
                    &at,
                    format!("no rule counts the grants of {groups}"),
                    "add one of the kind `grants`",
                );
            }
            return;
        }
        if let Some(groups) = having(&|grant| grant.rule.is_none() && names.len() > 1) {
            let hint = format!("give each a `rule`: {}", some_of(&Vec::from_iter(&names)));
            self.document.error(
                &at,
                format!("there are several grants rules, and grants of {groups} name none"),
                hint,
            );
        }
        let named = self.tree.groups.iter().flat_map(|group| group.grants.iter());
        let named: BTreeSet<&str> = named.filter_map(|grant| grant.rule.as_deref()).collect();
        for unknown in named.difference(&names) {
            let groups =
                having(&|grant| grant.rule.as_deref() == Some(unknown)).unwrap_or_default();
            let message = format!(
                "grants of {groups} name `{unknown}`, which is no grants rule of this site"
            );
            let hint = did_you_mean(unknown, names.iter().copied());
            if is_shared {
                self.document.warn(&at, message, hint)
            } else {
                self.document.error(&at, message, hint)
            }
        }
    }
}
