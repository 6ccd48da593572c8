//! What a job held and used. What its slot had comes before what it asked for.

use fairsync_model::{CORES, Component};

use super::ad::Ad;

/// Nothing if the cores are not known. Each of the `slots` is taken to be like the first.
pub fn components(ad: &Ad, slots: i64, is_over: bool) -> Option<Vec<Component>> {
    let on_all = |amount: Option<i64>| amount?.checked_mul(slots);
    // A CE's routes make the requests expressions, and keep the numbers as `Original…`.
    let memory = [
        "memoryprovisioned",
        "machineattrmemory0",
        "requestmemory",
        "originalmemory",
        "jobvmmemory",
    ];
    let (gpus, typed) = (on_all(gpus(ad)), gpu_type(ad).map(|name| format!("GPUs:{name}")));
    let amounts = [
        (CORES, Some(on_all(cores(ad))?)),
        ("Memory", on_all(ad.number(&memory))),
        ("GPUs", gpus),
        (typed.as_deref().unwrap_or_default(), gpus.filter(|&gpus| gpus > 0 && typed.is_some())),
        ("TotalCPU", cpu_time(ad).filter(|_| is_over)),
        ("MaxMemory", on_all(peak_memory(ad)).filter(|_| is_over)),
    ];
    let known = |(name, amount): (_, Option<_>)| Some(Component::unscored(name, amount?));
    Some(amounts.into_iter().filter_map(known).collect())
}

fn cores(ad: &Ad) -> Option<i64> {
    let counts =
        ["cpusprovisioned", "machineattrcpus0", "requestcpus", "originalcpus", "jobvm_vcpus"];
    // A slot's weight is its cores, unless the pool says otherwise.
    let mean_weight = || {
        let wall = ad.positive(&["remotewallclocktime"])?;
        Some((ad.positive(&["cumulativeslottime"])? + wall / 2) / wall)
    };
    // A job that asks for no core is still given one.
    ad.number(&counts)
        .map(|cores| cores.max(1))
        .or(ad.number(&["machineattrslotweight0"]))
        .or_else(mean_weight)
}

fn gpus(ad: &Ad) -> Option<i64> {
    let assigned = || ad.list(&["assignedgpus"])?.len().try_into().ok();
    ad.number(&["gpusprovisioned"])
        .or_else(assigned)
        .or(ad.number(&["machineattrgpus0", "requestgpus"]))
}

/// Spelt as Slurm spells the types that it detects: `nvidia_a100-sxm4-40gb`.
fn gpu_type(ad: &Ad) -> Option<String> {
    let name = ad.text(&["machineattrgpus_devicename0", "machineattrcudadevicename0"])?;
    let plain = |c: char| if c.is_ascii_graphic() { c.to_ascii_lowercase() } else { '_' };
    Some(name.trim().chars().map(plain).take(200).collect())
}

/// The sum over all runs stays 0 where only the last run's time is reported.
fn cpu_time(ad: &Ad) -> Option<i64> {
    let of = |names: [&str; 2]| ad.positive(&names).or(ad.number(&names));
    let user = of(["cumulativeremoteusercpu", "remoteusercpu"]);
    let system = of(["cumulativeremotesyscpu", "remotesyscpu"]);
    user.into_iter().chain(system).reduce(|user, system| user + system)
}

/// MemoryUsage is mostly an expression over the resident size, which is in KiB.
fn peak_memory(ad: &Ad) -> Option<i64> {
    let resident = ad.number(&["residentsetsize_raw", "residentsetsize"]);
    ad.number(&["memoryusage"]).or(resident.map(|size| (size + 1_023) / 1_024))
}
