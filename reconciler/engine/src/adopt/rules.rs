//! The rules that keep a cluster's values as they are.

use fairsync_model::HtcondorSetting::{DynamicQuota, Quota};
use fairsync_model::SlurmSetting::Fairshare;
use fairsync_model::{ClusterKind, Setting};
use fairsync_yaml::scalar;

use super::text::{comment, entries, list, prefixed, section};
use super::tree::{Tree, Values};

pub struct Rules<'a> {
    pub kind: ClusterKind,
    pub cluster: &'a str,
    pub tree: &'a Tree,
}

impl Rules<'_> {
    /// It takes the tree's shares where they give just these values.
    pub fn fixed(&self, setting: &str, values: &Values) -> String {
        let (name, own) = (setting.replace(['.', '_'], "-"), self.kind.setting(setting));
        let listed =
            || section("values", &entries(self.covered(values).map(|own| (own, &values[own]))));
        let (remark, keys) = match own {
            Some(Setting::Slurm(Fairshare)) => (String::new(), String::new()),
            Some(own @ Setting::Htcondor(quota @ (Quota | DynamicQuota))) => {
                let total = self.tree.total(values, quota == DynamicQuota);
                match total.filter(|&total| own.spec().accepts(total)) {
                    Some(total) => (String::new(), format!("total: {total}\n")),
                    None => (
                        comment(
                            "No total splits into these quotas, so they are listed. To follow the tree's shares, replace `groups` and `values` with a `total`.",
                        ),
                        listed(),
                    ),
                }
            }
            _ => (String::new(), listed()),
        };
        remark + &self.rule(&name, "fixed", setting, values, &keys)
    }

    /// A `fairshare` rule, commented out: with it the first plan would not be empty.
    pub fn offer(&self, values: &Values, memory: &str) -> String {
        let rule = self.rule("fair", "fairshare", Fairshare.name(), values, memory);
        comment("To let shares follow usage, put this rule in place of the one above:")
            + &prefixed("# ", &rule)
    }

    fn covered(&self, values: &Values) -> impl Iterator<Item = &String> {
        self.tree.names.iter().filter(|name| values.contains_key(*name))
    }

    fn rule(&self, name: &str, kind: &str, setting: &str, values: &Values, keys: &str) -> String {
        let is_whole = self.covered(values).count() == self.tree.names.len();
        let groups =
            if is_whole { String::new() } else { section("groups", &list(self.covered(values))) };
        let body = format!(
            "kind: {kind}\ntarget: {}\nset: {setting}\n{groups}{keys}",
            scalar(self.cluster)
        );
        format!("- name: {name}\n{}", prefixed("  ", &body))
    }
}
