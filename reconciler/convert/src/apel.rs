//! From the config of AUDITOR's APEL plugin to a policy and a host config.
//!
//! Whether the plugin's keys equal ours depends on the records too, and nothing says which it has
//! sent. So fairsync starts with a month that the plugin cannot have touched.

use std::collections::BTreeMap;

use fairsync_apel::Month;
use fairsync_model::{Revision, Span, Time};
use fairsync_policy::apel::Field;
use fairsync_policy::{PolicySet, SiteError};
use fairsync_yaml::scalar;
use serde_json::Value;

use super::tagged::TAG;
use super::{Converted, Result, check_size, in_one_line};

/// The plugin sends these wherever they are listed, and the others only from `optional`.
const ALWAYS_SENT: [&str; 7] = [
    "VO",
    "SubmitHost",
    "Processors",
    "NodeCount",
    "CpuDuration",
    "NormalisedCpuDuration",
    "NormalisedWallDuration",
];
const OPTIONAL: [&str; 4] = ["GlobalUserName", "VOGroup", "VORole", "Infrastructure"];
/// Python reads these in a pattern otherwise than we do.
const FALSE_FRIENDS: [&str; 8] = [r"\<", r"\>", "[[", "&&", "~~", "--", "{,", "(?("];

pub fn convert(config: &Value, site: &str, now: Time) -> Result<Converted> {
    if config["plugin"]["message_type"].as_str().is_some_and(|kind| kind != "summaries") {
        return Err("only a config that sends summaries can be converted".to_owned());
    }
    let (last, mut notes) = (Month::of(now), Vec::new());
    let first = last.next();
    let fields = sent_fields(&config["summary_fields"], &mut notes)?;
    let (clusters, sites) = clusters(config)?;
    let warning = match fields.contains_key("Infrastructure") {
        true => "An earlier month would replace the plugin's rows only where the keys are equal.",
        false => "The plugin sent no Infrastructure, so an earlier month would count twice.",
    };
    let lines: String = sites
        .iter()
        .map(|(name, clusters)| format!("    {name}: [{}]\n", clusters.join(", ")))
        .collect();
    let site = scalar(site);
    let policy = format!(
        "version: 1\nsite: {site}\n\nclusters:\n{clusters}\nrules: []\n\napel:\n  sites:\n{lines}  \
         # {warning}\n  publish_since: {first}-01\n{}  fields:\n{}",
        numbers(config, &fields, &mut notes)?,
        texts(&fields)?
    );
    check(&policy)?;
    let interval = text(&config["plugin"], "report_interval")?.parse().map(Span::from_seconds);
    let interval = interval.map_err(|_| "`report_interval` is not a number of seconds")?;
    let host = format!(
        "site: {site}\n# Fill it with `fairsync migrate records`.\nledger: ledger.db\nstate_dir: state\n\
         policy: {{dir: policies}}\nmode: dry-run\napel:\n  sites: [{}]\n  \
         queue: /var/spool/apel/outgoing\n  interval: {interval}\n",
        Vec::from_iter(sites.into_iter().map(|(name, _)| name)).join(", ")
    );
    notes.extend([
        format!(
            "fairsync reports from {first} on. So that no month counts twice, stop the plugin before {last} ends in UTC. \
             Afterwards run `auditor-apel-republish --config FILE --year {} --month {} --site SITE` for each site",
            last.year, last.number
        ),
        "fairsync signs and sends nothing: give the certificate under `messaging` to APEL's ssmsend, and check `apel.queue`".to_owned(),
        "a job without a VO or a submit host is listed and not reported, where the plugin sent `None`; \
         to report it, add a last source `{value: NAME}`".to_owned(),
    ]);
    Ok(Converted { policy, host, notes, next: format!("apel --dry-run --month {last}") })
}

fn text<'a>(map: &'a Value, key: &str) -> Result<&'a str> {
    map[key].as_str().ok_or(format!("`{key}` is missing"))
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten().filter(|(key, _)| *key != TAG)
}

fn one_or_many<'a>(value: &'a Value, name: &str) -> Result<Vec<&'a str>> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let texts: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
    texts.filter(|texts| !texts.is_empty()).ok_or(format!("`{name}` is missing or lists no names"))
}

type Fields<'a> = BTreeMap<&'a str, &'a Value>;

fn sent_fields<'a>(section: &'a Value, notes: &mut Vec<String>) -> Result<Fields<'a>> {
    let mut fields = Fields::new();
    for part in ["mandatory", "optional"] {
        for (name, field) in entries(&section[part]) {
            let is_optional = OPTIONAL.contains(&&**name);
            if !is_optional && !ALWAYS_SENT.contains(&&**name) {
                return Err(format!("fairsync has no setting for `{name}`; remove that field"));
            } else if is_optional && part == "mandatory" {
                notes
                    .push(format!("{name} is left out: the plugin never sent it from `mandatory`"));
            } else if fields.insert(name, field).is_some() {
                return Err(format!("`{name}` is both mandatory and optional; keep one"));
            }
        }
    }
    match ALWAYS_SENT.iter().find(|name| **name != "NodeCount" && !fields.contains_key(*name)) {
        Some(name) => Err(format!("`summary_fields` lacks `{name}`")),
        None => Ok(fields),
    }
}

/// GOCDB sites, each with the names of its clusters.
type Sites = Vec<(String, Vec<String>)>;

/// The lines of `clusters`, with one for each id and each meta key that may hold it.
fn clusters(config: &Value) -> Result<(String, Sites)> {
    let keys = one_or_many(&config["auditor"]["site_meta_field"], "site_meta_field")?;
    let (mut lines, mut sites, mut owners) = (String::new(), Sites::new(), BTreeMap::new());
    for (site, ids) in entries(&config["site"]["sites_to_report"]) {
        let mut names = Vec::new();
        for id in one_or_many(ids, site)? {
            if let Some(other) = owners.insert(id, site) {
                return Err(format!("`{id}` counts twice, for {other} and {site}; list it once"));
            }
            for key in &keys {
                let name = if keys.len() == 1 { id.to_owned() } else { format!("{id}-{key}") };
                let name = scalar(&name.replace('/', "-"));
                lines += &format!("  {name}: {{match: {{{}: {}}}}}\n", scalar(key), scalar(id));
                names.push(name);
                check_size(&lines)?;
            }
        }
        sites.push((scalar(site), names));
    }
    match sites.is_empty() {
        true => Err("`sites_to_report` is missing or empty".to_owned()),
        false => Ok((lines, sites)),
    }
}

fn refuse<T>(name: &str, needed: &str) -> Result<T> {
    Err(format!("`{name}` cannot be converted: it must be {needed}"))
}

/// A `!ComponentField`'s name and divisor.
fn component(field: &Value) -> Option<(&str, &str)> {
    let name = field["name"].as_str().filter(|_| field[TAG] == "!ComponentField")?;
    Some((name, field["divide_by"].as_str().unwrap_or("1")))
}

fn constant(field: &Value) -> Option<&str> {
    field["value"].as_str().filter(|_| field[TAG] == "!ConstantField")
}

/// A `!NormalisedField`'s score, and the component that has it.
fn score(field: &Value) -> Option<(&str, &str)> {
    let score = Some(&field["score"]).filter(|_| field[TAG] == "!NormalisedField")?;
    score["name"].as_str().zip(score["component_name"].as_str())
}

fn numbers(config: &Value, fields: &Fields, notes: &mut Vec<String>) -> Result<String> {
    let field = |name| fields.get(name).copied().unwrap_or(&Value::Null);
    let cpu = component(field("CpuDuration"));
    let (cpu_time, unit) = match cpu {
        Some((name, "1")) => (name, "seconds"),
        Some((name, "1000")) => (name, "milliseconds"),
        Some((name, "1000000")) => (name, "microseconds"),
        _ => return refuse("CpuDuration", "a !ComponentField, divided by 1, 1000 or 1000000"),
    };
    if unit != "seconds" {
        notes.push(format!(
            "`divide_by` takes {cpu_time} for {unit}, but fairsync's collectors, and AUDITOR's Slurm collector since 0.11, write seconds. For their records write `unit: seconds` in `cpu_time`, or APEL gets far too little CPU time."
        ));
    }
    let (wall, normalised_cpu) = (field("NormalisedWallDuration"), field("NormalisedCpuDuration"));
    let base = &wall["base_value"];
    let is_runtime = base.is_null()
        || (base[TAG] == "!RecordField" && base["name"] == "runtime" && base["modify"].is_null());
    let Some((name, carrier)) = score(wall).filter(|_| is_runtime) else {
        return refuse("NormalisedWallDuration", "a !NormalisedField of the runtime and a score");
    };
    if score(normalised_cpu) != score(wall) || component(&normalised_cpu["base_value"]) != cpu {
        let needed = "a !NormalisedField of CpuDuration and the score of NormalisedWallDuration";
        return refuse("NormalisedCpuDuration", needed);
    }
    let kind = config["site"]["benchmark_type"].as_str().unwrap_or("HEPscore23");
    let mut kinds = ["HEPscore23", "HEPSPEC", "Si2k"].into_iter();
    let Some(kind) = kinds.find(|known| known.eq_ignore_ascii_case(kind)) else {
        return refuse("benchmark_type", "HEPscore23, hepspec or si2k");
    };
    let mut lines = format!(
        "  benchmark: {{type: {kind}, score: {}, component: {}}}\n  cpu_time: {{component: {}, unit: {unit}}}\n",
        scalar(name),
        scalar(carrier),
        scalar(cpu_time)
    );
    for (theirs, ours) in [("Processors", "processors"), ("NodeCount", "node_count")] {
        let Some(field) = fields.get(theirs) else { continue };
        lines += &match (component(field), constant(field).map(str::parse::<u32>)) {
            (Some((name, "1")), _) => format!("  {ours}: {{component: {}}}\n", scalar(name)),
            (_, Some(Ok(number))) => format!("  {ours}: {number}\n"),
            _ => return refuse(theirs, "a whole !ConstantField, or an undivided !ComponentField"),
        };
    }
    match fields.get("Infrastructure").map(|field| constant(field)) {
        None => Ok(lines),
        Some(Some(kind @ ("grid" | "local"))) => Ok(format!("{lines}  infrastructure: {kind}\n")),
        Some(_) => refuse("Infrastructure", "a !ConstantField of `grid` or `local`"),
    }
}

fn texts(fields: &Fields) -> Result<String> {
    let given = Field::ALL.iter().filter_map(|field| fields.get_key_value(field.name()));
    given.map(|(name, field)| Ok(format!("    {name}: {{{}}}\n", origin(name, field)?))).collect()
}

fn origin(name: &str, field: &Value) -> Result<String> {
    if let Some(value) = constant(field) {
        return Ok(format!("value: {}", scalar(value)));
    }
    let Some(key) = field["name"].as_str().filter(|_| field[TAG] == "!MetaField") else {
        return refuse(name, "a !MetaField or a !ConstantField");
    };
    let function = &field["function"];
    let pick = if let Some(pattern) = field["regex"].as_str() {
        format!(", regex: {}", Value::from(whole_match(name, pattern)?))
    } else if function.is_null() {
        String::new()
    } else {
        let pair = |(prefix, vo): (&String, &Value)| {
            Some(format!("{}: {}", scalar(prefix), scalar(vo.as_str()?)))
        };
        match entries(&function["parameters"]).map(pair).collect::<Option<Vec<_>>>() {
            Some(pairs) if function["name"] == "vo_mapping" && !pairs.is_empty() => {
                format!(", prefixes: {{{}}}", pairs.join(", "))
            }
            _ => return refuse(name, "without a function, or with `vo_mapping` and its prefixes"),
        }
    };
    Ok(format!("meta: {}{pick}, decode: false", scalar(key)))
}

/// The plugin takes all of a match, and we take its first group.
fn whole_match(name: &str, pattern: &str) -> Result<String> {
    let references = (1..=9).map(|group| format!("\\{group}"));
    let mut unsure = FALSE_FRIENDS.map(str::to_owned).into_iter().chain(references);
    match unsure.find(|part| pattern.contains(part)) {
        Some(part) => {
            refuse(name, &format!("a pattern without `{part}`, which would change meaning"))
        }
        None if pattern.contains('(') => Ok(format!("({pattern})")),
        None => Ok(pattern.to_owned()),
    }
}

fn check(policy: &str) -> Result<()> {
    let files = [("the policy".to_owned(), policy.to_owned())].into();
    let revision = Revision { id: String::new(), author: None, subject: None, files };
    match PolicySet::new(&revision, Vec::new()).site(None) {
        Err(SiteError::Invalid(problems)) => {
            Err(format!("it gives no valid policy: {}", in_one_line(&problems)))
        }
        _ => Ok(()),
    }
}
