//! What a plan is compared with: the live clusters, a saved snapshot, or nothing.

use anyhow::Result;
use fairsync_engine::SavedSnapshot;

#[derive(Default, clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Observation")]
pub struct ObserveArgs {
    /// Plan on a file from `fairsync snapshot`, by path or URL; one a site, with commas between
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    snapshot: Vec<String>,
    /// Observe nothing
    #[arg(long)]
    offline: bool,
}

impl ObserveArgs {
    pub fn is_live(&self) -> bool {
        self.snapshot.is_empty() && !self.offline
    }

    /// An empty name, as an unset variable in a pipeline gives, stands for no file.
    pub async fn read(&self) -> Result<Vec<SavedSnapshot>> {
        let mut files = Vec::<SavedSnapshot>::new();
        for location in self
            .snapshot
            .iter()
            .map(|location| location.trim())
            .filter(|location| !location.is_empty())
        {
            let file = SavedSnapshot::read(location).await?;
            anyhow::ensure!(
                files.iter().all(|other| other.site != file.site),
                "two snapshots are of the site {}; give one",
                file.site
            );
            files.push(file);
        }
        Ok(files)
    }
}
