//! The agent on a worker: pulls the node's groups from the daemon, and has the startd show them.

mod attributes;
mod drop_in;
mod memory;
mod startd;

use std::path::PathBuf;
use std::time::Duration;

use fairsync_engine::Backoff;
use fairsync_engine::remote::{Endpoint, NodePoller, Tagged};
use fairsync_model::Assignment;
use fairsync_model::text::printable;

pub use attributes::{Attributes, attribute_name};
pub use memory::Memory;
pub use startd::difference as startd_difference;

use crate::signals::{Signal, Signals};
use drop_in::DropIn;
use startd::Startd;

pub struct Settings {
    pub daemon: Endpoint,
    /// Default: HTCondor's name for this host.
    pub node: Option<String>,
    pub cluster: Option<String>,
    pub attributes: Attributes,
    pub drop_in: PathBuf,
    pub state_dir: PathBuf,
}

pub struct Agent {
    poller: NodePoller,
    node: Option<String>,
    attributes: Attributes,
    drop_in: DropIn,
    memory: Memory,
    startd: Startd,
}

impl Agent {
    pub fn new(settings: Settings) -> Result<Self, String> {
        let memory = Memory::open(&settings.state_dir, &settings.drop_in)?;
        let drop_in = DropIn::at(settings.drop_in)?;
        if memory.last().is_none() {
            drop_in.refuse_foreign()?;
        }
        Ok(Self {
            poller: NodePoller::new(settings.daemon, settings.cluster),
            node: settings.node,
            attributes: settings.attributes,
            drop_in,
            memory,
            startd: Startd::new(),
        })
    }

    /// Polls until SIGTERM or SIGINT, and on SIGHUP at once. A round that is under way is finished.
    pub async fn run(mut self, interval: Duration) -> std::io::Result<()> {
        let mut signals = Signals::listen()?;
        // Up to a quarter is cut at random, which leaves `interval` on average.
        let mut jitter = Backoff::new(interval * 8 / 7, interval * 8 / 7);
        let mut before = None;
        loop {
            let outcome = self.round().await;
            match &outcome {
                _ if before.as_ref() == Some(&outcome) => {}
                Ok(summary) => tracing::info!("{summary}"),
                Err(problem) => tracing::warn!("{problem}"),
            }
            before = Some(outcome);
            tokio::select! {
                biased;
                signal = signals.receive() => if let Signal::Stop = signal { return Ok(()) },
                () = tokio::time::sleep(jitter.next_wait()) => {}
            }
        }
    }

    /// Enforces the daemon's assignment, or failing that the last one. Says what is in force.
    pub async fn round(&mut self) -> Result<String, String> {
        let outcome = match self.fetch().await {
            Ok(Some(new)) => self.adopt(new).await,
            Ok(None) => self.enforce_last().await,
            Err(why) => Err(match self.enforce_last().await {
                Ok(summary) => format!("{why}; {summary}"),
                Err(also) => format!("{why}; {also}"),
            }),
        };
        outcome.map_err(|problem| printable(&problem))
    }

    async fn fetch(&mut self) -> Result<Option<Tagged>, String> {
        let node = match &self.node {
            Some(node) => node,
            // Not at the start: a damaged drop-in stops HTCondor's tools until it is repaired.
            None => self.node.insert(self.startd.host_name().await?),
        };
        self.poller.poll(node, self.memory.last().and_then(|last| last.tag.as_deref())).await
    }

    async fn adopt(&mut self, new: Tagged) -> Result<String, String> {
        let groups = new.assignment.groups.clone();
        self.enforce(&groups).await?;
        self.memory.keep(new)?;
        Ok(describe(&groups))
    }

    async fn enforce_last(&self) -> Result<String, String> {
        let Some(last) = self.memory.last() else {
            return Ok("the node has no assignment yet".to_owned());
        };
        self.enforce(&last.assignment.groups).await.map(|()| describe(&last.assignment.groups))
    }

    async fn enforce(&self, groups: &Assignment) -> Result<(), String> {
        let (text, found) = (self.attributes.config(groups), self.drop_in.read()?);
        if found.as_ref() == Some(&text)
            && self.startd.shows(&self.attributes, groups).await.is_ok()
        {
            return Ok(());
        }
        // What is in the file may be a hand edit that no startd would start with.
        let last = self.memory.last().map(|last| self.attributes.config(&last.assignment.groups));
        if last.is_some() && found != last && found.as_ref() != Some(&text) {
            tracing::warn!("{} is not as the agent left it, and is written again", self.drop_in);
        }
        self.drop_in.install(&text, &self.startd).await?;
        let Err(why) = self.startd.reconfigure_to(&self.attributes, groups).await else {
            return Ok(());
        };
        let earlier = last.or(found);
        if earlier.as_ref() == Some(&text) {
            return Err(why);
        }
        let undone = match &earlier {
            Some(earlier) => self.drop_in.install(earlier, &self.startd).await,
            None => self.drop_in.remove(),
        };
        // A startd that cannot be reached now reads the file when it starts, or in the next round.
        let _ = self.startd.reconfigure().await;
        Err(match undone {
            Ok(()) => format!("{why}; {} was rolled back", self.drop_in),
            Err(also) => format!("{why}; the rollback failed too: {also}"),
        })
    }
}

fn describe(groups: &Assignment) -> String {
    let [owners, guests] = attributes::lists(groups);
    if guests.is_empty() {
        format!("the node is dedicated to {owners}")
    } else {
        format!("the node is owned by {owners} and shared with {guests}")
    }
}
