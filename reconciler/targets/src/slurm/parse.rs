//! The output of Slurm's clients. What is not understood is an error, never a zero.

use std::collections::BTreeMap;

use fairsync_model::text::excerpt;
use fairsync_model::{Decimal, Demand, INHERITED, PARENT, UNLIMITED, Value};

type Values = BTreeMap<String, Value>;

pub(super) fn unexpected(program: &str, line: &str) -> String {
    format!("{program} printed something unexpected: `{}`", excerpt(line, 120))
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty())
}

/// A whole number, or one with a binary suffix: 2K is 2048.
fn number(text: &str) -> Option<Value> {
    let units = [("K", 10), ("k", 10), ("M", 20), ("G", 30), ("", 0)];
    let (digits, shift) =
        units.into_iter().find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)))?;
    let number = digits.parse::<Decimal>().ok()?.millionths().checked_mul(1 << shift)?;
    Some(Decimal::from_millionths(number)).filter(|number| number.is_whole()).map(Value::Number)
}

pub fn partitions(text: &str, key: &str) -> Result<Values, String> {
    let partition = |line: &str| {
        let field =
            |key| line.split(' ').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
        let found = field("PartitionName").zip(field(key).and_then(number));
        found
            .map(|(name, value)| (name.to_owned(), value))
            .ok_or_else(|| unexpected("scontrol", line))
    };
    lines(text).filter(|line| !line.starts_with("No partitions")).map(partition).collect()
}

/// Each account's own row, which has no user. `read` is given its parent, fairshare and GrpTRES.
fn accounts<T>(
    text: &str,
    cluster: &str,
    read: impl Fn(&str, &str, &str) -> Option<T>,
) -> Result<BTreeMap<String, T>, String> {
    let mut values = BTreeMap::new();
    for line in lines(text) {
        // Some clients indent nested accounts.
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        let &[row_cluster, account, user, _partition, parent, share, limits] = &cells[..] else {
            return Err(unexpected("sacctmgr", line));
        };
        if user.is_empty() && row_cluster.eq_ignore_ascii_case(cluster) {
            values.insert(
                account.to_lowercase(),
                read(parent, share, limits).ok_or_else(|| unexpected("sacctmgr", line))?,
            );
        }
    }
    if values.is_empty() {
        return Err(format!(
            "sacctmgr shows no account on `{cluster}`; is it registered, and may this user see it?"
        ));
    }
    Ok(values)
}

pub fn fairshares(text: &str, cluster: &str) -> Result<Values, String> {
    accounts(text, cluster, |_, share, _| {
        if share == PARENT { Some(Value::parse(PARENT)) } else { number(share) }
    })
}

/// By account, the one above it.
pub fn parents(text: &str, cluster: &str) -> Result<BTreeMap<String, String>, String> {
    let mut parents = accounts(text, cluster, |parent, _, _| Some(parent.to_lowercase()))?;
    parents.retain(|_, parent| !parent.is_empty());
    Ok(parents)
}

pub fn core_limits(text: &str, cluster: &str) -> Result<Values, String> {
    accounts(text, cluster, |_, _, limits| {
        let cores = limits.split(',').find_map(|limit| limit.strip_prefix("cpu="));
        cores.map_or(Some(Value::parse(UNLIMITED)), number)
    })
}

/// Of rows that have the priority in place of the fairshare.
pub(super) fn account_priorities(text: &str, cluster: &str) -> Result<Values, String> {
    accounts(text, cluster, |_, priority, _| {
        if priority.is_empty() { Some(Value::parse(INHERITED)) } else { number(priority) }
    })
}

/// Of rows that have the QOS and the default one in place of the last two fields.
pub(super) fn account_qos(text: &str, cluster: &str) -> Result<Values, String> {
    accounts(text, cluster, |_, list, default| Some(Value::of_qos(list, default)))
}

/// By account and by reason, the pending jobs among the lines that [`demand`] reads.
pub(super) fn reasons(text: &str) -> BTreeMap<String, BTreeMap<String, u64>> {
    let mut all = BTreeMap::<String, BTreeMap<String, u64>>::new();
    for line in lines(text) {
        if let [account, "PD", _, reason] =
            line.splitn(4, '|').map(str::trim).collect::<Vec<_>>()[..]
        {
            // After a comma come the names of nodes.
            let reason = excerpt(reason.split(',').next().unwrap_or(reason), 60);
            *all.entry(account.to_lowercase()).or_default().entry(reason).or_default() += 1;
        }
    }
    all
}

/// Each account's RawUsage, from sshare's lines of `account|user|usage`.
pub(super) fn raw_usage(text: &str) -> Result<BTreeMap<String, Decimal>, String> {
    let row = |line: &str| match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        [account, "", usage] => Some(
            usage
                .parse()
                .ok()
                .map(|usage| (account.to_lowercase(), usage))
                .ok_or_else(|| unexpected("sshare", line)),
        ),
        [_, _, _] => None,
        _ => Some(Err(unexpected("sshare", line))),
    };
    lines(text).filter_map(row).collect()
}

/// By account, from squeue's lines of `account|state|cores|reason`. A job waits if only its place
/// in the queue, or the account's core limit, keeps it from starting.
pub(super) fn demand(text: &str) -> Result<BTreeMap<String, Demand>, String> {
    const WAITING: [&str; 4] = ["Priority", "Resources", "None", "AssocGrpCpuLimit"];
    let mut demand = BTreeMap::<String, Demand>::new();
    for line in lines(text) {
        let cells: Vec<&str> = line.splitn(4, '|').map(str::trim).collect();
        let &[account, state, cores, reason] = &cells[..] else {
            return Err(unexpected("squeue", line));
        };
        let cores = number(cores).and_then(|cores| i64::try_from(cores.number()?.rounded()).ok());
        let cores = cores.ok_or_else(|| unexpected("squeue", line))?;
        let own = demand.entry(account.to_lowercase()).or_default();
        if state != "PD" {
            own.running = own.running.saturating_add(cores);
        } else if WAITING.contains(&reason) || reason.starts_with("Nodes required for job are") {
            own.idle = own.idle.saturating_add(cores);
        }
    }
    Ok(demand)
}

pub fn qos_priorities(text: &str) -> Result<Values, String> {
    let qos = |line: &str| {
        let found = line
            .split_once('|')
            .and_then(|(name, priority)| Some((name.to_lowercase(), number(priority)?)));
        found.ok_or_else(|| unexpected("sacctmgr", line))
    };
    lines(text).map(qos).collect()
}

/// Allocated and idle cores, from lines of `node|allocated/idle/other/total|state+flag`. A node has
/// a line for each of its partitions.
pub fn usable_cores(text: &str) -> Result<i64, String> {
    let node = |line| {
        let mut cells = str::split(line, '|').map(str::trim);
        let (name, counts, state) = (cells.next()?, cells.next()?, cells.next().unwrap_or(""));
        let mut counts = counts.split('/').map(|count| count.parse::<u32>().ok().map(i64::from));
        let cores = counts.next()?? + counts.next()??;
        // From 23.02, sinfo lists a cloud node that does not exist now, and calls its cores idle.
        let has = |flag: &str| state.split('+').any(|own| own.eq_ignore_ascii_case(flag));
        let is_absent = has("cloud") && (has("powered_down") || has("powering_down"));
        Some((name, if is_absent { 0 } else { cores }))
    };
    let nodes = lines(text).map(|line| node(line).ok_or_else(|| unexpected("sinfo", line)));
    Ok(nodes.collect::<Result<BTreeMap<_, _>, _>>()?.values().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(values: Result<Values, String>) -> String {
        values
            .unwrap()
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn a_job_that_is_held_or_depends_on_another_does_not_wait() {
        let queue = "Hep|R|8|None\nhep|PD|4|Priority\nhep|PD|2|Dependency\nbio|PD|1|JobHeldUser\n";
        let demand = demand(queue).unwrap();
        assert_eq!(
            [demand["hep"], demand["bio"]],
            [Demand { running: 8, idle: 4 }, Demand::default()]
        );
    }

    #[test]
    fn raw_usage_is_the_accounts_and_not_their_users() {
        let usage = raw_usage("root||70\n root|root|0\n hep||70\n  hep|ann|5\n").unwrap();
        assert_eq!(
            usage,
            [("hep".into(), Decimal::whole(70)), ("root".into(), Decimal::whole(70))].into()
        );
    }

    #[test]
    fn captured_partitions_are_read() {
        let text = include_str!("../../fixtures/scontrol-partition-oneline.txt");
        assert_eq!(
            shown(partitions(text, "PriorityJobFactor")),
            "atlher=65533 atljak=300 atlpr=100 atlsch=200"
        );
        assert_eq!(shown(partitions(text, "PriorityTier")), "atlher=1 atljak=1 atlpr=2 atlsch=1");
    }

    #[test]
    fn only_the_accounts_own_rows_on_this_cluster_count() {
        let (_header, text) =
            include_str!("../../fixtures/sacctmgr-assoc.txt").split_once('\n').unwrap();
        assert_eq!(
            shown(fairshares(text, "lab")),
            "atlher=56 atljak=20 atlpr=3 atlsch=parent root=1"
        );
        assert_eq!(
            shown(core_limits(text, "lab")),
            "atlher=100 atljak=unlimited atlpr=0 atlsch=unlimited root=unlimited"
        );
    }

    #[test]
    fn indented_nested_accounts_are_all_read() {
        let text = "lab|root||||1|\nlab| atlas|||root|5|\nlab|  atlas_prod|||atlas|7|cpu=2K\n";
        assert_eq!(shown(fairshares(text, "lab")), "atlas=5 atlas_prod=7 root=1");
        assert_eq!(
            shown(core_limits(text, "lab")),
            "atlas=unlimited atlas_prod=2048 root=unlimited"
        );
    }

    #[test]
    fn strange_output_is_an_error() {
        assert!(partitions("PartitionName=a PriorityTier=1", "PriorityJobFactor").is_err());
        assert!(fairshares("", "lab").is_err());
        assert!(qos_priorities("normal|").is_err());
    }

    #[test]
    fn a_node_counts_once_and_only_its_usable_cores() {
        assert_eq!(usable_cores("n1|1/3/0/4\nn1|1/3/0/4\nn2|0/0/8/8\n"), Ok(4));
    }

    #[test]
    fn a_cloud_node_counts_only_while_it_exists() {
        let text = "up|1/0/0/1|allocated+cloud\nasleep|0/2/0/2|idle+powered_down\n\
            gone|0/4/0/4|idle+cloud+powered_down\ngoing|0/8/0/8|idle+cloud+powering_down\n";
        assert_eq!(usable_cores(text), Ok(3));
    }
}
