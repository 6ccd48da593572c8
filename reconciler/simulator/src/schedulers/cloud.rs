//! A cloud under CSV2: a group starts VMs only while the cores of all are within its softmax.
//! Or one with hard quotas alone, where whoever was refused tries again until there is room.

use fairsync_model::{Csv2Setting, KubernetesSetting, OpenstackSetting, Time};

use super::pool::{Pool, Task};
use super::queue::Queue;
use super::scheduler::Scheduler;
use super::values::Values;
use crate::Resources;

const SOFTMAX: &str = Csv2Setting::Softmax.name();
const CTL: &str = Csv2Setting::Ctl.name();
pub const SETTINGS: [&str; 2] = [SOFTMAX, CTL];
pub const NAMESPACES: [&str; 1] = [KubernetesSetting::Cpu.name()];
pub const PROJECTS: [&str; 1] = [OpenstackSetting::Cores.name()];

pub struct Cloud {
    cores: i64,
    tenants: Vec<Tenant>,
}

#[derive(Clone, Default)]
struct Tenant {
    queue: Queue,
    softmax: i64,
    /// The most cores of its own.
    ctl: i64,
}

impl Cloud {
    pub fn new(groups: usize, cores: i64) -> Self {
        Self { cores, tenants: vec![Tenant::default(); groups + 1] }
    }
}

impl Scheduler for Cloud {
    fn configure(&mut self, values: &Values, _: Time) {
        for (group, tenant) in self.tenants.iter_mut().enumerate() {
            // CSV2 writes no limit as -1.
            let limit = |setting| {
                let limit = values.number(setting, group).filter(|&limit| limit >= 0.0);
                limit.map_or(self.cores, |limit| (limit as i64).min(self.cores))
            };
            let own = limit(CTL).min(limit(NAMESPACES[0])).min(limit(PROJECTS[0]));
            (tenant.softmax, tenant.ctl) = (limit(SOFTMAX), own);
        }
    }

    fn submit(&mut self, task: Task) {
        self.tenants[task.group].queue.push(task);
    }

    fn schedule(&mut self, pool: &mut Pool, now: i64) {
        loop {
            let in_use = self.cores - pool.free.cores;
            let offers = self.tenants.iter().zip(&pool.demand).filter_map(|(tenant, own)| {
                let cores = (tenant.softmax - in_use).min(tenant.ctl - own.running);
                tenant.queue.oldest_within(Resources { cores, ..pool.free })
            });
            let Some(&task) = offers.min_by_key(|task| (task.submit, task.job)) else { return };
            self.tenants[task.group].queue.remove(&task);
            pool.start(task, now);
        }
    }
}
