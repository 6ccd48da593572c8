//! The daemon's retention, told to keep less than most rules read.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};

use fairsync_daemon::run_retention;
use fairsync_engine::ledger::HistoryFile;
use fairsync_model::{Mode, Search};
use flate2::read::GzDecoder;

use crate::site::Site;
use crate::story::Invariant;
use crate::world::{DAY, HOUR, later};

impl Site {
    /// Stores a job of `days` ago first, so that there is something to take.
    pub async fn retain(&mut self, days: i64) {
        self.store(vec![self.record(("lender", "visitor"), 1, HOUR, Some(days * DAY))]).await;
        let (before, now) = (self.stored().await, self.now());
        let policy = self.reconciler.in_force().map(|accepted| &accepted.policy);
        let run = run_retention(&self.ledger, &self.config, policy, now, &mut self.retained.1);
        Box::pin(run).await.unwrap();
        let after = self.stored().await;
        let world = &mut *self.world.get();
        let (taken, oracle) = (Vec::from_iter(before.difference(&after)), &mut world.oracle);
        oracle.story.tell(format!("  retention takes {taken:?}"));
        if self.config.mode == Mode::DryRun {
            let why = || "retention has moved records".to_owned();
            return oracle.story.require(Invariant::DryRun, taken.is_empty(), why);
        }
        if self.retained.0.replace(now).is_some_and(|last| now > later(last, 3 * DAY)) {
            oracle.story.coverage.count("retention waits after a jump");
            let why = || "it believes a clock that has jumped".to_owned();
            return oracle.story.require(Invariant::Retention, taken.is_empty(), why);
        }
        let present = now.min(world.clock.truth);
        let kept = later(present, -HOUR);
        let needed = oracle.policy.reads_since(present).map_or(kept, |since| since.min(kept));
        for id in taken {
            oracle.story.coverage.count("retention moves records");
            let stop = oracle.jobs[id].2;
            oracle.story.require(
                Invariant::Retention,
                stop.is_some_and(|stop| stop <= needed),
                || format!("job {id} stopped at {stop:?}, and usage since {needed} is needed"),
            );
        }
        if after.iter().any(|id| oracle.jobs[id].2.is_some_and(|stop| stop < later(kept, -DAY))) {
            oracle.story.coverage.count("retention keeps more for the policy");
        }
    }

    /// That must bring the whole past back.
    pub async fn import_archives(&self) {
        for file in std::fs::read_dir(self.directory.path().join("old")).unwrap() {
            let path = file.unwrap().path();
            if HistoryFile::is_named(&path) {
                self.ledger.restore_history(HistoryFile::read(&path).unwrap()).await.unwrap();
                continue;
            }
            let file = std::fs::File::open(path).unwrap();
            let lines = BufReader::new(GzDecoder::new(file)).lines();
            self.store(lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect())
                .await;
            self.world.get().count("archives are imported");
        }
        self.ledger.recall_archives().await.unwrap();
        let (horizon, stored) = (self.ledger.horizon().await.unwrap(), self.stored().await);
        let oracle = &mut self.world.get().oracle;
        let is_whole = horizon.is_none() && stored.iter().eq(oracle.jobs.keys());
        oracle.story.require(Invariant::Retention, is_whole, || {
            format!(
                "with the archives there are the jobs {stored:?}, and no usage before {horizon:?}"
            )
        });
    }

    async fn stored(&self) -> BTreeSet<String> {
        let (sender, mut batches) = tokio::sync::mpsc::channel(1_000);
        self.ledger.search(&Search::default(), sender).await.unwrap();
        std::iter::from_fn(|| batches.try_recv().ok()).flatten().map(|job| job.record_id).collect()
    }
}
