//! From a meta value to a text that a message can hold.

use std::borrow::Cow;

use fairsync_policy::apel::{Field, Pick, check_text};
use percent_encoding::percent_decode_str;

/// The text, nothing if the value gives none, or why the record cannot be reported.
pub type Picked = Result<Option<String>, String>;

pub fn take(field: Field, value: &str, pick: &Pick, decodes: bool) -> Picked {
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if decodes => decoded,
        _ => Cow::Borrowed(text),
    };
    let decoded = decode(value);
    let slow = |_| format!("the pattern for {} takes too long on it", field.name());
    let found = match pick {
        Pick::Whole => Some(Cow::Borrowed(&*decoded)),
        // A site's pattern may have been written for the encoded form.
        Pick::Pattern(pattern) => match pattern.find(&decoded).map_err(slow)? {
            Some(found) => Some(Cow::Borrowed(found)),
            None => pattern.find(value).map_err(slow)?.map(decode),
        },
        // HTCondor puts the token's subject after a comma.
        Pick::Issuers(issuers) => {
            let issuer = decoded.split(',').next().unwrap_or_default().trim_end_matches('/');
            issuers.get(issuer).map(Cow::from)
        }
        Pick::Prefixes(prefixes) => {
            let fits = |prefix: &str| decoded.starts_with(prefix) || value.starts_with(prefix);
            prefixes.iter().find(|(prefix, _)| fits(prefix)).map(|(_, value)| Cow::from(value))
        }
    };
    let text = found.as_deref().unwrap_or_default().trim();
    if ["", "none", "null"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Ok(None);
    }
    let text = if field == Field::GlobalUserName { escape(text) } else { text.into() };
    check_text(&text).map_err(|why| format!("its {} {why}", field.name()))?;
    Ok(Some(text.into_owned()))
}

/// Writes the bytes that a message cannot hold as OpenSSL does in a distinguished name: `\xC3\xBC`.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte);
    if text.bytes().all(is_plain) && !text.contains("%%") {
        return text.into();
    }
    let spell = |byte: u8| match byte {
        _ if is_plain(byte) && byte != b'%' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02X}"),
    };
    text.bytes().map(spell).collect::<String>().into()
}
