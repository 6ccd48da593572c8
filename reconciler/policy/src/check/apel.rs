//! The `apel` section.

use std::collections::{BTreeMap, HashMap};

use chrono::{Datelike, NaiveTime};
use fairsync_model::CORES;
use fairsync_model::text::excerpt;
use indexmap::IndexMap;

use super::Checker;
use super::matches::matcher;
use crate::Source;
use crate::apel::syntax::{ApelSpec, ComponentSpec, FieldsSpec, OriginSpec, Unit};
use crate::apel::{Apel, Count, CpuTime, Field, Origin, Pattern, Pick, ScoreSource, check_text};
use crate::document::{NumberOr, Path, Refusal, Text, Timestamp};

impl Checker<'_> {
    pub(super) fn apel(&mut self, spec: &ApelSpec) -> Option<Apel> {
        let path = Path::root().at("apel");
        let sites = self.gocdb_sites(&path.at("sites"), spec);
        let at = path.at("publish_since");
        let since = Timestamp::read(spec.publish_since.as_ref(), self.document, &at);
        if since.is_some_and(|since| since.day() != 1 || since.time() != NaiveTime::MIN) {
            let message =
                "its first month will be reported in part, which replaces any earlier report of it";
            self.document.warn(&at, message, "use the first of a month");
        }
        let processors = self.count(&path.at("processors"), spec.processors.as_ref());
        let node_count = self.count(&path.at("node_count"), spec.node_count.as_ref());
        let fields = self.fields(&path.at("fields"), &spec.fields);
        let section = path.at("exclude");
        let exclude = (spec.exclude.iter().flat_map(|all| &all.0).enumerate())
            .map(|(index, spec)| {
                let path = self.one_of(&section, index);
                matcher(self.document, &path, spec)
            })
            .collect();
        let carrier = spec.benchmark.component.as_deref().unwrap_or(CORES);
        let per_second = match spec.cpu_time.unit? {
            Unit::Seconds => 1,
            Unit::Milliseconds => 1_000,
            Unit::Microseconds => 1_000_000,
        };
        Some(Apel {
            sites: sites?,
            exclude,
            publish_since: since?,
            messages: spec.messages.unwrap_or_default(),
            benchmark: spec.benchmark.kind?,
            score: ScoreSource {
                component: carrier.to_owned(),
                name: spec.benchmark.score.as_ref()?.0.clone(),
            },
            cpu_time: CpuTime {
                component: spec.cpu_time.component.as_ref()?.0.clone(),
                per_second,
            },
            processors: processors.unwrap_or(Count::Component(CORES.to_owned())),
            node_count: node_count.unwrap_or(Count::Fixed(1)),
            infrastructure: spec.infrastructure.unwrap_or_default(),
            fields,
        })
    }

    fn gocdb_sites(
        &mut self,
        section: &Path,
        spec: &ApelSpec,
    ) -> Option<IndexMap<String, Vec<Source>>> {
        let (mut reporters, mut spellings, mut sites) =
            (HashMap::new(), HashMap::new(), Vec::new());
        for (site, names) in &spec.sites {
            let path = section.at(site);
            if let Err(why) = check_text(site) {
                self.document.key_error(
                    &path,
                    format!("the site name {why}"),
                    "copy it from GOCDB",
                );
            }
            if let Some(other) = spellings.insert(site.to_lowercase(), site) {
                let message = format!("`{other}` and `{site}` differ only in case");
                self.document.key_error(&path, message, "keep the one that GOCDB has");
            }
            let clusters = self.sources(&path, &names.0);
            for (index, Source { name, .. }) in clusters.iter().flatten().enumerate() {
                if name.contains('/') {
                    let hint = "a site reports its own clusters; move it to that site's file";
                    self.document.error(
                        &path.at(index),
                        format!("`{name}` belongs to another site"),
                        hint,
                    );
                } else if let Some(other) = reporters.insert(name.clone(), site) {
                    let message = format!("`{name}` is reported for `{other}` already");
                    self.document.error(
                        &path.at(index),
                        message,
                        "list it once, or it would count twice",
                    );
                }
            }
            sites.push(clusters.map(|clusters| (site.clone(), clusters)));
        }
        sites.into_iter().collect()
    }

    fn count(&mut self, path: &Path, spec: Option<&NumberOr<ComponentSpec>>) -> Option<Count> {
        match spec? {
            NumberOr::Map(spec) => Some(Count::Component(spec.component.as_ref()?.0.clone())),
            NumberOr::Number(number) => {
                let whole = number.0.to_string().parse::<i32>().ok();
                if whole.is_none() {
                    let message =
                        format!("APEL takes a whole number below 2^31 here, not {}", number.0);
                    self.document.error(path, message, "write one, or `{component: NAME}`");
                }
                whole.map(|count| Count::Fixed(count.into()))
            }
        }
    }

    fn fields(&mut self, section: &Path, spec: &FieldsSpec) -> BTreeMap<Field, Vec<Origin>> {
        let mut fields = BTreeMap::new();
        for (field, given) in [
            (Field::GlobalUserName, &spec.global_user_name),
            (Field::Vo, &spec.vo),
            (Field::VoGroup, &spec.vo_group),
            (Field::VoRole, &spec.vo_role),
            (Field::SubmitHost, &spec.submit_host),
        ] {
            let Some(given) = given else { continue };
            let (path, specs) = (section.at(field.name()), given.0.iter().enumerate());
            let origins = specs.filter_map(|(index, spec)| self.origin(&path, index, spec));
            fields.insert(field, origins.collect());
        }
        fields
    }

    /// A single map is written without a list.
    fn one_of(&self, list: &Path, index: usize) -> Path {
        if self.document.keys(list).is_empty() { list.at(index) } else { list.clone() }
    }

    fn origin(&mut self, field: &Path, index: usize, spec: &OriginSpec) -> Option<Origin> {
        let path = self.one_of(field, index);
        let picks = ["regex", "issuers", "prefixes"];
        if self.document.mentions(&path.at("value")) {
            self.document.forbid(
                &path,
                &[&picks[..], &["meta", "decode"]].concat(),
                "beside `value`",
            );
            return Some(Origin::Value(self.apel_text(&path.at("value"), spec.value.as_ref()?)));
        }
        if !self.document.mentions(&path.at("meta")) {
            self.document.error(
                &path,
                "the field has no source",
                "add `meta: KEY`, or `value: TEXT`",
            );
        }
        if let Some(first) = picks.iter().position(|key| self.document.mentions(&path.at(key))) {
            let because = format!("beside `{}`; to try both, list two sources", picks[first]);
            self.document.forbid(&path, &picks[first + 1..], &because);
        }
        let mut table = |key, given: &IndexMap<String, Text>| -> Vec<_> {
            let pair = |(from, to): (&String, _)| {
                (from.clone(), self.apel_text(&path.at(key).at(from), to))
            };
            given.iter().map(pair).collect()
        };
        let pick = if let Some(issuers) = &spec.issuers {
            let trimmed = |(issuer, vo): (String, _)| (issuer.trim_end_matches('/').to_owned(), vo);
            Pick::Issuers(table("issuers", issuers).into_iter().map(trimmed).collect())
        } else if let Some(prefixes) = &spec.prefixes {
            Pick::Prefixes(table("prefixes", prefixes))
        } else if let Some(text) = &spec.regex {
            // `Pattern` does not say when it only lacks room.
            let build = |size| {
                Pattern::new(&text.0, size).map_err(|cause| Refusal { cause, may_lack_room: true })
            };
            Pick::Pattern(self.document.compile(
                &path.at("regex"),
                Pattern::most_parts(&text.0),
                build,
            )?)
        } else {
            Pick::Whole
        };
        Some(Origin::Meta {
            key: spec.meta.as_ref()?.0.clone(),
            pick,
            decodes: spec.decode != Some(false),
        })
    }

    fn apel_text(&mut self, path: &Path, Text(text): &Text) -> String {
        if let Err(why) = check_text(text) {
            let message = format!("APEL cannot take `{}`, which {why}", excerpt(text, 60));
            self.document.error(path, message, "write the value that APEL is to show");
        }
        text.clone()
    }
}
