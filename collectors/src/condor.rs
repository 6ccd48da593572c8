//! HTCondor's job ads, as `-json`, `-jsonl` or `-long` print them.
//!
//! A job is one record. It lasts for the wall time of all its runs, and ends with the last.

use std::collections::BTreeMap;

use fairsync_model::{CORES, Component, Decimal, GROUP_ID, MILLION, Record, SITE_ID, Time};
use serde_json::{Map, Value};

use crate::input::{Input, LONGEST};
use crate::job::{Job, Nodes};
use crate::{Entry, Options, Output, Result, auditor, malformed, table};

pub const ATTRIBUTES: &str = "GlobalJobId,JobStatus,JobUniverse,AcctGroup,AcctGroupUser,Owner,CpusProvisioned,RequestCpus,\
    MemoryProvisioned,RequestMemory,GPUsProvisioned,RequestGPUs,JobCurrentStartDate,CompletionDate,EnteredCurrentStatus,\
    RemoteWallClockTime,LastRemoteWallClockTime,RemoteUserCpu,RemoteSysCpu,CumulativeRemoteUserCpu,CumulativeRemoteSysCpu,RemoteHost,LastRemoteHost,\
    MemoryUsage,ResidentSetSize_RAW,ResidentSetSize";

/// Attributes by lower-case name.
#[derive(Default)]
pub struct Ad(pub BTreeMap<String, String>);

pub fn is_characteristic(line: &str) -> bool {
    ["\"GlobalJobId\":", "\"JobStatus\":"].iter().any(|key| line.contains(key))
        || ["GlobalJobId = ", "JobStatus = "].iter().any(|start| line.starts_with(start))
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    let mut emit = |line, ad: Ad| {
        let job = ad.job(options.site_id.as_deref()).map_err(|problem| malformed(line, problem))?;
        output.emit(
            line,
            job.map_or(Entry::Skipped("never started, or ran on the schedd's own host"), |job| {
                Entry::Record(job.record)
            }),
        )
    };
    if input
        .peek_lines()?
        .iter()
        .find(|line| !line.trim().is_empty())
        .is_some_and(|line| line.trim_start().starts_with(['[', '{']))
    {
        return auditor::each_object(input, |line, object| {
            let ad = serde_json::from_slice(object)
                .map_err(|error| malformed(line, format!("not a job ad: {error}")))?;
            emit(line, Ad::from_json(ad))
        });
    }
    let (mut ad, mut first, mut size) = (Ad::default(), 0, 0);
    loop {
        let line = input.next_line()?;
        match line
            .as_deref()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("***"))
        {
            Some(text) => {
                let (name, value) = text.split_once('=').ok_or_else(|| {
                    malformed(
                        input.line,
                        "expected `Attribute = value`, as `condor_history -long` prints",
                    )
                })?;
                if ad.0.is_empty() {
                    (first, size) = (input.line, 0);
                }
                size += text.len();
                if size > LONGEST {
                    let problem = "the job that starts here is longer than 1 MiB; choose its attributes with -attributes";
                    return Err(malformed(first, problem));
                }
                // Old histories repeat attributes, and the last is the true one.
                ad.0.insert(name.trim().to_lowercase(), value.trim().trim_matches('"').to_owned());
            }
            None if !ad.0.is_empty() => emit(first, std::mem::take(&mut ad))?,
            None if line.is_none() => return Ok(()),
            None => {}
        }
    }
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
        let whole = |name: &&str| {
            Some(
                (Decimal::from_f64(self.0.get(*name)?.parse().ok()?)?.millionths() + MILLION / 2)
                    / MILLION,
            )
        };
        names
            .iter()
            .filter_map(whole)
            .find(|number| (1..1 << 40).contains(number))
            .map(|number| number as i64)
    }

    /// Nothing for a job that has held no slot.
    pub fn job(&self, site_id: Option<&str>) -> std::result::Result<Option<Job>, String> {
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
        // A removed job has no CompletionDate, and may have been held long before its removal.
        let last_run = self
            .number(&["jobcurrentstartdate"])
            .zip(self.number(&["lastremotewallclocktime"]))
            .map(|(start, length)| start + length);
        let ended =
            self.number(&["completiondate"])
                .or([last_run, self.number(&["enteredcurrentstatus"])].into_iter().flatten().min());
        let time = |seconds| Time::from_timestamp(seconds, 0).ok_or("a time is out of range");
        let end = running_since
            .or(ended)
            .ok_or("the job has neither CompletionDate nor EnteredCurrentStatus")?;
        let cores = self
            .number(&["cpusprovisioned", "requestcpus"])
            .ok_or("neither CpusProvisioned nor RequestCpus is a number")?;
        let cpu = [
            ["cumulativeremoteusercpu", "remoteusercpu"],
            ["cumulativeremotesyscpu", "remotesyscpu"],
        ]
        .map(|names| self.number(&names));
        // MemoryUsage is mostly an expression over the resident size, which is in KiB.
        let resident = self.number(&["residentsetsize_raw", "residentsetsize"]);
        let peak = self.number(&["memoryusage"]).or(resident.map(|size| (size + 1_023) / 1_024));
        let amounts = [
            (CORES, Some(cores)),
            ("Memory", self.number(&["memoryprovisioned", "requestmemory"])),
            ("GPUs", self.number(&["gpusprovisioned", "requestgpus"])),
            (
                "TotalCPU",
                cpu.into_iter()
                    .flatten()
                    .reduce(|user, system| user + system)
                    .filter(|_| running_since.is_none()),
            ),
            ("MaxMemory", peak.filter(|_| running_since.is_none())),
        ];
        let site = site_id.unwrap_or_else(|| id.split('#').next().unwrap_or(id));
        let record = Record {
            record_id: format!("condor-{id}"),
            meta: table::meta([
                (GROUP_ID, self.text(&["acctgroup"])),
                (SITE_ID, site),
                ("user_id", self.text(&["acctgroupuser", "owner"])),
            ])?,
            components: amounts
                .into_iter()
                .filter_map(|(name, amount)| Some(Component::unscored(name, amount?)))
                .collect(),
            start_time: time(end - wall)?,
            stop_time: running_since.is_none().then(|| time(end)).transpose()?,
        };
        let slot = self.text(&["remotehost", "lastremotehost"]);
        let node = slot.rsplit('@').next().unwrap_or(slot);
        Ok(Some(Job { record, fields: self.0.clone(), nodes: Nodes::One(node.to_owned()) }))
    }
}
