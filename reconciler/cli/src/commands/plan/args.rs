//! The flags of `plan`.

use anyhow::Result;
use fairsync_engine::forge::{Kind, MergeRequest};
use fairsync_model::Limit;

use crate::inputs::{Inputs, ObserveArgs};

/// Show what `apply` would change, or with --base what a change of policy does
#[derive(clap::Args)]
#[command(after_help = "Signs: ~ change, - release, = hold, ! failure.

Examples:
  fairsync plan --policy policies --ledger ledger.db
  fairsync plan --policy policies --records jobs.csv --offline --format json
  fairsync plan --policy . --base origin/main --snapshot published.json --format markdown")]
pub struct Args {
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// List everything that the text only counts, such as unchanged settings and small moves
    #[arg(long)]
    pub all: bool,
    /// Exit with 2 when changes are pending
    #[arg(long)]
    pub detailed_exitcode: bool,
    /// Show what `apply --ignore-guards` would do
    #[arg(long)]
    pub ignore_guards: bool,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub observe: ObserveArgs,
    #[command(flatten)]
    pub review: ReviewArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Review")]
pub struct ReviewArgs {
    /// Compare with this git revision of the policy, or another directory; without --site, for all sites
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Post the report on the pipeline's merge request, in place of our earlier one
    #[arg(long, value_name = "FORGE", num_args = 0..=1, default_missing_value = "auto")]
    comment: Option<Forge>,
    /// Exit with 1 on `release`, or on a move of more than `move=5000` or `move=20%`
    #[arg(long, value_name = "LIMIT", value_delimiter = ',')]
    pub fail_on: Vec<Limit>,
    /// Add to the text and the comment what each group would have got in the last 30 days
    #[arg(long, requires = "base")]
    pub simulate: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Forge {
    Auto,
    Gitlab,
    Github,
}

impl ReviewArgs {
    pub fn is_wanted(&self) -> bool {
        self.base.is_some() || self.comment.is_some() || !self.fail_on.is_empty()
    }

    pub fn merge_request(&self) -> Result<Option<MergeRequest>> {
        let kind = |forge| match forge {
            Forge::Auto => None,
            Forge::Gitlab => Some(Kind::Gitlab),
            Forge::Github => Some(Kind::Github),
        };
        self.comment
            .map(|forge| MergeRequest::from_environment(kind(forge)))
            .transpose()
            .map_err(anyhow::Error::msg)
    }
}
