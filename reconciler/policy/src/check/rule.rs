//! One rule from its parts.

use super::written::WrittenRule;
use super::{Checker, Draft};
use crate::{Form, Guards, Metering, Rule};

impl Checker<'_> {
    /// Runs every check before it gives up, so that all of a rule's mistakes show at once.
    pub(super) fn rule(&mut self, written: &WrittenRule) -> Option<Rule> {
        let WrittenRule { path, common, own, .. } = written;
        if let Some(kind) = common.kind {
            let article = if kind.name().starts_with('a') { "an" } else { "a" };
            let because = format!("in {article} {} rule", kind.name());
            common.own.forbid_others(kind.key_set(), self.document, path, &because);
        }
        let cluster_kind = self.target(written);
        let spec = cluster_kind.and_then(|kind| self.setting(written, kind));
        let mut draft = Draft {
            path,
            target: written.target.map(|name| &**name),
            all_targets: written.all_targets,
            takes_tree_shares: false,
            set: written.set(cluster_kind),
            on_remove: common.on_remove,
            cluster_kind,
            spec,
            members: self.members(written, cluster_kind),
            form: Some(Form::AsGiven),
            guards: Guards::default(),
        };
        let kind = own.check(self, &mut draft)?;
        let (target, form) = (draft.target?, draft.form?);
        let watched = kind.ask(|terms| terms.watched_window(form, draft.takes_tree_shares));
        let watch = |window| Some(Metering::cores(vec![self.own_source(target)?], window));
        Some(Rule {
            watched: watched.and_then(watch),
            takes_tree_shares: draft.takes_tree_shares,
            dates: Default::default(),
            is_terse: false,
            pledges_need_pool: false,
            name: common.name.as_ref()?.0.clone(),
            kind,
            form,
            cluster: self.local_name(target).to_owned(),
            cluster_kind: cluster_kind?,
            setting: draft.set?.to_owned(),
            spec: spec?,
            members: draft.members,
            guards: draft.guards,
            on_remove: common.on_remove,
            accept_surplus: common.accept_surplus,
            digest: String::new(),
        })
    }
}
