//! The command line that sets one value.

use fairsync_model::SlurmSetting::{
    self, AccountPriority, AccountQos, Fairshare, JobFactor, MaxCores, QosPriority, Tier,
};
use fairsync_model::{ClusterKind, Fault, INHERITED, PARENT, UNLIMITED, Value};

use crate::Write;

pub fn setting_named(name: &str) -> Result<SlurmSetting, Fault> {
    SlurmSetting::named(name)
        .ok_or_else(|| Fault::misconfigured(format!("Slurm has no setting {name}")))
}

/// Slurm alters values that are out of range and exits 0, so they are refused here.
pub fn command(cluster: &str, write: &Write) -> Result<Vec<String>, Fault> {
    let Write { setting: name, object, value } = write;
    ClusterKind::Slurm.check_object(object).map_err(Fault::refused)?;
    ClusterKind::Slurm
        .check_object(cluster)
        .map_err(|_| Fault::refused("the cluster's name is not known"))?;
    let setting = setting_named(name)?;
    let text = match value {
        _ if setting == AccountQos => qos_fields(value)?,
        Value::Number(number) if setting.spec().accepts(*number) => number.to_string(),
        Value::Word(word) if setting == Fairshare && word == PARENT => PARENT.to_owned(),
        Value::Word(word) if setting == MaxCores && word == UNLIMITED => "-1".to_owned(),
        Value::Word(word) if setting == AccountPriority && word == INHERITED => "-1".to_owned(),
        Value::Number(_) | Value::Word(_) => {
            return Err(Fault::refused(format!("Slurm does not accept {value} for {name}")));
        }
    };
    // Without `cluster=`, sacctmgr would change the account on every cluster. A QOS has no cluster.
    let account = format!("sacctmgr -i modify account where name={object} cluster={cluster} set");
    let line = match setting {
        JobFactor => format!("scontrol update PartitionName={object} PriorityJobFactor={text}"),
        Tier => format!("scontrol update PartitionName={object} PriorityTier={text}"),
        Fairshare => format!("{account} fairshare={text}"),
        AccountPriority => format!("{account} priority={text}"),
        AccountQos => format!("{account} {text}"),
        MaxCores => format!("{account} GrpTRES=cpu={text}"),
        QosPriority => format!("sacctmgr -i modify qos where name={object} set priority={text}"),
    };
    // The checks above leave no space in any name.
    Ok(line.split(' ').map(str::to_owned).collect())
}

fn qos_fields(value: &Value) -> Result<String, Fault> {
    let (list, default) =
        value.qos().ok_or_else(|| Fault::refused(format!("{value} is no QOS")))?;
    let mut names = list.split_terminator(',').chain(default.split_terminator(' '));
    names.try_for_each(|name| ClusterKind::Slurm.check_object(name)).map_err(Fault::refused)?;
    if default.contains(' ') {
        return Err(Fault::refused(format!("{value} has two default QOS")));
    }
    Ok(format!("QOS={list} DefaultQOS={}", if default.is_empty() { "-1" } else { default }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FACTOR: &str = JobFactor.name();
    const TIER: &str = Tier.name();
    const FAIRSHARE: &str = Fairshare.name();
    const MAX_CORES: &str = MaxCores.name();
    const QOS: &str = QosPriority.name();

    fn line(setting: &str, object: &str, value: &str) -> Result<String, Fault> {
        let write =
            Write { setting: setting.into(), object: object.into(), value: Value::parse(value) };
        command("lab", &write).map(|words| words.join(" "))
    }

    #[test]
    fn an_account_is_changed_on_one_cluster_only() {
        assert_eq!(
            line(MAX_CORES, "atlas", "unlimited").unwrap(),
            "sacctmgr -i modify account where name=atlas cluster=lab set GrpTRES=cpu=-1"
        );
    }

    #[test]
    fn what_slurm_would_misread_is_never_sent() {
        for (setting, object, value) in [
            (FACTOR, "a", "65534"),
            (FAIRSHARE, "a", "2147483647"),
            (FAIRSHARE, "a", "1.5"),
            (QOS, "a", "-1"),
            (QOS, "a", "parent"),
            (FAIRSHARE, "a,b", "1"),
            (FAIRSHARE, "a cluster=x", "1"),
            (TIER, "", "1"),
            (AccountQos.name(), "a", "low parent=root"),
            (AccountQos.name(), "a", "low with default low parent"),
        ] {
            assert!(line(setting, object, value).is_err(), "{setting} {object} {value}");
        }
    }
}
