//! The attributes of a job ad that are in use.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::Decimal;

use super::syntax::{Spelling, expression, parts, quoted};

/// All that a record is made from.
const ATTRIBUTES: &str = "GlobalJobId JobStatus JobUniverse QDate NumJobStarts \
    AccountingGroup AcctGroup AcctGroupUser Owner User \
    RoutedToJobId RoutedFromJobId RoutedJob Managed GridResource \
    RemoteHost LastRemoteHost AllRemoteHosts RemoteHosts LastRemoteHosts MaxHosts MinHosts \
    JobCurrentStartDate JobCurrentStartExecutingDate ShadowBday JobStartDate \
    CompletionDate EnteredCurrentStatus EpochWriteDate \
    RemoteWallClockTime LastRemoteWallClockTime CommittedTime CumulativeSlotTime \
    AllowedJobDuration AllowedExecuteDuration BatchRuntime MaxRuntime \
    CpusProvisioned MachineAttrCpus0 RequestCpus OriginalCpus JobVM_VCPUS MachineAttrSlotWeight0 \
    MemoryProvisioned MachineAttrMemory0 RequestMemory OriginalMemory JobVMMemory \
    GPUsProvisioned AssignedGPUs MachineAttrGPUs0 RequestGPUs \
    MachineAttrGPUs_DeviceName0 MachineAttrCUDADeviceName0 \
    RemoteUserCpu RemoteSysCpu CumulativeRemoteUserCpu CumulativeRemoteSysCpu \
    MemoryUsage ResidentSetSize_RAW ResidentSetSize";

/// The attributes to ask for and to keep, by lower-case name.
pub struct Wanted(BTreeMap<String, String>);

impl Wanted {
    /// Our own, and those that a mapping's `fields` are, or lead into.
    pub fn with<'a>(fields: impl IntoIterator<Item = &'a str>) -> Self {
        let roots = fields.into_iter().filter_map(|path| path.split('.').next());
        let names: BTreeSet<&str> = roots.chain(ATTRIBUTES.split(' ')).collect();
        Self(names.into_iter().map(|name| (name.to_lowercase(), name.to_owned())).collect())
    }

    /// As `-attributes` takes them.
    pub fn list(&self) -> String {
        Vec::from_iter(self.0.values().map(String::as_str)).join(",")
    }
}

/// Attributes by lower-case name.
#[derive(Default)]
pub struct Ad(pub BTreeMap<String, String>);

impl Ad {
    /// Old histories repeat attributes, and the last is the true one.
    pub fn set(&mut self, wanted: &Wanted, name: &str, written: &str, spelling: Spelling) {
        let name = name.to_lowercase();
        if wanted.0.contains_key(&name) {
            match spelling.value(written) {
                Some(value) => self.0.insert(name, value),
                None => self.0.remove(&name),
            };
        }
    }

    pub fn id(&self) -> Option<&str> {
        self.literal("globaljobid")
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn literal(&self, name: &str) -> Option<&str> {
        let value = self.0.get(name)?;
        (!value.trim().is_empty() && expression(value).is_none()).then_some(value)
    }

    /// Of expressions, only another attribute's name and `strcat` are worked out. Others may depend
    /// on the slot, or on attributes that a dump has left out.
    fn value(&self, name: &str) -> Option<String> {
        let Some(formula) = expression(self.0.get(name)?) else {
            return self.literal(name).map(str::to_owned);
        };
        let term = |term: &str| {
            let name = term.to_lowercase();
            let named = || self.literal(name.strip_prefix("my.").unwrap_or(&name));
            quoted(term).or_else(named).map(str::to_owned)
        };
        match formula.split_once('(') {
            Some((function, rest)) if function.eq_ignore_ascii_case("strcat") => {
                parts(rest.strip_suffix(')')?, b',').map(term).collect()
            }
            _ => term(formula),
        }
    }

    /// The first of `names` that has a value.
    pub fn text(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.value(name))
    }

    /// The first of `names` that is a number of 0 or more, rounded.
    pub fn number(&self, names: &[&str]) -> Option<i64> {
        let whole = |name: &&str| Some(Decimal::from_any_notation(&self.value(name)?)?.rounded());
        let found = names.iter().filter_map(whole).find(|number| (0..1 << 40).contains(number));
        found.map(|number| number as i64)
    }

    /// For times and limits, where HTCondor writes 0 for one that is not set.
    pub fn positive(&self, names: &[&str]) -> Option<i64> {
        names.iter().find_map(|name| self.number(&[name]).filter(|&number| number > 0))
    }

    /// The items of the first of `names` that has a value, which commas divide.
    pub fn list(&self, names: &[&str]) -> Option<Vec<String>> {
        let text = self.text(names)?;
        Some(text.split([',', ' ']).filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }
}
