//! `contribution`: a group's weight is what it gave.

use fairsync_model::stamp;
use fairsync_policy::Window;
use num_traits::Zero;

use super::{Weight, Weights};
use crate::exact::{big, percent};
use crate::metering::{Metered, SCALE};

pub fn weigh(given: &Metered, window: Window) -> Result<Weights, String> {
    if given.total.is_zero() {
        return Err(format!("no group contributed in the last {window}"));
    }
    let total = given.report.show(given.report.total());
    let period = format!("from {} to {}", stamp(given.report.from), stamp(given.report.to));
    let members = given.sums.iter().zip(&given.steps).map(|(sum, parts)| {
        let share = percent(sum, &given.total);
        let mut steps: Vec<_> = parts.iter().map(|part| format!("contributed {part}")).collect();
        steps.push(format!("that is {share} of the {total} that all groups gave {period}"));
        Weight { amount: sum.clone(), reason: format!("{share} of {total} in {window}"), steps }
    });
    // Shown in hours, as in the lines above.
    let scale = big(if given.report.cumulative { SCALE } else { SCALE * 3_600 });
    Ok(Weights { members: members.collect(), scale })
}
