//! Whose job it is.

use super::ad::Ad;

pub fn user(ad: &Ad) -> Option<String> {
    ad.text(&["acctgroupuser", "owner"])
        .or_else(|| Some(without_domain(&ad.text(&["user"])?).to_owned()))
}

/// The negotiator reads only AccountingGroup, as `GROUP.USER`: a name without a dot is a user in no
/// group. It drops the parts of a group that it does not know, which the policy does in its turn.
pub fn group(ad: &Ad) -> Option<String> {
    let Some(submitter) = ad.text(&["accountinggroup"]) else { return ad.text(&["acctgroup"]) };
    let submitter = without_domain(&submitter);
    let users = ["acctgroupuser", "owner"].map(|name| ad.text(&[name]));
    if users[1].as_deref() == Some(submitter) {
        return None;
    }
    // A user's name may have dots of its own.
    let before_user =
        |user: &String| submitter.strip_suffix(without_domain(user))?.strip_suffix('.');
    let group = users.iter().flatten().find_map(before_user);
    group.or_else(|| Some(submitter.rsplit_once('.')?.0)).map(str::to_owned)
}

fn without_domain(name: &str) -> &str {
    name.split_once('@').map_or(name, |(name, _)| name)
}
