//! Synthetic jobs. Each is seeded by its stream and its hour, so any stretch of time has the same
//! ones, however it is cut into polls.

use std::f64::consts::TAU;

use fairsync_model::{
    CORES, Component, GPUS, GROUP_ID, MEMORY, Record, SITE_ID, SUBMIT_TIME, Score, Span,
    TIME_LIMIT, Time, stamp,
};
use fastrand::Rng;

use super::example::Stream;

const HOUR: u32 = 3_600;
const MIB_PER_CORE: i64 = 2_048;

pub struct Job {
    pub id: String,
    pub site_id: &'static str,
    /// What a scheduler knows of it.
    pub request: fairsync_simulator::Job,
    pub start: Option<Time>,
    /// What is known once it has ended.
    measured: [Component; 2],
}

/// Those that are submitted from `from` on, and before `to`.
pub fn submitted(streams: &[Stream], from: Time, to: Time) -> Vec<Job> {
    let hours = from.timestamp() / i64::from(HOUR)..=to.timestamp() / i64::from(HOUR);
    let of_hour = |hour| streams.iter().zip(0..).filter_map(move |one| Job::new(one, hour));
    hours.flat_map(of_hour).filter(|job| (from..to).contains(&job.request.submit)).collect()
}

impl Job {
    fn new((stream, number): (&Stream, i64), hour: i64) -> Option<Self> {
        let mut random = Rng::with_seed((hour << 8 | number).unsigned_abs());
        // Each group has its busy weeks.
        let season = (TAU * hour as f64 / (24 * (17 + 4 * number)) as f64).sin();
        if random.f64() > stream.odds * (1.0 + 0.25 * season) {
            return None;
        }
        let submit =
            Time::from_timestamp(hour * i64::from(HOUR) + i64::from(random.u32(..HOUR)), 0)?;
        let runtime = Span::from_seconds(random.u32(4 * HOUR..16 * HOUR));
        let &(user, busy) = random.choice(stream.users)?;
        let (cores, memory) = (stream.cores, stream.cores * MIB_PER_CORE);
        let score = Score { name: "HEPscore23".to_owned(), value: 14.0 };
        let mut components = vec![
            Component { scores: vec![score], ..Component::unscored(CORES, cores) },
            Component::unscored(MEMORY, memory),
            Component::unscored(GPUS, stream.gpus),
        ];
        components.extend((stream.gpus > 0).then(|| Component::unscored("GPUs:a100", stream.gpus)));
        let meta = [(SITE_ID, stream.site_id), (GROUP_ID, stream.group), ("user_id", user)];
        let meta = meta.map(|(key, value)| (key.to_owned(), vec![value.to_owned()])).into();
        let time_limit = Some(Span::from_seconds(16 * HOUR));
        let cpu_time = cores * runtime.seconds() * 10 * (busy + random.i64(-3..=3));
        Some(Self {
            id: format!("{}-{}-{hour}", stream.site_id, stream.group),
            site_id: stream.site_id,
            request: fairsync_simulator::Job { meta, components, submit, runtime, time_limit },
            start: None,
            measured: [
                Component::unscored("TotalCPUms", cpu_time),
                Component::unscored("MaxMemory", memory * random.i64(40..90) / 100),
            ],
        })
    }

    pub fn stop(&self) -> Option<Time> {
        Some(self.start? + self.request.runtime.delta())
    }

    /// Its whole run, with no more than a scheduler knows.
    pub fn run(&self) -> Option<Record> {
        Some(Record {
            record_id: self.id.clone(),
            start_time: self.start?,
            stop_time: self.stop(),
            meta: self.request.meta.clone(),
            components: self.request.components.clone(),
        })
    }

    /// What a collector reports of it at a time.
    pub fn record(&self, at: Time) -> Option<Record> {
        let mut record = self.run()?;
        record.stop_time = record.stop_time.filter(|&stop| stop < at);
        record.components.extend(record.stop_time.iter().flat_map(|_| self.measured.clone()));
        record.meta.insert(SUBMIT_TIME.to_owned(), vec![stamp(self.request.submit)]);
        let limit = self.request.time_limit.map(|limit| vec![limit.seconds().to_string()]);
        record.meta.extend(limit.map(|limit| (TIME_LIMIT.to_owned(), limit)));
        Some(record)
    }
}
