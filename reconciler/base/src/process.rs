//! Running a program: an argument list, no shell, a time limit.

use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

use fairsync_model::bytes::append;
use fairsync_model::text::excerpt;
use fairsync_model::{Fault, FaultKind};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// The most that a program may print, on each stream.
const MOST_OUTPUT: usize = 256 << 20;
/// Only the start of a complaint is ever shown.
const KEPT_OF_STDERR: usize = 64 << 10;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("`{0}` was not found; install it, or add its directory to PATH")]
    NotFound(String),
    #[error("cannot run `{program}`: {cause}")]
    Io { program: String, cause: std::io::Error },
    #[error("`{program}` did not answer within {} s", limit.as_secs())]
    TimedOut { program: String, limit: Duration },
    #[error("`{program}` failed ({status}): {said}")]
    Exited { program: String, status: std::process::ExitStatus, said: String },
}

#[derive(Clone, Debug)]
pub struct Runner {
    pub time_limit: Duration,
    /// Variables to set, or with no value to remove.
    pub environment: Vec<(OsString, Option<OsString>)>,
}

/// Ends a program's whole process group, unless it has ended by itself.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(pid) = self.0 {
            // It may be gone already, which is as good.
            let _ = kill_process_group(pid, Signal::KILL);
        }
    }
}

impl Runner {
    pub fn new(time_limit: Duration) -> Self {
        Self { time_limit, environment: Vec::new() }
    }

    /// What the program printed, if it succeeded.
    pub async fn run<A: AsRef<str>>(
        &self,
        program: &str,
        arguments: &[A],
    ) -> Result<String, Failure> {
        self.feed(program, arguments, b"").await
    }

    /// Like [`Runner::run`], with `input` on standard input.
    pub async fn feed<A: AsRef<str>>(
        &self,
        program: &str,
        arguments: &[A],
        input: &[u8],
    ) -> Result<String, Failure> {
        self.accepting(&[0], program, arguments, input).await
    }

    /// Like [`Runner::feed`], for a program that succeeds with any of `codes`.
    pub async fn accepting<A: AsRef<str>>(
        &self,
        codes: &[i32],
        program: &str,
        arguments: &[A],
        input: &[u8],
    ) -> Result<String, Failure> {
        let arguments: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
        tracing::debug!(program, ?arguments, "running");
        let mut command = self.command(program, &arguments);
        let program = program.to_owned();
        let mut child = command.spawn().map_err(|cause| match cause.kind() {
            std::io::ErrorKind::NotFound => Failure::NotFound(program.clone()),
            _ => Failure::Io { program: program.clone(), cause },
        })?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feeding = async {
            if let Some(mut stdin) = stdin {
                // A program that does not read its input shows that in its exit status.
                let _ = stdin.write_all(input).await;
            }
            Ok(())
        };
        let running = async {
            let ((), stdout, stderr) = tokio::try_join!(
                feeding,
                collect(stdout, MOST_OUTPUT),
                collect(stderr, KEPT_OF_STDERR)
            )?;
            Ok((child.wait().await?, stdout, stderr))
        };
        let (status, stdout, stderr) = match tokio::time::timeout(self.time_limit, running).await {
            Ok(Ok(ended)) => ended,
            Ok(Err(cause)) => return Err(Failure::Io { program, cause }),
            Err(_) => return Err(Failure::TimedOut { program, limit: self.time_limit }),
        };
        group.0 = None;
        if status.code().is_some_and(|code| codes.contains(&code)) {
            return Ok(stdout);
        }
        let words: Vec<&str> =
            stderr.split_whitespace().chain(stdout.split_whitespace()).take(100).collect();
        let said =
            if words.is_empty() { "no message".to_owned() } else { excerpt(&words.join(" "), 400) };
        Err(Failure::Exited { program, status, said })
    }

    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A child must not speak to systemd in the daemon's name.
        command.env_remove("NOTIFY_SOCKET");
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// [`Runner::try_each`], with each fault as its message.
    pub async fn run_each(
        &self,
        commands: Vec<Result<Vec<String>, String>>,
    ) -> Vec<Result<(), String>> {
        let commands = commands.into_iter().map(|command| command.map_err(Fault::refused));
        let outcomes = self.try_each(commands.collect()).await;
        outcomes.into_iter().map(|outcome| outcome.map_err(String::from)).collect()
    }

    /// Runs commands one after another. Only a refusal concerns one command alone: after any other
    /// fault the rest are not tried, since each would end the same, and perhaps wait as long.
    pub async fn try_each(
        &self,
        commands: Vec<Result<Vec<String>, Fault>>,
    ) -> Vec<Result<(), Fault>> {
        let mut outcomes = Vec::new();
        let mut stuck: Option<Fault> = None;
        for command in commands {
            let command = crate::Halt::check().and(command);
            outcomes.push(match (stuck.clone(), command.as_deref()) {
                (Some(fault), _) => Err(fault.reworded(|why| format!("not tried, because {why}"))),
                (None, Err(fault)) => Err(fault.clone()),
                (None, Ok([])) => Err(Fault::misconfigured("the command is empty")),
                (None, Ok([program, arguments @ ..])) => {
                    let outcome = self.run(program, arguments).await.map(drop).map_err(Fault::from);
                    stuck = outcome.clone().err().filter(|fault| fault.kind != FaultKind::Refused);
                    outcome
                }
            });
        }
        outcomes
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.to_string()
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        let kind = match &failure {
            Failure::NotFound(_) => FaultKind::Misconfigured,
            Failure::Io { cause, .. } if cause.kind() == std::io::ErrorKind::PermissionDenied => {
                FaultKind::Misconfigured
            }
            Failure::Exited { said, .. } if !gave_up(said) => FaultKind::Refused,
            Failure::Io { .. } | Failure::TimedOut { .. } | Failure::Exited { .. } => {
                FaultKind::Passing
            }
        };
        Self { kind, message: failure.to_string() }
    }
}

/// Slurm's clients give up by themselves, after some ten seconds each, and exit as on a refusal.
fn gave_up(said: &str) -> bool {
    ["Socket timed out", "Unable to contact"].iter().any(|text| said.contains(text))
}

/// Checks that a program could be run, without running it.
pub fn find_program(program: &str) -> Result<(), String> {
    which::which(program).map(drop).map_err(|_| {
        format!("`{program}` is not there or not executable; install it, or mend its path")
    })
}

/// Reads to the end, and gives the first `kept` bytes.
async fn collect(stream: Option<impl AsyncRead + Unpin>, kept: usize) -> std::io::Result<String> {
    let Some(mut stream) = stream else { return Ok(String::new()) };
    let (mut bytes, mut piece, mut printed) = (Vec::new(), vec![0; 64 << 10], 0);
    while let length @ 1.. = stream.read(&mut piece).await? {
        printed += length;
        if printed > MOST_OUTPUT {
            return Err(std::io::Error::other(format!(
                "it printed more than {} MiB",
                MOST_OUTPUT >> 20
            )));
        }
        let room = kept - bytes.len();
        append(&mut bytes, &piece[..length.min(room)]);
    }
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|odd| String::from_utf8_lossy(odd.as_bytes()).into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_program_that_hangs_is_ended_and_the_rest_are_not_tried() {
        let command = |words: &[&str]| Ok(words.iter().map(|word| word.to_string()).collect());
        let commands = vec![command(&["false"]), command(&["sleep", "600"]), command(&["true"])];
        let outcomes = Runner::new(Duration::from_secs(1)).run_each(commands).await;
        let errors: Vec<String> = outcomes.into_iter().map(Result::unwrap_err).collect();
        assert_eq!(errors[0], "`false` failed (exit status: 1): no message");
        assert_eq!(errors[1], "`sleep` did not answer within 1 s");
        assert!(errors[2].starts_with("not tried"));
    }
}
