//! `cargo bench --bench agents [-- AGENTS]`: the daemon's CPU time while a synthetic pool's agents
//! each poll once a minute over TLS, with the agent's own client. Needs `openssl` and /proc.

mod support;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fairsync_engine::config::Secret;
use fairsync_engine::remote::{Endpoint, NodePoller};
use fairsync_ledger::{Access, Ledger};
use fairsync_model::{Allotment, ClusterKind, Owned, SHARED_GROUPS, SettingKey};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep, sleep_until};

use support::{BINARY, Server};

const MINUTE: Duration = Duration::from_secs(60);
const OWNERS: [&str; 5] = ["bes", "juno", "dyw", "hxmt", "lhaaso"];

struct Worker {
    name: String,
    poller: NodePoller,
    tag: Option<String>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let agents = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(10_000);
    let names: Vec<_> = (0..agents).map(|n| format!("wn{n:05}.example.org")).collect();
    println!(
        "{:>12} {:>8} {:>7} {:>8} {:>8} {:>8} {:>8} {:>7} {:>10}",
        "credential",
        "minute",
        "polls",
        "changed",
        "seconds",
        "cores",
        "p99 ms",
        "max ms",
        "daemon MB"
    );
    for credential in ["token", "certificate"] {
        let directory = tempfile::tempdir()?;
        let file = directory.path().join("ledger.db").display().to_string();
        let ledger = Ledger::open(&file, Access::Create).await?;
        allot(&ledger, &names, 20).await?;
        let (daemon, endpoint) = start(directory.path(), credential).await?;
        let worker = |name: &String| Worker {
            name: name.clone(),
            poller: NodePoller::new(endpoint.clone(), None),
            tag: None,
        };
        let mut workers: Vec<_> = names.iter().map(worker).collect();
        for (minute, percent_shared) in [("first", 20), ("later", 25)] {
            allot(&ledger, &names, percent_shared).await?;
            sleep(Duration::from_secs(1)).await;
            let (began, spent) = (Instant::now(), daemon.cpu_seconds()?);
            let mut random = fastrand::Rng::with_seed(1);
            let due = |_| began + MINUTE.mul_f64(random.f64());
            let polls = (0..agents).map(due).zip(workers).map(|(due, one)| one.poll(due));
            let mut answers: Vec<_>;
            (workers, answers) =
                try_join_all(polls.map(tokio::spawn)).await?.into_iter().collect::<Result<_>>()?;
            sleep_until(began + MINUTE).await;
            let (seconds, spent) = (began.elapsed().as_secs_f64(), daemon.cpu_seconds()? - spent);
            answers.sort();
            let milliseconds = |rank: usize| answers[rank].0.as_secs_f64() * 1e3;
            println!(
                "{credential:>12} {minute:>8} {agents:>7} {:>8} {seconds:>8.1} {:>8.3} {:>8.1} {:>7.0} {:>10.1}",
                answers.iter().filter(|(_, changed)| *changed).count(),
                spent / MINUTE.as_secs_f64(),
                milliseconds(agents * 99 / 100),
                milliseconds(agents - 1),
                daemon.peak_megabytes()?,
            );
        }
    }
    Ok(())
}

impl Worker {
    /// Gives how long the answer took, and whether it was a new assignment. No poll may fail.
    async fn poll(mut self, due: Instant) -> Result<(Self, (Duration, bool))> {
        sleep_until(due).await;
        let answer = self.poller.poll(&self.name, self.tag.as_deref()).await;
        let new = answer.map_err(anyhow::Error::msg)?.map(|new| self.tag = new.tag);
        Ok((self, (due.elapsed(), new.is_some())))
    }
}

/// Owners hold equal blocks of nodes, and the shared ones are scattered among them.
async fn allot(ledger: &Ledger, names: &[String], percent_shared: u8) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    let mut change = ledger.change_state("lab").await?;
    for (owner, nodes) in OWNERS.into_iter().zip(names.chunks(names.len().div_ceil(OWNERS.len()))) {
        let (shared, dedicated): (BTreeSet<_>, _) =
            nodes.iter().cloned().partition(|_| random.u8(..100) < percent_shared);
        let guests = OWNERS.into_iter().filter(|other| *other != owner).map(Into::into).collect();
        let key = SettingKey {
            cluster: "pool".into(),
            setting: SHARED_GROUPS.into(),
            object: owner.into(),
        };
        let owned = Owned {
            rule: "share".into(),
            group: owner.into(),
            kind: ClusterKind::Htcondor,
            on_remove: None,
            applied: Allotment { shared, dedicated, guests }.into(),
            original: Allotment::default().into(),
            rule_digest: String::new(),
            overrides_digest: String::new(),
            memory: Default::default(),
        };
        change.state.owned.insert(key, owned);
    }
    Ok(change.commit().await?)
}

async fn start(directory: &Path, credential: &str) -> Result<(Server, Endpoint)> {
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, signer) in [("ca", ""), ("server", signed), ("agent", signed)] {
        let line = format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {signer}"
        );
        let mut openssl = Command::new("openssl");
        let made = openssl.args(line.split_whitespace()).current_dir(directory).output();
        let made = made.context("openssl")?;
        ensure!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    }
    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let config = format!(
        "site: lab\nledger: ledger.db\nstate_dir: state\nhttp:\n  listen: '{address}'\n  \
         tls: {{cert_file: server.crt, key_file: server.key, client_ca_file: ca.crt}}\n  \
         auth: {{tokens: [{{name: agents, token: {{file: token}}}}], certificates: [{{name: agent}}]}}\n"
    );
    std::fs::write(directory.join("host.yaml"), config)?;
    std::fs::write(directory.join("token"), "the-agents-token-0123456789")?;
    let mut run = Command::new(BINARY);
    run.args(["run", "--config", "host.yaml"]).current_dir(directory).stdout(Stdio::null());
    let daemon = Server(run.env("FAIRSYNC_LOG", "warn").spawn()?);
    let endpoint = Endpoint {
        url: format!("https://{address}"),
        ca_file: Some(directory.join("ca.crt")),
        token: (credential == "token").then(|| Secret::File(directory.join("token"))),
        identity: (credential == "certificate")
            .then(|| (directory.join("agent.crt"), directory.join("agent.key"))),
        time_limit: None,
    };
    let began = Instant::now();
    while let Err(why) = endpoint.check_health().await {
        ensure!(began.elapsed() < MINUTE, why);
        sleep(Duration::from_millis(100)).await;
    }
    Ok((daemon, endpoint))
}
