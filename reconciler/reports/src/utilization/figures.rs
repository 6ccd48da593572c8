//! Exact sums, and the figures that come from them. Each figure is rounded once.

use fairsync_model::{Decimal, MILLION};
use fairsync_policy::Energy;
use num_bigint::BigUint;

const HOUR: u128 = 3_600;
const GIB_HOUR: u128 = 1_024 * HOUR;
/// Energy is summed in core seconds × millionths of a watt × millionths of PUE.
const KWH: u128 = 1_000 * HOUR * (MILLION * MILLION) as u128;
/// And CO₂ in that unit × millionths of a gram per kWh.
const KG: u128 = KWH * 1_000 * MILLION as u128;

/// A `With` counts the records that have a figure, and a `Covered` their core seconds.
#[derive(Clone, Copy)]
pub enum Sum {
    Records,
    WithCores,
    CoreSeconds,
    WithCpu,
    CpuCovered,
    CpuMilliseconds,
    SpareCoreSeconds,
    WithMemory,
    MibSeconds,
    WithPeak,
    PeakCovered,
    MibSecondsWithPeak,
    PeakMibSeconds,
    SpareMibSeconds,
    WithGpus,
    GpuSeconds,
    WithCharge,
    /// In millionths of a charge-second.
    Charge,
    WithEnergy,
    EnergyCovered,
    Work,
    WithSpareEnergy,
    SpareWork,
    WithCarbon,
    CarbonCovered,
    Carbon,
    WithSpareCarbon,
    SpareCarbon,
}

use Sum::*;

#[derive(Clone, Default)]
pub struct Totals([BigUint; SpareCarbon as usize + 1]);

/// None is unknown.
pub type Figure = fn(&Totals) -> Option<Decimal>;

pub const RECORDS: Figure = |t| t.lacking(None);
pub const CORE_HOURS: Figure = |t| t.in_unit(CoreSeconds, HOUR, WithCores);
pub const MEASURED_CORE_HOURS: Figure = |t| t.in_unit(CpuCovered, HOUR, WithCpu);
pub const CPU_HOURS: Figure = |t| t.in_unit(CpuMilliseconds, 1_000 * HOUR, WithCpu);
pub const CPU_EFFICIENCY: Figure =
    |t| ratio(t.get(CpuMilliseconds), &(t.get(CpuCovered) * 1_000_u32));
pub const CPU_COVERAGE: Figure = |t| ratio(t.get(CpuCovered), t.get(CoreSeconds));
pub const GIB_HOURS: Figure = |t| t.in_unit(MibSeconds, GIB_HOUR, WithMemory);
pub const PEAK_GIB_HOURS: Figure = |t| t.in_unit(PeakMibSeconds, GIB_HOUR, WithPeak);
pub const MEMORY_EFFICIENCY: Figure = |t| ratio(t.get(PeakMibSeconds), t.get(MibSecondsWithPeak));
pub const MEMORY_COVERAGE: Figure = |t| ratio(t.get(PeakCovered), t.get(CoreSeconds));
pub const GPU_HOURS: Figure = |t| t.in_unit(GpuSeconds, HOUR, WithGpus);
pub const CHARGE_HOURS: Figure = |t| t.in_unit(Charge, HOUR * MILLION as u128, WithCharge);
pub const ENERGY: Figure = |t| t.in_unit(Work, KWH, WithEnergy);
pub const ENERGY_COVERAGE: Figure = |t| ratio(t.get(EnergyCovered), t.get(CoreSeconds));
pub const CO2: Figure = |t| t.in_unit(Carbon, KG, WithCarbon);
pub const CO2_COVERAGE: Figure = |t| ratio(t.get(CarbonCovered), t.get(CoreSeconds));
pub const SPARE_CORE_HOURS: Figure = |t| t.in_unit(SpareCoreSeconds, HOUR, WithCpu);
pub const SPARE_GIB_HOURS: Figure = |t| t.in_unit(SpareMibSeconds, GIB_HOUR, WithPeak);
pub const SPARE_ENERGY: Figure = |t| t.in_unit(SpareWork, KWH, WithSpareEnergy);
pub const SPARE_CO2: Figure = |t| t.in_unit(SpareCarbon, KG, WithSpareCarbon);

/// By their names in JSON and CSV.
pub const ALL: [(&str, Figure); 28] = [
    ("records", RECORDS),
    ("core_seconds", |t| t.in_unit(CoreSeconds, 1, WithCores)),
    ("core_hours", CORE_HOURS),
    ("measured_core_hours", MEASURED_CORE_HOURS),
    ("cpu_hours", CPU_HOURS),
    ("cpu_efficiency", CPU_EFFICIENCY),
    ("cpu_coverage", CPU_COVERAGE),
    ("memory_gib_hours", GIB_HOURS),
    ("measured_memory_gib_hours", |t| t.in_unit(MibSecondsWithPeak, GIB_HOUR, WithPeak)),
    ("peak_memory_gib_hours", PEAK_GIB_HOURS),
    ("memory_efficiency", MEMORY_EFFICIENCY),
    ("memory_coverage", MEMORY_COVERAGE),
    ("gpu_hours", GPU_HOURS),
    ("energy_kwh", ENERGY),
    ("energy_coverage", ENERGY_COVERAGE),
    ("co2_kg", CO2),
    ("co2_coverage", CO2_COVERAGE),
    ("spare_core_hours", SPARE_CORE_HOURS),
    ("spare_memory_gib_hours", SPARE_GIB_HOURS),
    ("spare_energy_kwh", SPARE_ENERGY),
    ("spare_co2_kg", SPARE_CO2),
    ("records_without_cores", |t| t.lacking(Some(WithCores))),
    ("records_without_cpu_time", |t| t.lacking(Some(WithCpu))),
    ("records_without_memory", |t| t.lacking(Some(WithMemory))),
    ("records_without_peak_memory", |t| t.lacking(Some(WithPeak))),
    ("records_without_gpus", |t| t.lacking(Some(WithGpus))),
    ("records_without_energy", |t| t.lacking(Some(WithEnergy))),
    ("records_without_co2", |t| t.lacking(Some(WithCarbon))),
];

pub const FORMULAS: [&str; 8] = [
    "Core, GiB and GPU hours = the amount that a record held × its hours within the period.",
    "CPU hours = a job's CPU time × the part of its run within the period. Peak GiB hours = its peak memory × its hours.",
    "Efficiency = CPU hours ÷ core hours, or peak GiB hours ÷ GiB hours, summed over the records that have both.",
    "Coverage = the core hours of the records that have the figure ÷ all core hours.",
    "kWh = core hours × watts per core × PUE ÷ 1000. It is an estimate, without idle nodes and GPUs.",
    "kg CO₂ = kWh × grams of CO₂ per kWh ÷ 1000.",
    "A right-sized job has CPU time ÷ run time cores, rounded up and at least 1, and 1.2 × its peak memory.",
    "Spare = what jobs held above their right size. It is the most that could be saved: a job may need its cores in bursts.",
];

impl Totals {
    pub fn get(&self, sum: Sum) -> &BigUint {
        &self.0[sum as usize]
    }

    pub fn add<const N: usize>(&mut self, amounts: [(Sum, u128); N]) {
        amounts.into_iter().for_each(|(sum, amount)| self.0[sum as usize] += amount);
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| *ours += theirs);
    }

    /// For the totals of one cluster, once all its records are in.
    pub fn apply(&mut self, energy: &Energy) {
        let big = |number: Decimal| BigUint::from(number.millionths().unsigned_abs());
        let power = big(energy.watts_per_core) * big(energy.pue);
        let carbon = energy.grams_co2_per_kwh.map(|grams| &power * big(grams));
        let kinds = [
            (Some(power), [WithEnergy, EnergyCovered, WithSpareEnergy, Work, SpareWork]),
            (carbon, [WithCarbon, CarbonCovered, WithSpareCarbon, Carbon, SpareCarbon]),
        ];
        for (rate, [with, covered, with_spare, all, spare]) in kinds {
            let Some(rate) = rate else { continue };
            for (sum, like) in [(with, WithCores), (covered, CoreSeconds), (with_spare, WithCpu)] {
                self.0[sum as usize] = self.get(like).clone();
            }
            self.0[all as usize] = self.get(CoreSeconds) * &rate;
            self.0[spare as usize] = self.get(SpareCoreSeconds) * &rate;
        }
    }

    /// The number of records, less those that `with` counts.
    pub fn lacking(&self, with: Option<Sum>) -> Option<Decimal> {
        let having = with.map_or(&BigUint::ZERO, |with| self.get(with)).clone();
        ratio(&(self.get(Records) - having), &1_u32.into())
    }

    /// Unknown if there are records, and none of them has the figure.
    fn in_unit(&self, sum: Sum, unit: u128, with: Sum) -> Option<Decimal> {
        let is_known = self.get(with).bits() > 0 || self.get(Records).bits() == 0;
        ratio(self.get(sum), &unit.into()).filter(|_| is_known)
    }
}

/// To the nearest millionth.
fn ratio(above: &BigUint, below: &BigUint) -> Option<Decimal> {
    let millionths =
        (below.bits() > 0).then(|| (above * MILLION as u128 + below / 2_u32) / below)?;
    i128::try_from(millionths).ok().map(Decimal::from_millionths)
}
