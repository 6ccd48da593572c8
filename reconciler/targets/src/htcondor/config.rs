//! What `condor_config_val -dump -verbose` prints: each value, and where it was set.

use std::collections::BTreeMap;
use std::path::Path;

use fairsync_model::text::excerpt;
use fairsync_model::{Decimal, Value};

use super::knob::Knob;

pub const GROUP_NAMES: &str = "GROUP_NAMES";
pub const LEFTOVERS: &str = "CLAIM_PARTITIONABLE_LEFTOVERS";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// With its macros expanded.
    pub text: String,
    /// `FILE, line N`, or a word such as `<runtime>`.
    pub place: String,
}

/// By name in lower case, since HTCondor ignores case.
#[derive(Clone, Debug, Default)]
pub struct Config(BTreeMap<String, Entry>);

impl Entry {
    pub fn is_in(&self, file: &Path) -> bool {
        let own = Path::new(self.place.rsplit_once(", line ").map_or("", |(own, _)| own));
        // The file itself may be gone.
        let directory = |file: &Path| file.parent()?.canonicalize().ok();
        own == file
            || (own.file_name() == file.file_name()
                && directory(own).is_some_and(|own| Some(own) == directory(file)))
    }
}

impl Config {
    pub fn parse(dump: &str) -> Result<Self, String> {
        // The tool exits 0 for some queries that it did not answer.
        if !dump.contains("# Parameters with names") {
            return Err(format!("`condor_config_val` printed `{}`", excerpt(dump.trim(), 200)));
        }
        let mut entries = Vec::<(String, Entry)>::new();
        let (mut lines, mut expanding) = (dump.lines(), false);
        while let Some(line) = lines.next() {
            if let Some((note, (_, entry))) = line.strip_prefix(" #").zip(entries.last_mut()) {
                if let Some(place) = note.strip_prefix(" at: ") {
                    entry.place = place.to_owned();
                } else if let Some(text) = note.strip_prefix(" expanded:") {
                    (entry.text, expanding) = (text.trim().to_owned(), true);
                } else if expanding && note.starts_with("  ") {
                    entry.text = format!("{} {}", entry.text, note.trim()).trim().to_owned();
                } else {
                    expanding = false;
                }
                continue;
            }
            let header = line.split_once(' ').filter(|_| !line.starts_with('#'));
            let (name, text) = match header.map(|(name, rest)| (name, rest.split_once('='))) {
                Some((name, Some(("", text)))) => (name, text.to_owned()),
                Some((name, Some(("@", tag)))) => {
                    let body =
                        lines.by_ref().take_while(|line| line.strip_prefix('@') != Some(tag));
                    (name, body.collect::<Vec<_>>().join(" "))
                }
                _ => continue,
            };
            let entry = Entry { text: text.trim().to_owned(), place: String::new() };
            entries.push((name.to_lowercase(), entry));
            expanding = false;
        }
        let (own, mut all): (BTreeMap<_, _>, BTreeMap<_, _>) =
            entries.into_iter().partition(|(name, _)| name.starts_with("negotiator."));
        all.extend(
            own.into_iter().map(|(name, entry)| (name.replacen("negotiator.", "", 1), entry)),
        );
        Ok(Self(all))
    }

    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.0.get(&name.to_lowercase())
    }

    /// As they are spelled in `GROUP_NAMES`.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        names(self.get(GROUP_NAMES).map_or("", |entry| &entry.text))
    }

    pub fn entry(&self, knob: Knob, group: &str) -> Option<&Entry> {
        self.get(&knob.name(group))
    }

    /// The values that count, by group in lower case. HTCondor ignores those of a group unless it
    /// is listed, and its parents too.
    pub fn values(&self, knob: Knob) -> BTreeMap<String, Value> {
        let value = |group: String| {
            let text = &self.entry(knob, &group).filter(|entry| !entry.text.is_empty())?.text;
            Some((group, knob.read(text)))
        };
        self.parents().into_keys().filter_map(value).collect()
    }

    /// By each group that counts, the one above it. HTCondor calls the root `<none>`.
    pub fn parents(&self) -> BTreeMap<String, String> {
        let listed: std::collections::BTreeSet<_> = self.groups().map(str::to_lowercase).collect();
        let counts = |group: &&String| lineage(group).all(|name| listed.contains(name));
        let parent =
            |group: &str| group.rsplit_once('.').map_or("<none>", |(above, _)| above).into();
        listed.iter().filter(counts).map(|group| (group.clone(), parent(group))).collect()
    }

    /// What holds for a group with no value of its own, where that is not HTCondor's default.
    pub fn fallback(&self, knob: Knob) -> Option<Value> {
        let entry = self.get("GROUP_ACCEPT_SURPLUS").filter(|_| knob == Knob::Surplus)?;
        Some(knob.read(&entry.text)).filter(|value| *value == Value::whole(1))
    }

    /// [`Self::values`], with the fallback for the other listed groups.
    pub fn effective(&self, knob: Knob) -> BTreeMap<String, Value> {
        let inherited = |group: &str| Some((group.to_lowercase(), self.fallback(knob)?));
        self.groups().filter_map(inherited).chain(self.values(knob)).collect()
    }

    /// A value on which the negotiator would exit, and its place.
    pub fn fatal_value(&self) -> Option<String> {
        let mut pairs = Knob::ALL.iter().flat_map(|&knob| self.groups().map(move |g| (knob, g)));
        pairs.find_map(|(knob, group)| {
            let Entry { text, place } = self.entry(knob, group)?;
            let (number, most) = (text.parse::<f64>().ok()?, knob.spec()?.max);
            let is_fatal =
                knob != Knob::Surplus && (number < 0.0 || number > Decimal::to_f64(most));
            is_fatal.then(|| format!("{} = {text} at {place}", knob.name(group)))
        })
    }
}

/// The items of a list, which commas or spaces separate.
pub fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty())
}

/// `a`, `a.b` and `a.b.c` for `a.b.c`.
pub fn lineage(group: &str) -> impl Iterator<Item = &str> {
    group.match_indices('.').map(|(end, _)| &group[..end]).chain([group])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(config: &Config, knob: Knob) -> Vec<String> {
        config.values(knob).iter().map(|(group, value)| format!("{group}={value}")).collect()
    }

    #[test]
    fn the_values_that_count_are_read_with_their_places() {
        let config = Config::parse(include_str!("../../fixtures/condor-config-23.txt")).unwrap();
        assert_eq!(Vec::from_iter(config.groups()), ["Admin", "b", "x", "m1", "m2"]);
        // `x.y` has a quota too, but is not listed.
        assert_eq!(shown(&config, Knob::Quota), ["admin=2*3", "b=4", "x=3"]);
        assert_eq!(shown(&config, Knob::Dynamic), ["b=0.5"]);
        assert_eq!(shown(&config, Knob::Surplus), ["x=1"]);
        let ours = Path::new("/etc/condor/config.d/90-f");
        assert!(config.entry(Knob::Quota, "x").unwrap().is_in(ours));
        assert!(!config.entry(Knob::Quota, "b").unwrap().is_in(ours));
        assert_eq!(config.fatal_value(), None);
    }

    #[test]
    fn version_25_prints_the_same_form() {
        let config = Config::parse(include_str!("../../fixtures/condor-config-25.txt")).unwrap();
        let Entry { text, place } = config.entry(Knob::Quota, "CMS").unwrap();
        assert_eq!([text, place], ["5", "/etc/condor/config.d/50-fairsync.conf, line 3"]);
    }

    #[test]
    fn no_answer_is_not_an_empty_config() {
        assert!(Config::parse("# Configuration from negotiator on cm\n").is_err());
    }
}
