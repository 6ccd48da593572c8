//! What Slurm's accounts have beside their shares, as the keys of their groups.

use std::collections::BTreeMap;

use fairsync_model::accounts::field::{self, Fields};
use fairsync_model::accounts::{Inventory, ObjectKey, ObjectKind};
use fairsync_model::text::some_of;
use fairsync_model::{ClusterKind, PARENT};
use fairsync_policy::EVERY_MEMBER;
use fairsync_yaml::scalar;

use super::text::{entries, list, section};

/// By account, the lines of its group.
pub fn keys(seen: &Inventory, notes: &mut Vec<String>) -> BTreeMap<String, String> {
    let mut reader = Reader { seen, memberships: BTreeMap::new(), left_out: Vec::new() };
    for (key, _) in seen.of_kind(ObjectKind::Member) {
        *reader.memberships.entry(key.user()).or_default() += 1;
    }
    let accounts =
        seen.of_kind(ObjectKind::Account).filter(|(_, own)| own.contains_key(field::PARENT));
    let keys =
        accounts.map(|(key, fields)| (key.name.clone(), reader.account(key, fields))).collect();
    if !reader.left_out.is_empty() {
        notes.push(format!(
            "a policy cannot say {}, which stay as they are",
            some_of(&reader.left_out)
        ));
    }
    keys
}

struct Reader<'a> {
    seen: &'a Inventory,
    /// By user.
    memberships: BTreeMap<&'a str, usize>,
    left_out: Vec<String>,
}

fn is_plain(name: &str) -> bool {
    ClusterKind::Slurm.check_object(name).is_ok()
}

impl Reader<'_> {
    fn account(&mut self, key: &ObjectKey, fields: &Fields) -> String {
        let (seen, name) = (self.seen, &*key.name);
        let mut text = String::new();
        match fields.get(field::DESCRIPTION).filter(|own| *own != name && !own.is_empty()) {
            Some(own) if field::description(own).is_ok_and(|stored| stored == *own) => {
                text += &entries([("description", scalar(own))]);
            }
            Some(_) => self.left_out.push(format!("the description of {name}")),
            None => {}
        }
        text += &self.association(key, fields);
        let (members, odd): (Vec<_>, Vec<_>) =
            seen.within(ObjectKind::Member, name).partition(|(key, _)| is_plain(key.user()));
        self.left_out.extend(odd.iter().map(|(key, _)| key.to_string()));
        text += &section("members", &list(members.iter().map(|(key, _)| key.user())));
        let is_own = |user: &&str| {
            let at = |above| ObjectKey::within(ObjectKind::Coordinator, above, user);
            is_plain(user) && seen.above(name).all(|above| !seen.objects.contains_key(&at(above)))
        };
        let coordinators = seen.within(ObjectKind::Coordinator, name).map(|(key, _)| key.user());
        text += &section("coordinators", &list(coordinators.filter(is_own)));
        let mut terms: Vec<_> =
            members.iter().map(|(key, fields)| (key.user(), self.member(key, fields))).collect();
        if terms.len() > 1 && terms.iter().all(|(_, own)| *own == terms[0].1) {
            terms = vec![(EVERY_MEMBER, terms.remove(0).1)];
        }
        text + &section(
            "users",
            &String::from_iter(terms.iter().map(|(user, own)| section(user, own))),
        )
    }

    fn member(&mut self, key: &ObjectKey, fields: &Fields) -> String {
        let is_share =
            |share: &&String| *share != "1" && (*share == PARENT || share.parse::<u32>().is_ok());
        let share =
            fields.get(field::SHARE).filter(is_share).map(|share| ("share", share.as_str()));
        let default =
            self.seen.field(&ObjectKey::new(ObjectKind::User, key.user()), field::DEFAULT_ACCOUNT);
        let has_choice = self.memberships.get(key.user()).is_some_and(|&count| count > 1);
        let default = (has_choice && default == Some(key.account())).then_some(("default", "true"));
        entries(share.into_iter().chain(default)) + &self.association(key, fields)
    }

    fn association(&mut self, key: &ObjectKey, fields: &Fields) -> String {
        let (mut text, mut limits) = (String::new(), BTreeMap::<&str, Vec<_>>::new());
        for (name, value) in fields {
            let (limit, tres) =
                name.split_once('.').map_or((&**name, None), |(limit, tres)| (limit, Some(tres)));
            match limit {
                field::PARENT | field::DESCRIPTION | field::SHARE => {}
                // A rule of its own has it, as `account.max_cores`.
                "GrpTRES" if tres == Some("cpu") && key.kind == ObjectKind::Account => {}
                // `+high` adds to the list of the account above.
                field::QOS if value.split(',').all(is_plain) => {
                    text += &section("qos", &list(value.split(',')))
                }
                field::DEFAULT_QOS if is_plain(value) => {
                    text += &entries([("default_qos", scalar(value))])
                }
                _ if field::LIMITS.contains(&limit)
                    && field::limit(name, value).as_ref() == Some(value) =>
                {
                    let value =
                        if value.parse::<u64>().is_ok() { value.clone() } else { scalar(value) };
                    limits.entry(limit).or_default().push((tres, value));
                }
                _ => self.left_out.push(format!("{name} of {}", key.name)),
            }
        }
        let limit = |(name, values): (&str, Vec<(Option<&str>, String)>)| match &values[..] {
            [(None, value)] => entries([(name, value)]),
            all => section(
                name,
                &entries(all.iter().filter_map(|(tres, value)| Some(((*tres)?, value)))),
            ),
        };
        text + &section("limits", &String::from_iter(limits.into_iter().map(limit)))
    }
}
