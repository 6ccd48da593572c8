//! For a setting that orders a queue: the group that is furthest behind goes first.
//!
//! Only the order matters, so a value stays while it is in order.

use std::collections::BTreeMap;

use fairsync_model::Decimal;
use fairsync_policy::Family;

use super::lead::{Leads, decimal};
use crate::case::Case;
use crate::values::Wanted;

/// Two siblings trade places only when their leads differ by more than this.
const TOLERANCE: f64 = 0.005;

/// A family from first to last. `standing` is higher for a member that comes earlier now.
pub fn among_siblings(leads: &Leads, family: &Family, standing: &[Option<f64>]) -> Vec<usize> {
    let score = |index: usize| leads.members[index].score;
    let mut before = family.members.clone();
    let place = |index: usize| standing[index].unwrap_or(f64::NEG_INFINITY);
    before.sort_by(|&a, &b| place(b).total_cmp(&place(a)).then(score(a).total_cmp(&score(b))));
    let mut order: Vec<usize> = Vec::new();
    for index in before {
        let overtaken = order.iter().position(|&other| score(other) > score(index) + TOLERANCE);
        order.insert(overtaken.unwrap_or(order.len()), index);
    }
    order
}

/// All members from first to last: each branch of the tree together, and a parent after its own.
pub fn precedence(leads: &Leads, standing: &[Option<Decimal>]) -> Vec<usize> {
    let standing: Vec<_> = standing.iter().map(|value| value.map(Decimal::to_f64)).collect();
    let mut branches = BTreeMap::<Option<usize>, Vec<usize>>::new();
    for family in leads.families.iter().rev() {
        let mut branch = Vec::new();
        for index in among_siblings(leads, family, &standing) {
            branch.extend(branches.remove(&Some(index)).into_iter().flatten().chain([index]));
        }
        branches.insert(family.parent, branch);
    }
    branches.remove(&None).unwrap_or_default()
}

/// A falling row of numbers from `high` to `low`, at least `gap` apart where there is room. As many
/// of `standing` as fit are kept, and those are `None`.
pub fn line_up(standing: &[Option<f64>], (high, low): (f64, f64), gap: f64) -> Vec<Option<f64>> {
    let last = standing.len().saturating_sub(1);
    // With the gaps taken out, what can stay is the longest run that does not rise.
    let (mut ends, mut before) = (Vec::<(f64, usize)>::new(), vec![None; standing.len()]);
    for (place, value) in standing.iter().enumerate() {
        let height = value.map(|value| value + gap * place as f64);
        let Some(height) =
            height.filter(|height| (low + gap * last as f64..=high).contains(height))
        else {
            continue;
        };
        let length = ends.partition_point(|&(end, _)| end >= height);
        before[place] = length.checked_sub(1).map(|shorter| ends[shorter].1);
        ends.splice(length..ends.len().min(length + 1), [(height, place)]);
    }
    let mut kept: Vec<usize> =
        std::iter::successors(ends.last().map(|end| end.1), |&place| before[place]).collect();
    kept.reverse();
    let anchor = |place: usize| (place, standing[place].unwrap_or_default());
    let value = |place: usize| {
        let next = kept.binary_search(&place).err()?;
        let (from, top) = next.checked_sub(1).map_or((0, high), |previous| anchor(kept[previous]));
        let (to, bottom) = kept.get(next).map_or((last, low), |&next| anchor(next));
        Some(top - (top - bottom) * (place - from) as f64 / (to - from).max(1) as f64)
    };
    (0..standing.len()).map(value).collect()
}

pub fn ranks(case: &Case, leads: &Leads, min: Decimal, max: Decimal) -> Vec<Wanted> {
    let standing = case.standing();
    let order = precedence(leads, &standing);
    let row: Vec<_> = order.iter().map(|&index| standing[index].map(Decimal::to_f64)).collect();
    let even = (max.to_f64() - min.to_f64()) / order.len().max(2) as f64;
    let placed = line_up(&row, (max.to_f64(), min.to_f64()), (even / 3.0).ceil().min(even));
    let mut wanted = vec![Wanted::new(min, String::new(), Vec::new()); standing.len()];
    for (place, (&index, new)) in order.iter().zip(placed).enumerate() {
        let value = new.map(|value| decimal(value.round())).or(standing[index]).unwrap_or(min);
        let reason = format!("place {} of {}", place + 1, order.len());
        let how = if new.is_some() { "which takes" } else { "which it has with" };
        let steps = vec![format!(
            "the furthest behind go first, branch by branch: it is to have {reason}, {how} {value}"
        )];
        wanted[index] = Wanted::new(value, reason, steps);
    }
    wanted
}

#[cfg(test)]
mod tests {
    use super::line_up;

    #[test]
    fn only_what_is_out_of_order_moves() {
        let row = |values: &[f64]| {
            line_up(&values.iter().copied().map(Some).collect::<Vec<_>>(), (100.0, 0.0), 5.0)
        };
        assert_eq!(row(&[90.0, 60.0, 30.0]), [None; 3]);
        assert_eq!(row(&[90.0, 20.0, 70.0, 50.0, 30.0]), [None, Some(80.0), None, None, None]);
        assert_eq!(row(&[60.0, 59.0, 30.0]), [Some(100.0), None, None]);
        assert_eq!(line_up(&[None; 3], (100.0, 0.0), 5.0), [100.0, 50.0, 0.0].map(Some));
    }
}
