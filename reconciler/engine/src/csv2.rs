//! Carries the CSV2 target's requests. Credentials are read for each, so they can be renewed.

use async_trait::async_trait;
use fairsync_targets::csv2::{Answer, Request, Server};
use reqwest::header::{HeaderValue, LOCATION, SET_COOKIE};
use reqwest::redirect::Policy;

use crate::config::Secret;
use crate::remote::Endpoint;
use crate::web;

const LARGEST_ANSWER: usize = 32 << 20;

pub struct Login {
    pub endpoint: Endpoint,
    /// A name and its password.
    pub user: Option<(String, Secret)>,
}

#[async_trait]
impl Server for Login {
    fn url(&self) -> &str {
        &self.endpoint.url
    }

    async fn exchange(&self, Request { path, headers, body }: Request) -> Result<Answer, String> {
        let client = self.endpoint.builder()?.redirect(Policy::none());
        let client = client.build().map_err(web::describe)?;
        let url = format!("{}{path}", self.url());
        let mut request = match body {
            Some(body) => client.post(url).body(body),
            None => client.get(url),
        };
        for (name, value) in headers {
            request = request.header(name, value);
        }
        if let Some((user, password)) = &self.user {
            request = request.basic_auth(user, Some(password.reveal()?));
        }
        let response = request.send().await.map_err(|error| {
            if error.is_timeout() {
                format!("{} did not answer in time; check it, or raise `timeout`", self.url())
            } else {
                format!("cannot reach {}: {}", self.url(), web::describe(error))
            }
        })?;
        let text = |value: &HeaderValue| value.to_str().ok().map(str::to_owned);
        Ok(Answer {
            status: response.status().as_u16(),
            location: response.headers().get(LOCATION).and_then(text),
            cookies: response.headers().get_all(SET_COOKIE).iter().filter_map(text).collect(),
            body: web::body(response, LARGEST_ANSWER).await?,
        })
    }
}
