//! A real Keystone on loopback.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// It stops when dropped.
pub struct Keystone {
    pub files: Site,
    port: u16,
    pub admin_token: String,
}

impl Keystone {
    pub fn start() -> Self {
        let mut lab =
            Self { files: Site::new(), port: web::free_port(), admin_token: String::new() };
        lab.script("up").exits(0);
        let clouds: Value = serde_saphyr::from_str(&lab.files.read("clouds.yaml")).unwrap();
        let password = clouds["clouds"]["lab"]["auth"]["password"].as_str().unwrap();
        lab.admin_token = lab.token("admin", password, "admin");
        lab
    }

    pub fn script(&self, verb: &str) -> Ran {
        let mut script = Command::new(repository().join("ci/labs/keystone-lab"));
        script.arg(verb).arg(self.files.path("")).env("LAB_PORT", self.port.to_string());
        script.output().unwrap().into()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn token(&self, user: &str, password: &str, project: &str) -> String {
        let domain = json!({"id": "default"});
        let user = json!({"name": user, "password": password, "domain": domain});
        let body = json!({"auth": {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": project, "domain": domain}},
        }});
        let options = "-fsS -m 60 --noproxy * -o /dev/null -w %header{x-subject-token}";
        sh(&format!("curl {options} --json {body} {}/v3/auth/tokens", self.url()))
    }

    #[track_caller]
    pub fn call_as(&self, token: &str, line: &str, body: Value) -> Value {
        let headers = [&format!("X-Auth-Token: {token}"), "Content-Type: application/json"];
        let address = format!("127.0.0.1:{}", self.port);
        let (status, answer) = web::request(&address, line, &headers, &body.to_string());
        assert!((200..300).contains(&status), "{line}: {status} {answer}");
        serde_json::from_str(&answer).unwrap_or_default()
    }

    #[track_caller]
    pub fn call(&self, line: &str, body: Value) -> Value {
        self.call_as(&self.admin_token, line, body)
    }
}

impl Drop for Keystone {
    fn drop(&mut self) {
        self.script("down");
    }
}
