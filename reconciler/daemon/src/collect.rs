//! Running a collector: poll, spool, save the cursor, send. In that order, a kill loses nothing.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use fairsync_collectors::UnusableJob;
use fairsync_collectors::live::{self, Cursor, Host, Service, Watch};
use fairsync_engine::Backoff;
use fairsync_engine::config::Collector;
use fairsync_engine::spool::{Destination, Spool};
use fairsync_engine::state_file::{self, write_durably};
use fairsync_model::text::excerpt;
use fairsync_model::{
    Change, Delivery, Heartbeat, OnClash, Record, Refused, Submission, Time, now,
};

use tokio::sync::Mutex;

use crate::job_source::Clients;
use crate::lock::try_lock;

const RECORDS_A_DELIVERY: usize = 1_000;

type SaveCursor<'a> = &'a (dyn Fn(&Cursor) -> Result<(), String> + Sync);

pub struct Running<'a> {
    collector: &'a Collector,
    destination: &'a Destination,
    spool: Spool,
    cursor_file: PathBuf,
    clients: Clients<'a>,
    /// What was heard since the saved cursor. If it is lost, the server is asked for it again.
    heard: Mutex<Watch>,
}

#[async_trait]
impl Host for Running<'_> {
    async fn run(&self, program: &str, arguments: &[String]) -> Result<String, String> {
        self.clients.run(program, arguments).await
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.clients.variable(name)
    }

    async fn get(
        &self,
        service: Service,
        path: &str,
        query: &[(&str, &str)],
    ) -> Option<Result<(u16, serde_json::Value), String>> {
        self.clients.get(service, path, query).await
    }
}

impl<'a> Running<'a> {
    pub fn new(
        collector: &'a Collector,
        state_dir: &Path,
        destination: &'a Destination,
    ) -> Result<Self, String> {
        let setup = &collector.setup;
        let folder: String = form_urlencoded::byte_serialize(setup.name.as_bytes()).collect();
        Ok(Self {
            collector,
            destination,
            spool: Spool::open(state_dir, &folder)?,
            cursor_file: state_dir.join(format!("{folder}.cursor")),
            clients: Clients::of(collector),
            heard: Mutex::default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.collector.setup.name
    }

    /// Polls for ever, and tells `report` how each round went.
    pub async fn keep_polling(&self, report: impl Fn(Option<String>)) {
        let interval = self.collector.setup.interval.duration();
        let mut backoff = Backoff::new(interval, interval * 4);
        loop {
            let outcome = self.catch_up().await;
            let wait = if outcome.is_ok() {
                backoff.reset();
                interval
            } else {
                backoff.next_wait()
            };
            report(outcome.err());
            let mut heard = self.heard.lock().await;
            let listening = live::listen(&self.collector.setup, &self.clients, &mut heard, wait);
            tokio::join!(listening, tokio::time::sleep(wait));
        }
    }

    /// Reads up to the present, and gives the number of records that were news.
    pub async fn catch_up(&self) -> Result<usize, String> {
        let failed = |cause: &dyn std::fmt::Display| {
            format!("cannot use {}: {cause}", self.cursor_file.display())
        };
        let lock = try_lock(&self.cursor_file.with_extension("lock"));
        let lock = lock.map_err(|cause| failed(&cause))?;
        let _sole_reader = lock.ok_or_else(|| failed(&"another collector is using it"))?;
        let mut cursor: Cursor = match state_file::read(&self.cursor_file) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| {
                failed(&format!("{cause}; remove it to read the backlog again"))
            })?,
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Cursor::default(),
            Err(cause) => return Err(failed(&cause)),
        };
        let heard = self.heard.lock().await.clone();
        if !heard.is_unused() {
            cursor.watch = heard;
        }
        let save = |cursor: &Cursor| {
            let bytes = serde_json::to_vec(cursor).map_err(|cause| failed(&cause))?;
            write_durably(&self.cursor_file, &bytes).map_err(|cause| failed(&cause))
        };
        // What waits in the spool goes out even when the source is down.
        let read = self.read(cursor, now(), Some(&save)).await;
        self.send().await.and(read)
    }

    /// Reads a past range again, and leaves the cursor where it is.
    pub async fn read_again(&self, from: Time, to: Time) -> Result<usize, String> {
        let read = self.read(Cursor::at(from), to, None).await;
        self.send().await.and(read)
    }

    async fn read(
        &self,
        mut cursor: Cursor,
        to: Time,
        save: Option<SaveCursor<'_>>,
    ) -> Result<usize, String> {
        let (setup, mut news) = (&self.collector.setup, 0);
        loop {
            let poll = live::poll(setup, &self.clients, &cursor, to).await?;
            poll.warnings.iter().for_each(|warning| tracing::warn!("{}: {warning}", setup.name));
            let reached = poll.cursor.position.unwrap_or(to);
            let heartbeat = save.map(|_| Heartbeat {
                site_id: setup.site_id.clone(),
                collector: setup.name.clone(),
                time: reached,
            });
            // Only the collector that keeps the cursor will ever close what is open now.
            let records: Vec<_> = poll
                .records
                .into_iter()
                .filter(|record| save.is_some() || record.stop_time.is_some())
                .collect();
            news += records.len();
            self.keep(records, OnClash::Overwrite, poll.set_aside, heartbeat)?;
            save.map_or(Ok(()), |save| save(&poll.cursor))?;
            cursor = poll.cursor;
            if save.is_some() {
                self.heard.lock().await.clone_from(&cursor.watch);
            }
            if reached >= to {
                return Ok(news);
            }
        }
    }

    /// Records the job whose epilog called us. A fuller record from sacct stays as it is.
    pub async fn record_ended(&self, cluster: &str, job: u32) -> Result<(), String> {
        match live::ended_job(&self.collector.setup, self, cluster, job).await? {
            Ok(record) => self.keep(vec![record], OnClash::Keep, Vec::new(), None)?,
            Err(unusable) => self.keep(Vec::new(), OnClash::Keep, vec![unusable], None)?,
        }
        self.send().await
    }

    fn keep(
        &self,
        records: Vec<Record>,
        on_clash: OnClash,
        unusable: Vec<UnusableJob>,
        heartbeat: Option<Heartbeat>,
    ) -> Result<(), String> {
        let name = self.name();
        let refused = |UnusableJob { id, reason, body }| {
            tracing::warn!("{name}: {} is set aside: {}", excerpt(&id, 200), excerpt(&reason, 400));
            Refused {
                time: now(),
                from: name.to_owned(),
                record_id: Some(id),
                reason,
                body: excerpt(&body, 4_000),
            }
        };
        let set_aside: Vec<_> = unusable.into_iter().map(refused).collect();
        let with_records = records.chunks(RECORDS_A_DELIVERY).map(|records| Delivery {
            records: records.to_vec(),
            on_clash,
            ..Delivery::default()
        });
        let with_unusable = set_aside
            .chunks(RECORDS_A_DELIVERY)
            .map(|unusable| Delivery { set_aside: unusable.to_vec(), ..Delivery::default() });
        // The heartbeat comes last, since it vouches for all before it.
        let deliveries = with_records
            .chain(with_unusable)
            .chain(heartbeat.map(|beat| Delivery { heartbeat: Some(beat), ..Delivery::default() }));
        let submissions: Vec<_> =
            deliveries.map(|delivery| Submission::new(Change::Deliver(delivery), name)).collect();
        self.spool.push(&submissions, &mut None)
    }

    async fn send(&self) -> Result<(), String> {
        let waiting = |why| format!("records wait in the spool: {why}");
        while !self.spool.send_some(self.destination).await.map_err(waiting)? {}
        Ok(())
    }
}
