//! Where in a ResourceQuota, a ClusterQueue or a Cohort a setting's value stands.

use std::collections::BTreeMap;

use fairsync_model::text::{excerpt, some_of};
use fairsync_model::{COHORT, Decimal, Reading, Resource, UNLIMITED, Value};
use serde_json::{Value as Json, json};

/// One resource, with its name in Kubernetes.
#[derive(Clone, Copy)]
pub struct Counted<'a> {
    pub resource: Resource,
    pub name: &'a str,
}

/// One field of one item.
pub struct Slot<'a> {
    pub item: &'a Json,
    /// The namespace, the queue or the cohort, as an object is named.
    pub owner: String,
    /// The quota or the flavor, of which the owner may have several.
    part: Option<&'a str>,
    /// The keys that lead to the field.
    path: Vec<String>,
    /// The pointers of the names that make it this field.
    anchors: Vec<String>,
    resource: Option<Resource>,
    pub value: Value,
    used: Option<Decimal>,
    /// Kueue's webhook refuses a nominal quota below this.
    lending_limit: Option<Decimal>,
    caveat: Option<String>,
    parent: Option<&'a str>,
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Json) -> impl Iterator<Item = (usize, &Json)> {
    value.as_array().into_iter().flatten().enumerate()
}

/// A custom resource may hold a quantity as a number.
fn amount(quantity: &Json, resource: Option<Resource>) -> Option<Decimal> {
    let number = Decimal::from_quantity(
        &quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned),
    )?;
    Some(if resource == Some(Resource::Memory) { number.divided(1 << 30) } else { number })
}

fn pointer(path: &[String]) -> String {
    path.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect()
}

impl<'a> Slot<'a> {
    fn at(
        item: &'a Json,
        owner: String,
        path: &[&str],
        resource: Option<Resource>,
        absent: Value,
    ) -> Self {
        let path: Vec<String> = path.iter().map(|&key| key.to_owned()).collect();
        let value = item.pointer(&pointer(&path)).map_or(absent, |held| {
            amount(held, resource)
                .map_or_else(|| Value::Word(excerpt(&held.to_string(), 40)), Value::Number)
        });
        let anchors = vec!["/metadata/uid".to_owned()];
        Self {
            item,
            owner,
            part: None,
            path,
            anchors,
            resource,
            value,
            used: None,
            lending_limit: None,
            caveat: None,
            parent: None,
        }
    }

    pub fn of_resource_quota(item: &'a Json, Counted { resource, name }: Counted) -> Self {
        let (hard, requests) = (&item["spec"]["hard"], format!("requests.{name}"));
        // `cpu` and `memory` are older names for their requests.
        let has_older = resource != Resource::Gpus && !hard[name].is_null();
        let key = if has_older && hard[&requests].is_null() { name } else { &requests };
        let owner = text(&item["metadata"]["namespace"]).to_owned();
        Self {
            part: Some(text(&item["metadata"]["name"])),
            used: amount(&item["status"]["used"][key], Some(resource)),
            caveat: (has_older && key != name).then(|| format!("its ResourceQuota also limits `{name}`, and the lower one counts; remove that key")),
            ..Self::at(item, owner, &["spec", "hard", key], Some(resource), Value::Word(UNLIMITED.to_owned()))
        }
    }

    /// One for each flavor that has the resource.
    pub fn of_nominal_quotas(item: &'a Json, Counted { resource, name }: Counted) -> Vec<Self> {
        let mut slots = Vec::new();
        for (group_index, group) in list(&item["spec"]["resourceGroups"]) {
            for (flavor_index, flavor) in list(&group["flavors"]) {
                let Some((index, quota)) =
                    list(&flavor["resources"]).find(|(_, one)| one["name"] == name)
                else {
                    continue;
                };
                let of_flavor = format!("spec/resourceGroups/{group_index}/flavors/{flavor_index}");
                let path = format!("{of_flavor}/resources/{index}/nominalQuota");
                let owner = text(&item["metadata"]["name"]).to_owned();
                let mut slot = Self::at(
                    item,
                    owner,
                    &Vec::from_iter(path.split('/')),
                    Some(resource),
                    Value::whole(0),
                );
                slot.anchors.extend([
                    format!("/{of_flavor}/name"),
                    format!("/{of_flavor}/resources/{index}/name"),
                ]);
                let lending_limit = amount(&quota["lendingLimit"], Some(resource));
                slots.push(Self { part: Some(text(&flavor["name"])), lending_limit, ..slot });
            }
        }
        slots
    }

    pub fn of_weight(item: &'a Json, is_cohort: bool) -> Self {
        let owner =
            format!("{}{}", if is_cohort { COHORT } else { "" }, text(&item["metadata"]["name"]));
        // The last is v1beta1's.
        let parent = ["parentName", "cohortName", "cohort"]
            .iter()
            .find_map(|key| item["spec"][key].as_str());
        Self {
            parent,
            caveat: parent
                .is_none()
                .then(|| "it is in no cohort, so its weight is compared with none".to_owned()),
            ..Self::at(item, owner, &["spec", "fairSharing", "weight"], None, Value::whole(1))
        }
    }

    fn least(&self) -> Option<(Decimal, String)> {
        let limit = self.lending_limit?;
        let why = format!(
            "Kueue takes no nominalQuota below the lendingLimit, which is {limit}; lower that, or give the group a `min` under `limits`"
        );
        Some((limit, why))
    }

    /// Fails as a whole if the field is no longer what and where it was.
    pub fn patch(&self, value: &Value) -> Result<Json, String> {
        let held = |pointer: &String| {
            Some(json!({"op": "test", "path": pointer, "value": self.item.pointer(pointer)?}))
        };
        let field = pointer(&self.path);
        let unchanged = held(&field).or_else(|| held(&"/metadata/resourceVersion".to_owned()));
        let mut operations: Vec<Json> =
            self.anchors.iter().filter_map(held).chain(unchanged).collect();
        let Some(number) = value.number() else {
            if !value.is_unlimited() || self.path[1] != "hard" {
                return Err(format!("`{value}` is no quantity; set it by hand"));
            }
            operations.push(json!({"op": "remove", "path": field}));
            return Ok(operations.into());
        };
        if let Some((_, why)) = self.least().filter(|&(least, _)| number < least) {
            return Err(why);
        }
        let unit = if self.resource == Some(Resource::Memory) { "Gi" } else { "" };
        let (mut path, mut new) = (&self.path[..], json!(format!("{number}{unit}")));
        while let [above @ .., key] = path
            && self.item.pointer(&pointer(above)).is_none()
        {
            (path, new) = (above, json!({key: new}));
        }
        operations.push(json!({"op": "add", "path": pointer(path), "value": new}));
        Ok(operations.into())
    }
}

/// By object: `OWNER/PART`, and `OWNER` where that has only one. Else the parts to choose from.
pub fn by_object<'s, 'a>(slots: &'s [Slot<'a>]) -> BTreeMap<String, Result<&'s Slot<'a>, String>> {
    let (mut named, mut owners) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for slot in slots {
        named.extend(slot.part.map(|part| (format!("{}/{part}", slot.owner), Ok(slot))));
        owners.entry(&slot.owner).or_default().push(slot);
    }
    for (owner, own) in owners {
        let choice = || {
            let names = Vec::from_iter(
                own.iter().filter_map(|slot| Some(format!("{owner}/{}", slot.part?))),
            );
            format!("that may be {}; name one under `objects`", some_of(&names))
        };
        named.insert(owner.clone(), if let [only] = own[..] { Ok(only) } else { Err(choice()) });
    }
    named
}

pub fn reading(slots: &[Slot]) -> Reading {
    let mut reading = Reading::default();
    for (object, slot) in by_object(slots) {
        let of = |why: Option<String>| why.map(|why| (object.clone(), why));
        match slot {
            Ok(slot) => {
                reading.usage.extend(slot.used.map(|used| (object.clone(), used)));
                reading.caveats.extend(of(slot.caveat.clone()));
                reading.parents.extend(of(slot.parent.map(|parent| format!("{COHORT}{parent}"))));
                reading.least.extend(slot.least().map(|least| (object.clone(), least)));
                let part = slot.part.filter(|_| object == slot.owner);
                reading.full_names.extend(of(part.map(|part| format!("{object}/{part}"))));
                reading.values.insert(object, slot.value.clone());
            }
            Err(why) => reading.caveats.extend(of(Some(why))),
        }
    }
    reading
}
