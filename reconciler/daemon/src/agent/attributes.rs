//! The two attributes in which a startd advertises its groups.

use fairsync_model::Assignment;

pub const HEADER: &str = "# Written by fairsync agent, which undoes any edit.\n";

/// What the startd's two attributes are called.
pub struct Attributes {
    pub owning: String,
    pub shared: String,
}

/// Accepts what is a name both in HTCondor's config and in a ClassAd.
pub fn attribute_name(name: &str) -> Result<String, String> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_plain.then(|| name.to_owned()).ok_or_else(|| {
        "an attribute's name is a letter, then letters, digits and underscores".to_owned()
    })
}

/// The owners and the guests, each joined by commas.
pub fn lists(groups: &Assignment) -> [String; 2] {
    [&groups.owning_groups, &groups.shared_groups]
        .map(|names| names.iter().map(String::as_str).collect::<Vec<_>>().join(","))
}

impl Attributes {
    /// Each name with its value. Without the quotes the attribute would be silently undefined.
    pub(super) fn values(&self, groups: &Assignment) -> [(&str, String); 2] {
        let [owners, guests] = lists(groups).map(|list| format!("\"{list}\""));
        [(&self.owning, owners), (&self.shared, guests)]
    }

    pub(super) fn config(&self, groups: &Assignment) -> String {
        let [(owning, owners), (shared, guests)] = self.values(groups);
        format!(
            "{HEADER}{owning} = {owners}\n{shared} = {guests}\n\
             STARTD_ATTRS = $(STARTD_ATTRS) {owning} {shared}\n\
             FAIRSYNC_OWNING_ATTRIBUTE = {owning}\nFAIRSYNC_SHARED_ATTRIBUTE = {shared}\n"
        )
    }
}
