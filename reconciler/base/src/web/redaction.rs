//! URLs as they may stand in a message.

use super::is_url;

/// A location without the parts of a URL that may hold a secret: its user and its query.
pub fn shown(location: &str) -> String {
    match reqwest::Url::parse(location) {
        Ok(url) if is_url(location) => {
            format!("{}{}", url.origin().ascii_serialization(), url.path())
        }
        _ => redacted(location),
    }
}

/// `text` without the user and the query of anything like a URL, however malformed. An SSH user stays.
pub fn redacted(text: &str) -> String {
    let redact = |word: &str| {
        let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
        let is_secret = |user: &str| !scheme.ends_with("ssh") || user.contains(':');
        let user = rest.rsplit_once('@').filter(|(user, _)| is_secret(user));
        // After a `?`, the `@` may end a password or stand in a query: neither side is safe.
        let rest = user.map_or(rest, |(user, host)| if user.contains('?') { "…" } else { host });
        match rest.split_once('?') {
            Some((plain, query)) => {
                let ending = &query[query.trim_end_matches(['\'', '`', ':', ';', ',']).len()..];
                format!("{scheme}://{plain}{ending}")
            }
            None => format!("{scheme}://{rest}"),
        }
    };
    let pieces = text.split_inclusive(char::is_whitespace);
    pieces.map(|piece| redact(piece.trim_end()) + &piece[piece.trim_end().len()..]).collect()
}

/// Whether a URL has the form `scheme://user:password@host`, or a `password` in its query.
pub fn has_password(url: &str) -> bool {
    let Some((_, rest)) = url.split_once("://") else { return false };
    // A password that is not escaped may hold a slash, and is then told from a port by its letters.
    let start = rest.split('/').next().unwrap_or(rest);
    let is_there = match start.rsplit_once('@') {
        Some((user, _)) => user.contains(':'),
        None => rest.contains('@') && reqwest::Url::parse(&format!("https://{start}")).is_err(),
    };
    is_there || rest.contains("password=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_url_loses_its_user_and_query_too() {
        assert_eq!(shown("https://ada:a/b@git.example/p?key=1"), "https://git.example/p");
        assert_eq!(shown("ssh://git@git.example/p"), "ssh://git@git.example/p");
        assert_eq!(redacted("htps://git.example/p?mail=a@b&key=1"), "htps://…");
        assert_eq!(redacted("cannot read 's3://a:b@c/d?e=f': no"), "cannot read 's3://c/d': no");
    }
}
