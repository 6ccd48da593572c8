//! One job ad as a record. It lasts for the wall time of all its runs, and ends with the last.

use std::collections::BTreeMap;

use fairsync_model::{CORES, Component, Decimal, GROUP_ID, Record, SITE_ID, Time};
use serde_json::{Map, Value};

use crate::job::{Job, Nodes};
use crate::table;

pub const ATTRIBUTES: &str = "GlobalJobId,JobStatus,JobUniverse,AcctGroup,AcctGroupUser,Owner,CpusProvisioned,RequestCpus,\
    MemoryProvisioned,RequestMemory,GPUsProvisioned,RequestGPUs,JobCurrentStartDate,CompletionDate,EnteredCurrentStatus,\
    RemoteWallClockTime,LastRemoteWallClockTime,RemoteUserCpu,RemoteSysCpu,CumulativeRemoteUserCpu,CumulativeRemoteSysCpu,RemoteHost,LastRemoteHost,\
    MemoryUsage,ResidentSetSize_RAW,ResidentSetSize";

/// Attributes by lower-case name.
#[derive(Default)]
pub struct Ad(pub BTreeMap<String, String>);

pub fn record_id(global_job_id: &str) -> String {
    format!("condor-{global_job_id}")
}

impl Ad {
    pub fn from_json(object: Map<String, Value>) -> Self {
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Self(
            object
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(name, value)| (name.to_lowercase(), text(value)))
                .collect(),
        )
    }

    pub fn id(&self) -> Option<&str> {
        Some(self.text(&["globaljobid"])).filter(|id| !id.is_empty())
    }

    fn text(&self, names: &[&str]) -> &str {
        names
            .iter()
            .find_map(|name| self.0.get(*name).filter(|value| *value != "undefined"))
            .map_or("", String::as_str)
    }

    /// The first of `names` that is a number above 0, and not an expression.
    fn number(&self, names: &[&str]) -> Option<i64> {
        let whole = |name: &&str| Some(Decimal::from_any_notation(self.0.get(*name)?)?.rounded());
        let found = names.iter().filter_map(whole).find(|number| (1..1 << 40).contains(number));
        found.map(|number| number as i64)
    }

    /// Nothing for a job that has held no slot.
    pub fn job(&self, site_id: Option<&str>) -> Result<Option<Job>, String> {
        let id = self.id().ok_or("the job has no GlobalJobId; add it to -attributes")?;
        // Running, sending its output back, or suspended on its slot.
        let running_since = self
            .number(&["jobcurrentstartdate"])
            .filter(|_| matches!(self.number(&["jobstatus"]), Some(2 | 6 | 7)));
        let wall = self.number(&["remotewallclocktime"]).unwrap_or(0);
        // The scheduler and local universes.
        if (wall == 0 && running_since.is_none())
            || matches!(self.number(&["jobuniverse"]), Some(7 | 12))
        {
            return Ok(None);
        }
        let time = |seconds| Time::from_timestamp(seconds, 0).ok_or("a time is out of range");
        let end = running_since
            .or_else(|| self.end())
            .ok_or("the job has neither CompletionDate nor EnteredCurrentStatus")?;
        let components = self.components(running_since.is_none())?;
        let site = site_id.unwrap_or_else(|| id.split('#').next().unwrap_or(id));
        let record = Record {
            record_id: record_id(id),
            meta: table::meta([
                (GROUP_ID, self.text(&["acctgroup"])),
                (SITE_ID, site),
                ("user_id", self.text(&["acctgroupuser", "owner"])),
            ])?,
            components,
            start_time: time(end - wall)?,
            stop_time: running_since.is_none().then(|| time(end)).transpose()?,
        };
        let slot = self.text(&["remotehost", "lastremotehost"]);
        let node = slot.rsplit('@').next().unwrap_or(slot);
        Ok(Some(Job { record, fields: self.0.clone(), nodes: Nodes::One(node.to_owned()) }))
    }

    /// A removed job has no CompletionDate, and may have been held long before its removal.
    fn end(&self) -> Option<i64> {
        let last_run = self
            .number(&["jobcurrentstartdate"])
            .zip(self.number(&["lastremotewallclocktime"]))
            .map(|(start, length)| start + length);
        let left_its_slot =
            last_run.into_iter().chain(self.number(&["enteredcurrentstatus"])).min();
        self.number(&["completiondate"]).or(left_its_slot)
    }

    fn components(&self, is_over: bool) -> Result<Vec<Component>, String> {
        let cores = self
            .number(&["cpusprovisioned", "requestcpus"])
            .ok_or("neither CpusProvisioned nor RequestCpus is a number")?;
        let user = self.number(&["cumulativeremoteusercpu", "remoteusercpu"]);
        let system = self.number(&["cumulativeremotesyscpu", "remotesyscpu"]);
        let cpu = user.into_iter().chain(system).reduce(|user, system| user + system);
        // MemoryUsage is mostly an expression over the resident size, which is in KiB.
        let resident = self.number(&["residentsetsize_raw", "residentsetsize"]);
        let peak = self.number(&["memoryusage"]).or(resident.map(|size| (size + 1_023) / 1_024));
        let amounts = [
            (CORES, Some(cores)),
            ("Memory", self.number(&["memoryprovisioned", "requestmemory"])),
            ("GPUs", self.number(&["gpusprovisioned", "requestgpus"])),
            ("TotalCPU", cpu.filter(|_| is_over)),
            ("MaxMemory", peak.filter(|_| is_over)),
        ];
        let known = |(name, amount): (_, Option<_>)| Some(Component::unscored(name, amount?));
        Ok(amounts.into_iter().filter_map(known).collect())
    }
}
