//! Capacity from a real Keystone. The cluster is the double of CSV2.

use std::time::Instant;

use serde_json::{Value, json};

use crate::keystone_server::Keystone;
use crate::support::csv2::Csv2;
use crate::support::*;

const PASSWORD: &str = "the-readers-password";
const POLICY: &str = "version: 1\nsite: lab\ngroups: {belle: {}, atlas: {}}
clusters: {elastic: {kind: csv2}}
rules:
  - name: turns
    kind: softmax
    obs: elastic
    set: cloud.cores_softmax
    order: [belle, atlas]
    capacity: {property: dynamic-cores, max: 2000}
    headroom: 100
    guards: {decrease_after: 2h}
";

impl Keystone {
    /// The ids of the project `hep`, and of `watcher`, who may only read it.
    fn project_with_reader(&self) -> [String; 2] {
        let id = |made: &Value| made["id"].as_str().unwrap().to_owned();
        let project = json!({"project": {"name": "hep", "domain_id": "default"}});
        let project = id(&self.call("POST /v3/projects", project)["project"]);
        let user =
            json!({"user": {"name": "watcher", "password": PASSWORD, "domain_id": "default"}});
        let user = id(&self.call("POST /v3/users", user)["user"]);
        let role = id(&self.call("GET /v3/roles?name=reader", json!({}))["roles"][0]);
        self.call(&format!("PUT /v3/projects/{project}/users/{user}/roles/{role}"), json!({}));
        [project, user]
    }

    /// The lines of the access log so far that have `text`.
    fn requests(&self, text: &str) -> usize {
        self.files.read("keystone.log").lines().filter(|line| line.contains(text)).count()
    }

    /// Sets `dynamic-cores` as the `openstack` command does, to a string.
    fn provide(&self, project: &str, cores: &str) {
        let body = json!({"project": {"dynamic-cores": cores}});
        self.call(&format!("PATCH /v3/projects/{project}"), body);
    }

    /// A cycle reads the project once, so the second reading shows that the first cycle is over.
    fn has_seen_one_whole_cycle_since_the_change(&self) -> bool {
        let log = self.files.read("keystone.log");
        let since = log.rsplit_once("\"PATCH /v3/projects/").map_or("", |(_, since)| since);
        since.matches("\"GET /v3/projects/").count() >= 2
    }
}

mod slow {
    use super::*;

    #[test]
    fn the_softmax_follows_the_projects_property_by_the_next_cycle() {
        let keystone = Keystone::start();
        let [project, user] = keystone.project_with_reader();
        let csv2 = Csv2::start(&["belle", "atlas"], &["elastic"]);
        let softmax = || ["belle", "atlas"].map(|group| csv2.cloud(group, "elastic").softmax);
        let site = Site::new();
        let cluster = format!(
            "allow: [cloud.cores_softmax], {}, openstack: {{cloud: lab, clouds_file: clouds.yaml}}",
            csv2.section(&site)
        );
        site.configure(
            "dir: policy",
            &format!("drift_interval: 2s\nclusters: {{elastic: {{{cluster}}}}}"),
        );
        site.write("policy/lab.yaml", POLICY);
        let log_in_with = |auth: String| {
            let url = keystone.url();
            site.write("next", format!("clouds: {{lab: {{auth: {{auth_url: '{url}', {auth}}}}}}}"));
            std::fs::rename(site.path("next"), site.path("clouds.yaml")).unwrap();
        };
        let moves = |cores: &str, expected: [i64; 2]| {
            let before = keystone.requests("\"PATCH /v3/projects/");
            keystone.provide(&project, cores);
            let (changed, mut took) = (Instant::now(), None);
            eventually("the change is logged", || {
                keystone.requests("\"PATCH /v3/projects/") > before
            });
            eventually("a cycle has passed", || {
                took = took.or_else(|| (softmax() == expected).then(|| changed.elapsed()));
                keystone.has_seen_one_whole_cycle_since_the_change()
            });
            assert_eq!(softmax(), expected, "with dynamic-cores {cores}");
            println!("dynamic-cores {cores}: softmax {expected:?} after {took:.1?}");
        };
        let logins = || keystone.requests("/v3/auth/tokens?nocatalog HTTP/1.1\" 201");

        log_in_with(format!("username: watcher, password: {PASSWORD}, project_name: hep"));
        let daemon = site.start();
        site.reports("is not set");
        moves("1000", [1000, 900]);
        moves("2000", [2000, 1900]);
        moves("1000", [1000, 900]);
        assert_eq!(logins(), 1);

        moves("plenty", [1000, 900]);
        site.reports("is `\"plenty\"`, and not a whole number");

        // Setting a password revokes the user's tokens.
        keystone.call(&format!("PATCH /v3/users/{user}"), json!({"user": {"password": PASSWORD}}));
        eventually("the daemon has logged in again", || logins() > 1);
        assert!(keystone.requests(&format!("GET /v3/projects/{project} HTTP/1.1\" 401")) > 0);
        site.await_cycle();
        moves("1500", [1500, 1400]);

        let made = keystone.call_as(
            &keystone.token("watcher", PASSWORD, "hep"),
            &format!("POST /v3/users/{user}/application_credentials"),
            json!({"application_credential": {"name": "fairsync"}}),
        );
        let [id, secret] = ["id", "secret"].map(|key| &made["application_credential"][key]);
        let before = logins();
        log_in_with(format!(
            "application_credential_id: {id}, application_credential_secret: {secret}"
        ));
        eventually("the credential is used", || logins() > before);
        moves("1200", [1200, 1100]);
        site.operate("doctor").exits(0).says("the project `hep` can be read").says("is 1200");

        log_in_with("username: watcher, password: wrong, project_name: hep".to_owned());
        site.reports("answered the login with 401");
        assert_eq!(softmax(), [1200, 1100]);
        daemon.stop();
        assert!(
            [PASSWORD, secret.as_str().unwrap()]
                .iter()
                .all(|text| !site.read("log").contains(text))
        );
    }
}
