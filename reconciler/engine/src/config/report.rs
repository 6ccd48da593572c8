//! The `report` section: where the weekly utilization report goes, and when.

use std::path::PathBuf;

use fairsync_model::Span;
use fairsync_policy::with_schema;
use fairsync_yaml::{Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::alerts::MailSpec;
use super::{Checker, Mail};

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone)]
pub struct WeeklyReport {
    pub dir: Option<PathBuf>,
    pub mail: Option<Mail>,
    /// From the end of a week until its report is due.
    pub delay: Span,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct ReportSpec {
    /// The directory that gets each week's HTML, CSV and JSON. It must exist.
    pub dir: Option<Text>,
    /// Who gets the report by mail.
    pub mail: Option<MailSpec>,
    /// The day on which the week before is reported. Default: monday.
    #[schemars(with = "Option<DaySchema>")]
    pub day: Option<String>,
    /// The hour of that day, in UTC. Default: 6.
    #[schemars(with = "Option<HourSchema>")]
    pub hour: Option<u32>,
}

struct DaySchema;
with_schema!(DaySchema, {"type": "string", "enum": DAYS});

struct HourSchema;
with_schema!(HourSchema, {"type": "integer", "minimum": 0, "maximum": 23});

pub(super) fn weekly_report(checker: &mut Checker, spec: &ReportSpec) -> WeeklyReport {
    let (root, path) = (Path::root(), Path::root().at("report"));
    if !["dir", "mail"].into_iter().any(|key| checker.document.mentions(&path.at(key))) {
        checker.document.error(&path, "the report goes nowhere", "add `dir` or `mail`");
    }
    if !checker.document.mentions(&root.at("policy")) {
        let message = "without `policy` the daemon knows no groups, and makes no report";
        checker.document.warn(&path, message, "add it, or run `fairsync report --policy DIR`");
    }
    let day = (0..).zip(DAYS).find(|(_, name)| spec.day.as_deref() == Some(name));
    let hours = day.map_or(0, |(index, _)| index) * 24 + spec.hour.unwrap_or(6);
    WeeklyReport {
        dir: checker.path(&spec.dir),
        mail: spec
            .mail
            .as_ref()
            .and_then(|mail| super::alerts::mail(checker, mail, &path.at("mail"))),
        delay: Span::from_seconds(hours * 3_600),
    }
}
