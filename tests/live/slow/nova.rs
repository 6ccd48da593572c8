//! A real Keystone, Placement and Nova, whose driver is its fake one. It lists two servers a page.

use std::process::Command;

use serde_json::{Value, json};

use crate::keystone_server::Keystone;
use crate::support::daemon::DIRECTORY;
use crate::support::*;

const IMAGE: &str = "11111111-1111-4111-8111-111111111111";
const TURNS: &str =
    "kind: softmax, set: project.cores, order: [belle, atlas], capacity: 8, headroom: 2";

struct Cloud {
    keystone: Keystone,
    ports: [u16; 3],
    site: Site,
}

impl Cloud {
    fn lab(&self, verb: &str, quotas: &str) -> Ran {
        let mut script = Command::new(repository().join("ci/labs/nova-lab"));
        script.arg(verb).arg(self.keystone.files.path("")).arg(quotas);
        script
            .env("LAB_PORTS", self.ports.map(|port| port.to_string()).join(" "))
            .output()
            .unwrap()
            .into()
    }

    fn nova(&self, token: &str, line: &str, body: Value) -> (u16, Value) {
        let headers = [
            &format!("X-Auth-Token: {token}"),
            "Content-Type: application/json",
            "OpenStack-API-Version: compute 2.47",
        ];
        let (line, body) = (
            line.replacen(' ', " /v2.1", 1),
            if body.is_null() { String::new() } else { body.to_string() },
        );
        let (status, answer) =
            web::request(&format!("127.0.0.1:{}", self.ports[0]), &line, &headers, &body);
        (status, serde_json::from_str(&answer).unwrap_or_default())
    }

    fn as_admin(&self, line: &str, body: Value) -> Value {
        let (status, answer) = self.nova(&self.keystone.admin_token, line, body);
        assert!(status < 300, "{line}: {status} {answer}");
        answer
    }

    /// Its id, and a member's token.
    fn project(&self, name: &str) -> (String, String) {
        let make = |kind: &str, more: Value| {
            let mut item = json!({"name": name, "domain_id": "default"});
            item.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            self.keystone.call(&format!("POST /v3/{kind}s"), json!({kind: item}))[kind]["id"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        let (project, user) =
            (make("project", json!({})), make("user", json!({"password": "secret"})));
        let role =
            self.keystone.call("GET /v3/roles?name=member", json!({}))["roles"][0]["id"].clone();
        self.keystone.call(
            &format!("PUT /v3/projects/{project}/users/{user}/roles/{}", role.as_str().unwrap()),
            json!({}),
        );
        (project, self.keystone.token(name, "secret", name))
    }

    /// A server of two cores, unless the quota refuses it.
    fn boot(&self, token: &str) -> Option<String> {
        let server = json!({"server": {"name": "vm", "imageRef": IMAGE, "flavorRef": "2", "networks": "none"}});
        let (status, answer) = self.nova(token, "POST /servers", server);
        assert!(status == 202 || status == 403, "{status} {answer}");
        let id = answer["server"]["id"].as_str()?.to_owned();
        self.reaches(&id, "ACTIVE");
        Some(id)
    }

    fn fill(&self, token: &str) -> Vec<String> {
        std::iter::from_fn(|| self.boot(token)).take(9).collect()
    }

    fn reaches(&self, server: &str, status: &str) {
        eventually(&format!("the server is {status}"), || {
            let (code, shown) = self.nova(
                &self.keystone.admin_token,
                &format!("GET /servers/{server}"),
                Value::Null,
            );
            let shown = &shown["server"];
            (code == 404 && status == "DELETED")
                || (shown["status"] == status && shown["OS-EXT-STS:task_state"].is_null())
        });
    }

    /// Nova counts in seconds, so each state lasts for one.
    fn act(&self, server: &str, action: Value, status: &str) {
        std::thread::sleep(std::time::Duration::from_millis(1_100));
        let line = if action.is_null() {
            format!("DELETE /servers/{server}")
        } else {
            format!("POST /servers/{server}/action")
        };
        self.as_admin(&line, action);
        self.reaches(server, status);
    }

    fn quota(&self, project: &str, key: &str) -> Value {
        self.as_admin(&format!("GET /os-quota-sets/{project}"), Value::Null)["quota_set"][key]
            .clone()
    }

    fn configure(&self, keys: &str, rules: &[&str]) {
        let cloud = format!(
            "cloud: lab, clouds_file: {}",
            self.keystone.files.path("clouds.yaml").display()
        );
        let cluster = format!(
            "allow: [project.cores, project.memory, project.gpus], openstack: {{{cloud}}}, {keys}"
        );
        let collector = format!(
            "kind: openstack, site_id: cloud, interval: 2s, meta: {{server: server}}, {cloud}"
        );
        self.site.configure(
            DIRECTORY,
            &format!("clusters: {{cloud: {{{cluster}}}}}\ncollectors: [{{{collector}}}]"),
        );
        let rules =
            rules.iter().zip(1..).map(|(rule, n)| format!("{{name: r{n}, target: cloud, {rule}}}"));
        let rules = Vec::from_iter(rules).join(", ");
        let text = format!(
            "version: 1\nsite: lab\ngroups: {{belle: {{}}, atlas: {{}}}}\nclusters: {{cloud: {{kind: openstack}}}}\nrules: [{rules}]"
        );
        self.site.write("policy/lab.yaml", text);
    }

    fn apply(&self) -> Ran {
        self.site.operate("apply")
    }

    /// Each record of a server: its group, its cores and whether it is open. Midnight may split one.
    fn records(&self, server: &str) -> Vec<(String, i64, bool)> {
        let lines = self.site.operate("export").exits(0).stdout;
        let mut all: Vec<Value> =
            lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        all.retain(|one| {
            one["meta"]["server"][0] == server
                && !one["stop_time"].as_str().is_some_and(|stop| stop.ends_with("00:00:00Z"))
        });
        all.sort_by_key(|one| one["start_time"].to_string());
        let brief = |one: &Value| {
            let cores = one["components"]
                .as_array()
                .unwrap()
                .iter()
                .find(|one| one["name"] == "Cores")
                .unwrap();
            (
                one["meta"]["group_id"][0].as_str().unwrap().to_owned(),
                cores["amount"].as_i64().unwrap(),
                one["stop_time"].is_null(),
            )
        };
        all.iter().map(brief).collect()
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        self.lab("down", "");
    }
}

#[test]
fn projects_take_turns_and_their_servers_reach_the_ledger() {
    let mut cloud = Cloud {
        keystone: Keystone::start(),
        ports: [(); 3].map(|()| web::free_port()),
        site: Site::new(),
    };
    cloud.lab("up", "nova").exits(0);
    for cores in [2, 4] {
        let flavor = json!({"id": cores.to_string(), "name": format!("c{cores}"), "vcpus": cores, "ram": 512, "disk": 1});
        cloud.as_admin("POST /flavors", json!({"flavor": flavor}));
    }
    let [(belle, first), (atlas, second)] = ["belle", "atlas"].map(|name| cloud.project(name));
    let quotas = |cloud: &Cloud, key| [&belle, &atlas].map(|project| cloud.quota(project, key));
    cloud.configure("", &[TURNS, "kind: fixed, set: project.memory, total: 20"]);
    cloud.apply().exits(0).says("4 changed");
    assert_eq!(
        (quotas(&cloud, "cores"), quotas(&cloud, "ram")),
        ([8, 6].map(Value::from), [10_240; 2].map(Value::from))
    );
    cloud.site.operate("doctor").says("project.cores on cloud").says("and written");

    let guests = cloud.fill(&second);
    cloud.apply().exits(0);
    let mut owners = cloud.fill(&first);
    assert_eq!([owners.len(), guests.len()], [1, 3]);
    cloud.apply().exits(0).says("below the 6 in use: nothing is ended");
    assert_eq!(quotas(&cloud, "cores"), [2, 4]);
    cloud.site.operate("collect openstack --once").exits(0);
    for guest in &guests {
        assert_eq!(cloud.records(guest), [("atlas".to_owned(), 2, true)]);
        cloud.act(guest, Value::Null, "DELETED");
        assert_eq!(cloud.boot(&second), None);
        cloud.apply().exits(0);
        owners.extend(cloud.fill(&first));
        cloud.apply().exits(0);
    }
    assert_eq!((owners.len(), quotas(&cloud, "cores")), (4, [8, 0].map(Value::from)));
    owners[1..].iter().for_each(|owner| cloud.act(owner, Value::Null, "DELETED"));
    cloud.apply().exits(0);
    assert_eq!(quotas(&cloud, "cores"), [8, 4]);

    let server = &owners[0];
    cloud.act(server, json!({"resize": {"flavorRef": "4"}}), "VERIFY_RESIZE");
    cloud.act(server, json!({"confirmResize": null}), "ACTIVE");
    cloud.act(server, json!({"shelve": null}), "SHELVED_OFFLOADED");
    let collector =
        Process(cloud.site.command("collect openstack --config host.yaml").spawn().unwrap());
    let stretch = |cores, is_open| ("belle".to_owned(), cores, is_open);
    eventually("the shelving is recorded", || {
        cloud.records(server) == [stretch(2, false), stretch(4, false)]
    });
    assert_eq!(cloud.records(&guests[2]), [("atlas".to_owned(), 2, false)]);
    assert_eq!(cloud.records(&owners[3]), [stretch(2, false)]);
    // A new password ends all of the user's tokens, the collector's too.
    let clouds: Value = serde_saphyr::from_str(&cloud.keystone.files.read("clouds.yaml")).unwrap();
    let password = clouds["clouds"]["lab"]["auth"]["password"].as_str().unwrap();
    let admin =
        cloud.keystone.call("GET /v3/users?name=admin", json!({}))["users"][0]["id"].clone();
    cloud.keystone.call(
        &format!("PATCH /v3/users/{}", admin.as_str().unwrap()),
        json!({"user": {"password": password}}),
    );
    std::thread::sleep(std::time::Duration::from_secs(2));
    cloud.keystone.admin_token = cloud.keystone.token("admin", password, "admin");
    cloud.act(server, json!({"unshelve": null}), "ACTIVE");
    eventually("it runs again", || {
        cloud.records(server) == [stretch(2, false), stretch(4, false), stretch(4, true)]
    });
    drop(collector);
    assert_eq!(cloud.site.operate("export --refused").stdout, "");

    cloud.configure("", &["kind: fixed, set: project.cores, total: 20, objects: {atlas: gone}"]);
    cloud.apply().exits(1).says("project `gone` does not exist on cloud");
    limits_are_written_where_they_are_in_force(&cloud, [&belle, &atlas]);
}

fn limits_are_written_where_they_are_in_force(cloud: &Cloud, projects: [&String; 2]) {
    let cores = |total: u32| format!("kind: fixed, set: project.cores, total: {total}");
    let quotas = || projects.map(|project| cloud.quota(project, "cores"));
    cloud.configure("unified_limits: true", &[&cores(30)]);
    cloud.apply().exits(1).says("Keystone has no registered limit class:VCPU");
    let service = cloud.keystone.files.read("compute.service");
    let limits = [("class:VCPU", 1), ("class:VGPU", 0)].map(|(name, default)| {
        json!({"service_id": service.trim(), "region_id": "RegionOne", "resource_name": name, "default_limit": default})
    });
    cloud.keystone.call("POST /v3/registered_limits", json!({"registered_limits": limits}));
    cloud.apply().exits(1).says("Nova's own quotas are in force");

    cloud.lab("down", "").exits(0);
    cloud.lab("up", "unified").exits(0);
    cloud.configure("", &[&cores(40)]);
    cloud.apply().exits(1).says("Keystone's unified limits are in force");
    assert_eq!(quotas(), [15, 15]);
    cloud.configure(
        "unified_limits: true",
        &[&cores(40), "kind: fixed, set: project.gpus, total: 6"],
    );
    cloud.apply().exits(0).says("4 changed");
    assert_eq!(quotas(), [20, 20]);
    cloud.site.operate("plan").exits(0).says("No changes");
}
