//! A group's keys for its Slurm account. Nothing that passes is syntax to sacctmgr.

use std::collections::BTreeSet;

use fairsync_model::accounts::field::{self, Fields, LIMITS};
use fairsync_model::{ClusterKind, PARENT, SlurmSetting};

use crate::account::{AccountTerms, EVERY_MEMBER, MemberTerms, Members};
use crate::account_syntax::{AccountSpec, AssociationSpec, LimitSpec, MembersSpec, UserSpec};
use crate::did_you_mean;
use crate::document::{Document, Name, Path, WordOr};

/// sacctmgr's dump has longer names for these.
const LONG_NAMES: [(&str, &str); 3] = [
    ("MaxTRESPerJob", "MaxTRES"),
    ("MaxTRESMinsPerJob", "MaxTRESMins"),
    ("MaxWallDurationPerJob", "MaxWall"),
];
const LONGEST_DESCRIPTION: usize = 500;

pub(super) struct AccountChecker<'a> {
    pub document: &'a mut Document,
    /// In a delegated file: the QOS that the groups above it may use.
    pub delegated_qos: Option<BTreeSet<String>>,
}

impl AccountChecker<'_> {
    /// All but `account_on`, whose clusters the tree resolves.
    pub fn terms(&mut self, at: &Path, spec: &AccountSpec) -> AccountTerms {
        let members = spec.members.as_ref().and_then(|members| match members {
            MembersSpec::Listed(users) => {
                Some(Members::Listed(self.names(&at.at("members"), users)))
            }
            MembersSpec::Resolved { unix_group } => {
                let name = self.name(&at.at("members").at("unix_group"), unix_group.as_ref()?)?;
                Some(Members::OfUnixGroup(name))
            }
        });
        let mut terms = AccountTerms {
            description: spec
                .description
                .as_ref()
                .and_then(|text| self.description(&at.at("description"), &text.0)),
            coordinators: self
                .names(&at.at("coordinators"), spec.coordinators.as_deref().unwrap_or_default()),
            fields: self.fields(at, &spec.association),
            members,
            ..AccountTerms::default()
        };
        for (user, own) in &spec.users {
            let path = at.at("users").at(user);
            let is_member = match &terms.members {
                Some(Members::Listed(all)) => {
                    user == EVERY_MEMBER || all.iter().any(|one| one.eq_ignore_ascii_case(user))
                }
                Some(Members::OfUnixGroup(_)) => true,
                None => self.document.mentions(&at.at("members")),
            };
            if !is_member {
                let hint = "add the user to `members`, or remove this entry";
                self.document.key_error(&path, format!("`{user}` is not a member"), hint);
            }
            terms.users.insert(user.to_ascii_lowercase(), self.member(&path, own));
        }
        terms
    }

    fn member(&mut self, at: &Path, spec: &UserSpec) -> MemberTerms {
        let mut fields = self.fields(at, &spec.association);
        let share = spec.share.as_ref().map(|share| match share {
            WordOr::Word => PARENT.to_owned(),
            WordOr::Other(number) => {
                if !SlurmSetting::Fairshare.spec().accepts(number.0) {
                    let message = format!("Slurm does not take {} as a share", number.0);
                    self.document.error(
                        &at.at("share"),
                        message,
                        "write a whole number below 2147483647",
                    );
                }
                number.0.to_string()
            }
        });
        fields.extend(share.map(|share| (field::SHARE.to_owned(), share)));
        MemberTerms { fields, is_default: spec.default }
    }

    pub fn fields(&mut self, at: &Path, spec: &AssociationSpec) -> Fields {
        let mut fields = Fields::new();
        if let Some(names) = &spec.qos {
            let list = field::list(self.names(&at.at("qos"), &names.0).iter().map(String::as_str));
            let beyond =
                |name: &&str| self.delegated_qos.as_ref().is_some_and(|all| !all.contains(*name));
            if let Some(name) = list.split_terminator(',').find(beyond) {
                let message = format!("a delegated file cannot give itself the QOS `{name}`");
                self.document.error(
                    &at.at("qos"),
                    message,
                    "list it under `qos` of the group that delegates",
                );
            }
            fields.insert(field::QOS.to_owned(), list);
        }
        let path = at.at("default_qos");
        if let Some(name) = spec.default_qos.as_ref().and_then(|name| self.name(&path, name)) {
            let name = name.to_ascii_lowercase();
            if fields.get(field::QOS).is_some_and(|all| all.split(',').all(|one| one != name)) {
                self.document.error(&path, format!("`{name}` is not among `qos`"), "add it there");
            }
            fields.insert(field::DEFAULT_QOS.to_owned(), name);
        }
        for (name, value) in &spec.limits {
            self.limit(&at.at("limits").at(name), name, value, &mut fields);
        }
        fields
    }

    fn limit(&mut self, at: &Path, written: &str, spec: &LimitSpec, fields: &mut Fields) {
        let mut known = LIMITS.map(|name| (name, name)).into_iter().chain(LONG_NAMES);
        let Some((_, name)) =
            known.find(|(name, _)| name.eq_ignore_ascii_case(&written.replace('_', "")))
        else {
            return self.document.key_error(
                at,
                format!("Slurm has no limit `{written}`"),
                did_you_mean(written, LIMITS),
            );
        };
        let values: Vec<(Path, Option<&str>, &str)> = match spec {
            // As sacctmgr writes it: cpu=400,mem=2T
            LimitSpec::Plain(list) if field::is_by_tres(name) => (list.split(','))
                .map(|pair| {
                    pair.split_once('=').map_or((at.clone(), None, pair), |(tres, text)| {
                        (at.clone(), Some(tres), text)
                    })
                })
                .collect(),
            LimitSpec::Plain(text) => vec![(at.clone(), None, text)],
            LimitSpec::ByTres(all) => {
                all.iter().map(|(tres, text)| (at.at(tres), Some(&**tres), &**text)).collect()
            }
        };
        for (path, tres, text) in values {
            let is_plain = |tres: &str| {
                !tres.is_empty()
                    && tres.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-@".contains(c))
            };
            let own = tres.map_or(name.to_owned(), |tres| {
                format!("{name}.{}", tres.trim().to_ascii_lowercase())
            });
            let fits = tres.map_or(!field::is_by_tres(name), |tres| {
                field::is_by_tres(name) && is_plain(tres.trim())
            });
            let hint = match name {
                _ if field::is_by_tres(name) => {
                    "write whole amounts by TRES, such as {cpu: 400, mem: 2T, gres/gpu: 8}"
                }
                _ if name.ends_with("Wall") => {
                    "write whole minutes, such as 90, 36h, 2d or 2-00:00:00"
                }
                _ => "write a whole number below 2147483647",
            };
            match field::limit(&own, text)
                .filter(|_| fits)
                .map(|value| fields.insert(own.clone(), value))
            {
                Some(None) => {}
                Some(Some(_)) => {
                    self.document.key_error(&path, format!("{own} is given twice"), "keep one")
                }
                None => self.document.error(&path, format!("`{text}` is no value for {own}"), hint),
            }
        }
    }

    fn description(&mut self, at: &Path, text: &str) -> Option<String> {
        let folded = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let message = match field::description(&folded) {
            Ok(text) if (1..=LONGEST_DESCRIPTION).contains(&text.len()) => return Some(text),
            Ok(_) => format!("a description has 1 to {LONGEST_DESCRIPTION} bytes"),
            Err(syntax) => format!("sacctmgr cannot take {syntax:?} in a description"),
        };
        self.document.error(at, message, "reword it, without \" \\ | ; and #");
        None
    }

    fn names(&mut self, at: &Path, names: &[Name]) -> BTreeSet<String> {
        names
            .iter()
            .enumerate()
            .filter_map(|(index, name)| self.name(&at.at(index), name))
            .collect()
    }

    fn name(&mut self, at: &Path, name: &Name) -> Option<String> {
        let report =
            |rules| self.document.error(at, format!("`{}` cannot be a name here", name.0), rules);
        ClusterKind::Slurm.check_object(name).map_err(report).ok().map(|()| name.0.clone())
    }
}
