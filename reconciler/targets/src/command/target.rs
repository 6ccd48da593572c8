//! Running the programs of each setting, and reading what they print.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use fairsync_model::text::excerpt;
use fairsync_model::{ClusterKind, ClusterSnapshot, Decimal, Fault, Reading, Value};

use crate::process::{Runner, find_program};
use crate::target::Driver;
use crate::{Scope, Write};

/// The argument lists of one setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Programs {
    /// Prints a line `OBJECT VALUE` for every object.
    pub observe: Vec<String>,
    /// Sets one object; `{object}` and `{value}` are filled in.
    pub apply: Vec<String>,
}

pub struct Command {
    runner: Runner,
    settings: BTreeMap<String, Programs>,
}

impl Command {
    pub fn new(settings: BTreeMap<String, Programs>, time_limit: Duration) -> Self {
        Self { runner: Runner::new(time_limit), settings }
    }

    fn programs(&self, setting: &str) -> Result<&Programs, Fault> {
        self.settings.get(setting).ok_or_else(|| {
            Fault::misconfigured(format!("the host config defines no setting {setting} for it"))
        })
    }

    async fn read(&self, setting: &str) -> Result<BTreeMap<String, Value>, Fault> {
        let (program, arguments) = self
            .programs(setting)?
            .observe
            .split_first()
            .ok_or_else(|| Fault::misconfigured("`observe` is empty"))?;
        let text = self.runner.run(program, arguments).await?;
        parse(&text).map_err(|problem| Fault::refused(format!("`{program}` {problem}")))
    }

    fn arguments(&self, write: &Write) -> Result<Vec<String>, Fault> {
        // Neither can then pass for an option, or for a placeholder.
        let value = write.value.to_string();
        ClusterKind::Command.check_object(&write.object).map_err(Fault::refused)?;
        ClusterKind::Command
            .check_object(
                value
                    .strip_prefix('-')
                    .filter(|_| write.value.number().is_some())
                    .unwrap_or(&value),
            )
            .map_err(Fault::refused)?;
        let fill =
            |word: &String| word.replace("{object}", &write.object).replace("{value}", &value);
        Ok(self.programs(&write.setting)?.apply.iter().map(fill).collect())
    }
}

#[async_trait]
impl Driver for Command {
    async fn snapshot(&self, scope: &Scope) -> Result<ClusterSnapshot, Fault> {
        let mut snapshot = ClusterSnapshot::default();
        for setting in &scope.settings {
            let reading = match self.read(setting).await {
                Ok(values) => Reading { values, ..Reading::default() },
                Err(fault) => fault.into(),
            };
            snapshot.settings.insert(setting.clone(), reading);
        }
        Ok(snapshot)
    }

    async fn send(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), Fault>> {
        self.runner.try_each(writes.iter().map(|write| self.arguments(write)).collect()).await
    }

    async fn may_write(&self, _: &ClusterSnapshot, setting: &str) -> Result<(), Fault> {
        let program = self.programs(setting)?.apply.first();
        find_program(program.ok_or_else(|| Fault::misconfigured("`apply` is empty"))?)
            .map_err(Fault::misconfigured)
    }
}

/// What an `observe` program prints.
pub fn parse(text: &str) -> Result<BTreeMap<String, Value>, String> {
    let mut values = BTreeMap::new();
    for line in
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let words: Vec<&str> =
            line.split([' ', '\t', '=']).filter(|word| !word.is_empty()).collect();
        let &[object, value] = &words[..] else {
            return Err(format!("printed `{}`, and not `OBJECT VALUE`", excerpt(line, 120)));
        };
        if values.insert(object.to_owned(), quantity(value)).is_some() {
            return Err(format!("printed `{}` twice", excerpt(object, 60)));
        }
    }
    // A tool that fails in silence must not look like a system with no objects.
    if values.is_empty() { Err("printed nothing".to_owned()) } else { Ok(values) }
}

/// Systems rewrite what they are given: 1000 comes back as `1k`, `1K` or `1e3`, and 0.5 as `500m`.
fn quantity(text: &str) -> Value {
    let usual = text.strip_suffix('K').map_or(text.to_owned(), |number| format!("{number}k"));
    Decimal::from_quantity(&usual).map_or_else(|| Value::Word(excerpt(text, 128)), Value::Number)
}

#[cfg(test)]
mod tests {
    use fairsync_model::FaultKind::{Misconfigured, Passing, Refused};

    use super::*;
    use crate::Target;

    #[tokio::test]
    async fn a_failed_reading_and_a_failed_write_say_their_kind() {
        let down = ["sh", "-c", "echo Unable to contact slurm controller; exit 1"];
        for (words, kind) in
            [(&["false"][..], Refused), (&["/no/such/program"], Misconfigured), (&down, Passing)]
        {
            let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
            let programs = Programs { observe: words.clone(), apply: words };
            let target = Command::new([("a".into(), programs)].into(), Duration::from_secs(60));
            let seen =
                target.observe(&Scope { settings: ["a".into()].into(), ..Scope::default() }).await;
            assert_eq!(seen.outage().unwrap().kind, kind);
            let write = Write { setting: "a".into(), object: "b".into(), value: Value::whole(1) };
            let sent = target.try_write(&seen, &[write.clone(), write]).await;
            let faults: Vec<Fault> = sent.into_iter().map(Result::unwrap_err).collect();
            assert_eq!([faults[0].kind, faults[1].kind], [kind; 2]);
            assert_eq!(faults[1].message.starts_with("not tried"), kind != Refused);
        }
    }

    #[test]
    fn values_are_compared_as_numbers() {
        let values =
            parse("# quota\na 1k\nb=0.33333333\nc\t1.5Ki\nd 1e3\ne none\nf NaN\ng 102800m\nh 2K\n")
                .unwrap();
        let shown: Vec<String> = values.values().map(Value::to_string).collect();
        assert_eq!(shown, ["1000", "0.333333", "1536", "1000", "none", "NaN", "102.8", "2000"]);
    }

    #[test]
    fn unclear_output_is_an_error() {
        for text in ["", "\n# nothing\n", "a", "a 1 2", "a 1\na 2"] {
            assert!(parse(text).is_err(), "{text:?}");
        }
    }
}
