//! The rules that keep a cluster's values as they are.

use fairsync_model::HtcondorSetting::{DynamicQuota, Quota};
use fairsync_model::SlurmSetting::Fairshare;
use fairsync_model::accounts::ACCOUNTS;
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
        if self.tree.manages(setting) {
            return self.rule(ACCOUNTS, ACCOUNTS, None, values, "");
        }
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
        remark + &self.rule(&name, "fixed", Some(setting), values, &keys)
    }

    /// A `fairshare` rule, commented out: with it the first plan would not be empty.
    pub fn offer(&self, values: &Values, memory: &str) -> String {
        let rule = self.rule("fair", "fairshare", Some(Fairshare.name()), values, memory);
        let how = match self.tree.manages(Fairshare.name()) {
            true => "add this rule",
            false => "put this rule in place of the one above",
        };
        comment(&format!("To let shares follow usage, {how}:")) + &prefixed("# ", &rule)
    }

    fn covered(&self, values: &Values) -> impl Iterator<Item = &String> {
        self.tree.names.iter().filter(|name| values.contains_key(*name))
    }

    fn rule(
        &self,
        name: &str,
        kind: &str,
        setting: Option<&str>,
        values: &Values,
        keys: &str,
    ) -> String {
        let is_whole = self.covered(values).count() == self.tree.names.len();
        let groups =
            if is_whole { String::new() } else { section("groups", &list(self.covered(values))) };
        let set = entries(setting.map(|setting| ("set", setting)));
        let body = format!("kind: {kind}\ntarget: {}\n{set}{groups}{keys}", scalar(self.cluster));
        format!("- name: {name}\n{}", prefixed("  ", &body))
    }
}
