//! What a change of policy does, for its reviewer: the summary first.

mod accounting;
mod details;
mod json;
mod summary;

use fairsync_model::{Review, Side};
use fairsync_simulator::Report;

pub use json::json;

use crate::document::{self, Block, name, own, text};
use crate::simulation::brief;

/// GitHub takes 65,536 characters, and GitLab more. The rest is room for the comment's marker.
const LARGEST_COMMENT: usize = 65_000;

/// A site, and its simulation or why there is none.
pub type Simulated = (String, Result<Report, String>);

/// `breaches` are the reasons for which the pipeline fails.
pub fn terminal(reviews: &[Review], breaches: &[String]) -> String {
    terminal_with(reviews, breaches, &[])
}

pub fn markdown(reviews: &[Review], breaches: &[String]) -> String {
    markdown_with(reviews, breaches, &[])
}

/// With a few lines of what the groups will get.
pub fn terminal_with(reviews: &[Review], breaches: &[String], simulated: &[Simulated]) -> String {
    document::terminal(&blocks(reviews, breaches, simulated))
}

/// With every row that [`terminal_with`] only counts.
pub fn terminal_in_full(
    reviews: &[Review],
    breaches: &[String],
    simulated: &[Simulated],
) -> String {
    document::terminal(&document::unfolded(blocks(reviews, breaches, simulated)))
}

/// With a few lines of what the groups will get.
pub fn markdown_with(reviews: &[Review], breaches: &[String], simulated: &[Simulated]) -> String {
    document::markdown(&blocks(reviews, breaches, simulated), LARGEST_COMMENT)
}

fn blocks(reviews: &[Review], breaches: &[String], simulated: &[Simulated]) -> Vec<Block> {
    let is_quiet = |review: &&Review| {
        let is_same =
            matches!((&review.base, &review.head), (Some(Side::Valid(_)), Side::Valid(_)))
                && review.changes.is_empty();
        is_same && reviews.len() > 1
    };
    let (quiet, touched): (Vec<&Review>, Vec<&Review>) = reviews.iter().partition(is_quiet);
    let mut points: Vec<_> =
        breaches.iter().map(|breach| vec![own("Stopped: "), text(breach)]).collect();
    for review in &touched {
        let site =
            || if reviews.len() > 1 { vec![name(&review.site), own(": ")] } else { Vec::new() };
        points.extend(summary::points(review).into_iter().map(|point| [site(), point].concat()));
    }
    if !quiet.is_empty() {
        let names: Vec<_> = quiet.iter().map(|review| vec![name(&review.site)]).collect();
        points.push(
            [vec![own("No change in the policy of ")], document::some_of(names), vec![own(".")]]
                .concat(),
        );
    }
    let mut blocks =
        vec![Block::Heading(2, vec![own(summary::headline(reviews))]), Block::List(points)];
    blocks.extend(simulated.iter().flat_map(|(site, report)| brief(site, report)));
    blocks.extend(touched.into_iter().flat_map(details::blocks));
    blocks.retain(|block| !block.is_empty());
    blocks
}
