//! Who may use the server, and for what.

use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use fairsync_engine::config::{Auth, Caller, Proof};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::tls::CommonName;
use crate::Context;

/// Takes the same time wherever two secrets differ, and whatever their lengths.
pub fn same_secret(one: &[u8], other: &[u8]) -> bool {
    Sha256::digest(one)[..].ct_eq(&Sha256::digest(other)[..]).into()
}

/// Who may use a route.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Anyone, without a credential.
    Open,
    /// Any valid credential.
    AnyRole,
    Read,
    /// As `Read`, or with groups to view. A browser opens it, and must be asked for a password.
    Page,
    /// As `Read`, or with the role for just that.
    Orders,
    Usage,
    Metrics,
    Preview,
    Write,
    Report,
}

impl Access {
    fn allows(self, caller: &Caller) -> bool {
        match self {
            Self::Open | Self::AnyRole => true,
            Self::Read => caller.may_read,
            Self::Page => caller.may_read || caller.parts.groups.is_some(),
            Self::Orders => caller.may_read || caller.parts.orders,
            Self::Usage => caller.may_read || caller.parts.usage.is_some(),
            Self::Metrics => caller.may_read || caller.parts.metrics,
            Self::Preview => caller.may_read || caller.parts.preview,
            Self::Write => caller.may_write,
            Self::Report => caller.may_report,
        }
    }
}

/// Who sent the request, if they have this access.
pub fn admit(
    context: &Context,
    access: Access,
    request: &Request,
) -> Result<Caller, Box<Response>> {
    let caller = context.config.http.as_ref().and_then(|http| match &http.auth {
        Auth::None => Some(Caller::anyone()),
        Auth::Accounts(callers) => callers
            .iter()
            .find(|(proof, _)| is_given(proof, request))
            .map(|(_, caller)| on_behalf(caller.clone(), request.headers())),
    });
    let refusal = match caller {
        Some(caller) if access.allows(&caller) => return Ok(caller),
        Some(caller) if access == Access::Page && caller.parts.proxy.is_some() => {
            let why = "you are not among this site's viewers; its administrators can add you\n";
            (StatusCode::FORBIDDEN, why).into_response()
        }
        Some(_) => {
            (StatusCode::FORBIDDEN, "this credential lacks the role for that\n").into_response()
        }
        None => {
            let basic = r#"Basic realm="fairsync", charset="UTF-8""#;
            let challenge = if access == Access::Page { basic } else { "Bearer" };
            let why = "a valid token or client certificate is needed\n";
            (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, challenge)], why).into_response()
        }
    };
    // AUDITOR's clients take any status for success, so only the log shows this.
    if matches!(access, Access::Write | Access::Report) {
        tracing::warn!("a write was refused with {}", refusal.status());
    }
    Err(Box::new(refusal))
}

/// A proxy gets the groups of the viewer whom it names. Of two such headers, one is the client's own.
fn on_behalf(mut caller: Caller, headers: &HeaderMap) -> Caller {
    if let Some(proxy) = &caller.parts.proxy {
        let mut named = headers.get_all(&proxy.header).iter();
        let name = named.next().filter(|_| named.next().is_none());
        let name = name.and_then(|name| std::str::from_utf8(name.as_bytes()).ok());
        caller.parts.groups = name.and_then(|name| proxy.viewers.get(name)).cloned();
    }
    caller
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
