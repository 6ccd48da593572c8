//! `fairshare`: each group gets its due over all clusters.

use crate::case::{Case, Settled, Verdict};

pub fn plan(case: &mut Case) -> Settled {
    let why = "this release counts the usage of a fairshare rule, and computes no values for it";
    case.settle(Verdict::new(case.rule, Err(why.to_owned())))
}
