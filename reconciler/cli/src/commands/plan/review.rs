//! `plan` as a merge request's reviewer needs it: two revisions, every site, a comment, a verdict.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fairsync_engine::config::HostConfig;
use fairsync_engine::review::{Evidence, side};
use fairsync_engine::simulation::simulate;
use fairsync_engine::source::git::read_revision;
use fairsync_engine::source::{Loaded, Source, directory};
use fairsync_model::text::count;
use fairsync_model::{Review, Side, Span, Time, now};
use fairsync_policy::{PolicySet, did_you_mean};
use fairsync_reports::review as report;
use fairsync_simulator::Study;

use super::args::{Args, Format};
use crate::inputs::{PolicyArgs, located, read_base};
use crate::{host, output};

/// Gives whether applying the policy would change anything.
pub async fn run(args: &Args) -> Result<bool> {
    let merge_request = args.review.merge_request()?;
    let config = args.inputs.policy.config.load()?;
    let (directory, head) = head(&args.inputs.policy, config.as_ref()).await?;
    let base = args.review.base.as_ref();
    let base = base.map(|reference| read_base(directory.as_deref(), reference)).transpose()?;
    let (head, base) = (head.check(), base.as_ref().map(Loaded::check));
    let chosen =
        args.inputs.policy.site.clone().or(config.as_ref().map(|config| config.site.clone()));
    let (reviews, simulated) =
        review_all(args, config.as_ref(), chosen.as_deref(), base.as_ref(), &head).await?;

    let breaches: Vec<String> =
        reviews.iter().flat_map(|review| review.breaches(&args.review.fail_on)).collect();
    let markdown = report::markdown_with(&reviews, &breaches, &simulated);
    match args.format {
        Format::Text if args.all => {
            output::text(&report::terminal_in_full(&reviews, &breaches, &simulated))?
        }
        Format::Text => output::text(&report::terminal_with(&reviews, &breaches, &simulated))?,
        Format::Json => output::json(&report::json(&reviews))?,
        Format::Markdown => output::raw(&markdown)?,
    };
    if let Some(merge_request) = merge_request {
        let topic = chosen.as_deref().unwrap_or_default();
        let posted = merge_request
            .comment(topic, &markdown)
            .await
            .map_err(|why| anyhow!("cannot comment: {why}"))?;
        tracing::info!("the comment is {}", format!("{posted:?}").to_lowercase());
    }
    if has_invalid_head(&reviews) {
        output::diagnostics(&located(&directory.unwrap_or_default(), head.diagnostics()));
        bail!("the policy is not valid");
    }
    check_settings(&reviews)?;
    ensure!(breaches.is_empty(), "{}", breaches.join("; "));
    let mut heads = reviews.iter().filter_map(|review| review.head.valid());
    Ok(heads.any(|head| head.plan.summary().has_changes()))
}

fn has_invalid_head(reviews: &[Review]) -> bool {
    reviews.iter().any(|review| matches!(review.head, Side::Invalid(_)))
}

/// Fails if the change makes any setting or object fail.
fn check_settings(reviews: &[Review]) -> Result<()> {
    let comparisons = reviews.iter().flat_map(Review::comparisons);
    let heads = reviews.iter().filter_map(|review| review.head.valid());
    let mut refused =
        heads.flat_map(|head| &head.plan.objects).filter(|one| one.approval.is_none());
    if let Some((key, error)) = refused.find_map(|one| Some((one.key(), one.error.as_ref()?))) {
        bail!("{key} would fail: {error}");
    }
    let errors: Vec<String> = comparisons.filter_map(|one| one.new_error().cloned()).collect();
    match errors.first() {
        Some(first) => bail!("{} would fail; the first: {first}", count(errors.len(), "setting")),
        None => Ok(()),
    }
}

/// The policy under review, and its directory if it has one.
async fn head(
    flags: &PolicyArgs,
    config: Option<&HostConfig>,
) -> Result<(Option<PathBuf>, Loaded)> {
    let configured =
        match config.and_then(|config| config.policy.as_ref()).map(|watch| &watch.source) {
            Some(Source::Directory(path)) => Some(path.clone()),
            Some(Source::Git(_)) | None => None,
        };
    let path = match flags.policy.clone().or(configured) {
        Some(path) if !flags.last_good => path,
        directory => return Ok((directory, flags.load(config).await?.revision.into())),
    };
    let found = directory::read(&path)?;
    // If nothing is uncommitted, the reviewer knows the revision by its commit.
    let committed = read_revision(&path, "HEAD").ok().filter(|commit| {
        commit.revision.files == found.revision.files && found.unreadable.is_empty()
    });
    Ok((Some(path), committed.unwrap_or(found)))
}

async fn review_all(
    args: &Args,
    config: Option<&HostConfig>,
    chosen: Option<&str>,
    base: Option<&PolicySet>,
    head: &PolicySet,
) -> Result<(Vec<Review>, Vec<report::Simulated>)> {
    let known: BTreeSet<&str> =
        base.into_iter().chain([head]).flat_map(PolicySet::site_names).collect();
    if let Some(site) = chosen.filter(|site| !known.contains(site) && head.is_valid()) {
        bail!("neither revision has a site `{site}`; {}", did_you_mean(site, known));
    }
    let sites = chosen.map_or(known, |site| [site].into());
    ensure!(
        sites.len() < 2 || !args.observe.is_live(),
        "the policy holds several sites, and this host is at most one; give --site, --snapshot or --offline"
    );
    let (saved, clusters) = (args.observe.read().await?, host::clusters(config));
    if let Some(stray) = saved
        .iter()
        .find(|file| chosen.is_none() && head.is_valid() && !sites.contains(&*file.site))
    {
        output::warn(&format!(
            "a snapshot is of the site {}, which the policy does not have",
            stray.site
        ));
    }
    let ledger = args.inputs.data.open_if_given(config).await?;
    let peers = args.inputs.data.peers(config);
    let at = args.inputs.at.unwrap_or_else(now);
    let (mut reviews, mut simulated) = (Vec::new(), Vec::new());
    for &site in &sites {
        let saved = saved.iter().find(|file| file.site == site);
        let clusters = args.observe.is_live().then_some(&clusters);
        let evidence = Evidence {
            ledger: ledger.as_ref(),
            peers: &peers,
            saved,
            clusters,
            at,
            ignore_guards: args.ignore_guards,
        };
        let review =
            evidence.review(site, base.map(|set| side(set, site)), side(head, site)).await?;
        let old = base.and_then(|set| set.site(Some(site)).ok());
        let is_changed = old.is_none() || !review.changes.is_empty();
        if let Some(new) = head.site(Some(site)).ok().filter(|_| args.review.simulate && is_changed)
        {
            let ledger = ledger.as_ref().context("--simulate needs --ledger or --records")?;
            let study = Study {
                base: old,
                snapshot: saved.map(|saved| &saved.snapshot),
                interval: config.map_or(Span::HOUR, |config| config.interval),
                ..Study::until(new, at)
            };
            let report = simulate(ledger, &peers, study).await;
            simulated.push((site.to_owned(), report.map_err(|error| error.to_string())));
        }
        reviews.push(review);
    }
    // A file too broken to name its site belongs to no review, and must not slip through.
    if chosen.is_none() && !head.is_valid() && !has_invalid_head(&reviews) {
        reviews.push(of_unknown_site(head, at));
    }
    Ok((reviews, simulated))
}

fn of_unknown_site(head: &PolicySet, at: Time) -> Review {
    let errors = head.diagnostics().iter().filter(|problem| problem.is_error());
    Review {
        site: "(unknown)".to_owned(),
        at,
        published_at: None,
        base: None,
        head: Side::Invalid(errors.map(|error| error.one_line()).collect()),
        changes: Vec::new(),
        apel: None,
        shifts: Vec::new(),
    }
}
