//! The values of HTTP headers.

use base64::prelude::{BASE64_STANDARD, Engine};
use fairsync_daemon::{check_webhook, conditional_json, offered_token};
use reqwest::header::{AUTHORIZATION, ETAG, HeaderMap, HeaderName, IF_NONE_MATCH, LINK};
use reqwest::{Method, StatusCode};

use super::{RUNTIME, Target, text};
use crate::seeds::Seed::Text;

/// Of the body `pushed`, by the secret `s3cret`.
const SIGNATURE: &str = "1cf0e41c6760171835fd2838a600af870c9ab8c079896e749e358142d2f3b538";

pub const TARGETS: &[Target] = &[
    Target {
        name: "authorization",
        run: authorization,
        seeds: &[Text("Bearer s3cret"), Text("basic  dXNlcjpwYTpzcw=="), Text("Basic OsOk")],
        sources: &["reconciler/daemon/src/http/auth.rs"],
    },
    Target {
        name: "webhook",
        run: webhook,
        seeds: &[Text("s3cret"), Text(SIGNATURE), Text("sha256=00")],
        sources: &["reconciler/daemon/src/http/webhook.rs"],
    },
    Target {
        name: "entity_tags",
        run: entity_tags,
        seeds: &[Text(r#"W/"0a", "1b",*"#), Text(r#""0a""#)],
        sources: &["fuzz/targets/headers.rs"],
    },
    Target {
        name: "forge_links",
        run: forge_links,
        seeds: &[Text(
            r#"<https://f.example/?page=1>; rel="prev", <https://f.example/?page=3>; rel="next""#,
        )],
        sources: &["reconciler/sources/src/forge/client.rs"],
    },
];

fn header(name: HeaderName, value: &[u8]) -> Option<HeaderMap> {
    Some([(name, value.try_into().ok()?)].into_iter().collect())
}

/// Any password comes through Basic whole, a token is never made up, and only Bearer may write.
fn authorization(input: &[u8]) -> Option<()> {
    let basic = format!("Basic {}", BASE64_STANDARD.encode([b"user:", input].concat()));
    let basic = header(AUTHORIZATION, basic.as_bytes()).unwrap();
    assert_eq!(offered_token(&Method::GET, &basic).as_deref(), text(input));

    let headers = header(AUTHORIZATION, input)?;
    let [for_reading, for_writing] =
        [Method::GET, Method::POST].map(|method| offered_token(&method, &headers));
    let (scheme, rest) = input.split_at(input.len().min("Bearer ".len()));
    if scheme.eq_ignore_ascii_case(b"Bearer ") && rest.is_ascii() {
        assert_eq!((for_reading.as_deref(), for_writing.as_deref()), (text(rest), text(rest)));
        return Some(());
    }
    assert_eq!(for_writing, None);
    let password = for_reading?;
    let (scheme, rest) = input.split_at("Basic ".len());
    assert!(scheme.eq_ignore_ascii_case(b"Basic "));
    let pair = BASE64_STANDARD.decode(rest.trim_ascii()).unwrap();
    assert!(!pair.strip_suffix(format!(":{password}").as_bytes()).unwrap().contains(&b':'));
    Some(())
}

/// Each forge's header passes with its one right value.
fn webhook(input: &[u8]) -> Option<()> {
    let passes = |name, value: &[u8]| {
        let headers = header(HeaderName::from_static(name), value)?;
        Some(RUNTIME.block_on(check_webhook("s3cret", &headers, "pushed".into())).is_ok())
    };
    let signs = |value: &[u8]| value.eq_ignore_ascii_case(SIGNATURE.as_bytes());
    assert_eq!(passes("x-gitlab-token", input)?, input == b"s3cret");
    assert_eq!(passes("x-gitea-signature", input)?, signs(input));
    for value in [input, &[b"sha256=", input].concat()] {
        let is_right = value.strip_prefix(b"sha256=").is_some_and(signs);
        assert_eq!(passes("x-hub-signature-256", value)?, is_right);
    }
    signs(input).then_some(())
}

/// The current tag is found behind any list, and no other keeps a client on its old answer.
fn entity_tags(input: &[u8]) -> Option<()> {
    let status = |list: &[u8]| Some(conditional_json(&header(IF_NONE_MATCH, list)?, &1).status());
    let list = text(input).filter(|list| list.is_ascii())?;
    let fresh = conditional_json(&HeaderMap::new(), &1);
    let tag = fresh.headers()[ETAG].to_str().unwrap();
    assert_eq!(status(format!("{list}, W/{tag}").as_bytes())?, StatusCode::NOT_MODIFIED);
    assert!(status(input)? == StatusCode::OK || list.contains('*') || list.contains(tag));
    Some(())
}

fn forge_links(input: &[u8]) -> Option<()> {
    let url = fairsync_engine::forge::next_page(&header(LINK, input)?)?;
    assert!(text(input)?.contains(&format!("{url}>")));
    Some(())
}
