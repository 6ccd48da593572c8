//! Short histories, written out, for defects that need more than the planner to show.

use fairsync_engine::source::Loaded;
use fairsync_model::Value;

use crate::cluster::Fault;
use crate::event::{Event, Order};
use crate::host::Host;
use crate::site::Site;
use crate::slot::{DRONES, Key, SHARE, SITE, number};
use crate::world::{HOUR, Shared};

const KEY: Key = Key { slot: SHARE, group: "a" };

impl Site {
    async fn starting_at(value: i64) -> Self {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut site = Self::new(Shared::new(Host::allowing_all(), &mut rng), rng).await;
        site.happen(Event::Drift(KEY, Value::whole(value))).await;
        site.want(value).await;
        site
    }

    /// Commits a value, runs a cycle, and gives what the cluster then has.
    async fn want(&mut self, value: i64) -> i64 {
        let rule = format!(
            "{{name: share, kind: fixed, obs: slurm, set: account.fairshare, \
             values: {{a: {value}}}, guards: {{decrease_after: 2h}}}}"
        );
        self.commit_rule(&rule).await
    }

    async fn commit_rule(&mut self, rule: &str) -> i64 {
        let text = format!(
            "version: 1\nsite: {SITE}\ngroups: {{a: {{}}}}\nclusters: {{slurm: {{kind: slurm}}}}\nrules: [{rule}]"
        );
        let mut commit = Loaded::new(format!("[{rule}]"));
        commit.revision.files.insert("site.yaml".to_owned(), text);
        self.reconciler.adopt(commit.accept(None).unwrap());
        self.cycle().await;
        number(&self.world.get().values[&KEY]).unwrap()
    }

    fn an_hour_later(&mut self) -> &mut Self {
        self.world.get().clock.pass(HOUR);
        self
    }
}

#[tokio::test]
async fn a_recovery_that_cannot_be_written_still_restarts_the_wait_for_a_decrease() {
    for obstacle in [
        Event::Break("slurm", Fault::RefusesWrites),
        Event::Break("slurm", Fault::Down),
        Event::Suspend { rule: None, lasts: Some(HOUR) },
    ] {
        let mut site = Site::starting_at(500).await;
        assert_eq!(site.want(100).await, 500);
        site.an_hour_later().happen(obstacle.clone()).await;
        assert_eq!(site.want(600).await, 500);
        site.an_hour_later().happen(Event::Heal).await;
        assert_eq!(site.want(100).await, 500, "{obstacle:?}");
        assert_eq!(site.an_hour_later().an_hour_later().want(100).await, 100);
    }
}

#[tokio::test]
async fn a_write_that_is_settled_late_brings_no_old_wait_back() {
    let mut site = Site::starting_at(500).await;
    site.want(100).await;
    site.happen(Event::Drift(KEY, Value::whole(1))).await;
    site.happen(Event::Break("slurm", Fault::DownAfterWrite)).await;
    site.want(100).await;
    site.an_hour_later().want(600).await;
    site.an_hour_later().happen(Event::Heal).await;
    assert_eq!(site.want(100).await, 500);
}

#[tokio::test]
async fn repairs_under_a_clock_that_was_ahead_do_not_show_another_writer_for_good() {
    let mut site = Site::starting_at(500).await;
    site.happen(Event::Skew(1_000 * HOUR)).await;
    for repairs in 1..=3 {
        site.happen(Event::Drift(KEY, Value::whole(1))).await;
        assert_eq!(site.cycle().await.unwrap().contested.len(), repairs / 3);
    }
    site.happen(Event::Skew(0)).await;
    assert_eq!(site.cycle().await.unwrap().contested, []);
}

#[tokio::test]
async fn an_order_among_changes_to_accounts_keeps_a_pool_from_getting_its_new_value() {
    for order in [Order::Suspend(HOUR), Order::Stop] {
        let mut site = Site::starting_at(500).await;
        let text = format!(
            "version: 1\nsite: {SITE}\ngroups: {{a: {{}}}}\nclusters: {{hpc: {{kind: slurm}}, pool: {{kind: cobald}}}}\n\
             rules: [{{name: teams, kind: accounts, target: hpc}}, \
             {{name: drones, kind: fixed, obs: pool, set: pool.max_cores, values: {{a: 8}}}}]"
        );
        let mut commit = Loaded::new("accounts".to_owned());
        commit.revision.files.insert("site.yaml".to_owned(), text);
        site.reconciler.adopt(commit.accept(None).unwrap());
        site.happen(Event::Interrupt(0, order)).await;
        site.cycle().await;
        let state = site.ledger.state(SITE).await.unwrap();
        assert_eq!(site.world.get().accounts.calls, 1);
        assert!(
            !state.owned.contains_key(&Key { slot: DRONES, group: "a" }.in_ledger()),
            "{order:?}"
        );
    }
}

#[tokio::test]
async fn a_rollback_passes_over_an_entry_from_the_future_or_is_refused() {
    let mut site = Site::starting_at(500).await;
    site.happen(Event::Skew(1_000 * HOUR)).await;
    site.an_hour_later().want(600).await;
    site.happen(Event::Skew(0)).await;
    for value in [700, 800] {
        site.an_hour_later().want(value).await;
    }
    for (cycles, value) in [(3, 800), (1, 700)] {
        site.happen(Event::Rollback { cycles, rule: None }).await;
        assert_eq!(number(&site.world.get().values[&KEY]), Some(value));
    }
}

#[tokio::test]
async fn a_rollback_reaches_back_over_a_time_in_which_a_setting_was_released() {
    let mut site = Site::starting_at(500).await;
    site.an_hour_later().commit_rule("").await;
    site.happen(Event::Drift(KEY, Value::whole(7))).await;
    assert_eq!(site.an_hour_later().want(600).await, 600);
    site.happen(Event::Rollback { cycles: 2, rule: None }).await;
    assert_eq!(number(&site.world.get().values[&KEY]), Some(500));
}
