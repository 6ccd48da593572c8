//! A router that takes no route without its [`Access`].

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;

use super::auth::{Access, admit};
use crate::context::{Context, Shared};

const NOT_FOUND: (StatusCode, &str) =
    (StatusCode::NOT_FOUND, "The requested resource was not found. 404 Not Found");

pub struct Routes {
    context: Arc<Context>,
    guarded: Router<Arc<Context>>,
    open: Router<Arc<Context>>,
}

impl Routes {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, guarded: Router::new(), open: Router::new() }
    }

    /// A path whose methods differ in their access is given once for each.
    pub fn route(mut self, path: &str, access: Access, serve: MethodRouter<Arc<Context>>) -> Self {
        if access == Access::Open {
            self.open = self.open.route(path, serve);
        } else {
            let guard = from_fn_with_state((self.context.clone(), access), require);
            self.guarded = self.guarded.route(path, serve.layer(guard));
        }
        self
    }

    pub fn finish(self) -> Router {
        let guarded = self.guarded.method_not_allowed_fallback(wrong_method);
        guarded.merge(self.open).fallback(async || NOT_FOUND).with_state(self.context)
    }
}

/// Lets a request through with its caller.
async fn require(
    State((context, access)): State<(Arc<Context>, Access)>,
    mut request: Request,
    next: Next,
) -> Response {
    match admit(&context, access, &request) {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(refusal) => *refusal,
    }
}

/// Serves nothing. It only decides who is told of the mistake, and who is refused first.
async fn wrong_method(State(context): Shared, request: Request) -> Response {
    let path = request.uri().path();
    let access = match path {
        "/health_check" => Access::AnyRole,
        "/api/v1/usage" => Access::Usage,
        _ if matches!(*request.method(), Method::GET | Method::HEAD) => Access::Read,
        _ if path.starts_with("/api/v1/pools/") => Access::Report,
        _ => Access::Write,
    };
    match admit(&context, access, &request) {
        Err(refusal) => *refusal,
        Ok(_) if path.starts_with("/record/") => NOT_FOUND.into_response(),
        Ok(_) => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    }
}
