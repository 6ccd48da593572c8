//! Who may use the server, and for what.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use fairsync_engine::config::{Account, Auth, Proof};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::tls::CommonName;
use crate::Context;

/// Takes the same time wherever two secrets differ, and whatever their lengths.
pub fn same_secret(one: &[u8], other: &[u8]) -> bool {
    Sha256::digest(one)[..].ct_eq(&Sha256::digest(other)[..]).into()
}

/// Lets a request through with its [`Account`].
pub async fn require(
    State(context): State<Arc<Context>>,
    mut request: Request,
    next: Next,
) -> Response {
    let account = match context.config.http.as_ref().map(|http| &http.auth) {
        Some(Auth::None) => Some(Account::anyone()),
        Some(Auth::Accounts(accounts)) => accounts
            .iter()
            .find(|(proof, _)| is_given(proof, &request))
            .map(|(_, account)| account.clone()),
        None => None,
    };
    let path = request.uri().path();
    let writes =
        !matches!(*request.method(), Method::GET | Method::HEAD) && path != "/api/v1/usage";
    let has_role = |account: &Account| match writes {
        true if path.starts_with("/api/v1/pools/") => account.may_report,
        true => account.may_write,
        false => account.may_read,
    };
    let is_page = !writes && crate::page::GUARDED.contains(&path);
    let challenge = if is_page { r#"Basic realm="fairsync", charset="UTF-8""# } else { "Bearer" };
    let refusal = match account {
        Some(account) if path == "/health_check" || has_role(&account) => {
            request.extensions_mut().insert(account);
            return next.run(request).await;
        }
        Some(_) => {
            (StatusCode::FORBIDDEN, "this credential lacks the role for that\n").into_response()
        }
        None => (
            StatusCode::UNAUTHORIZED,
            [(header::WWW_AUTHENTICATE, challenge)],
            "a valid token or client certificate is needed\n",
        )
            .into_response(),
    };
    // AUDITOR's clients take any status for success, so only the log shows this.
    if writes {
        tracing::warn!("a write was refused with {}", refusal.status());
    }
    refusal
}

fn is_given(proof: &Proof, request: &Request) -> bool {
    let secret = match proof {
        Proof::Certificate(name) => {
            return request
                .extensions()
                .get::<CommonName>()
                .is_some_and(|shown| shown.0.as_ref() == Some(name));
        }
        Proof::Token(secret) => secret,
    };
    offered_token(request.method(), request.headers()).is_some_and(|offered| {
        let secret = secret
            .reveal()
            .inspect_err(|error| tracing::warn!("a token cannot be checked: {error}"));
        secret.is_ok_and(|secret| same_secret(secret.as_bytes(), offered.trim().as_bytes()))
    })
}

/// A browser repeats a Basic password on any site's behalf, so it is good for reading alone.
pub fn offered_token(method: &Method, headers: &HeaderMap) -> Option<String> {
    let (scheme, offered) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(offered.to_owned()),
        "basic" if matches!(*method, Method::GET | Method::HEAD) => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(offered.trim()).ok()?).ok()?;
            Some(pair.split_once(':')?.1.to_owned())
        }
        _ => None,
    }
}
