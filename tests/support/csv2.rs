//! A double of cloudscheduler v2 (stable-2.11), as strict and as odd as the real one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::Site;
use super::web::{Request, Server};

pub const PASSWORD: &str = "open-sesame";
/// `fairsync:open-sesame`
const BASIC: &str = "Basic ZmFpcnN5bmM6b3Blbi1zZXNhbWU=";
/// Stands for a TLS front's word that a client certificate was good.
pub const CERTIFIED: &str = "x-client-certified";

#[derive(Clone, Debug, PartialEq)]
pub struct Cloud {
    pub kind: &'static str,
    pub enabled: bool,
    pub softmax: i64,
    pub ctl: i64,
    pub quota: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The web server answers 401.
    LoginExpired,
    /// The session ends just before an update.
    SessionEndsBeforeUpdate,
    /// An update fails, and the session that knows so ends.
    OutcomeLost,
    /// CSV2 cannot log in to the cloud, so updates fail.
    CloudRefuses,
    /// The status of this group is an error, with HTTP 200.
    StatusFails(&'static str),
    /// Every status is that of the default group.
    GroupIgnored,
    /// Requests that start so get this status line and an HTML page.
    Page(&'static str, String),
    /// Requests that start so get no answer.
    Silent(&'static str),
    /// An update is stored, and gets no answer.
    SilentAfterUpdate,
}

#[derive(Default)]
pub struct State {
    /// The user's groups. The first is the default.
    pub groups: Vec<String>,
    /// By group and name.
    pub clouds: BTreeMap<(String, String), Cloud>,
    /// Group, cores a job, idle jobs, running jobs.
    pub jobs: Vec<(&'static str, i64, i64, i64)>,
    pub fault: Option<Fault>,
    /// As before August 2023, an update is answered at once.
    pub is_old: bool,
    /// The user's setting that puts all groups into each status.
    pub global_view: bool,
    /// The live sessions, each with the outcome that is parked under it.
    sessions: BTreeMap<String, Option<Value>>,
    logins: u32,
}

pub struct Csv2 {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

impl Csv2 {
    /// Each group has each cloud: OpenStack, with a quota of 5,000 and no limits.
    pub fn start(groups: &[&str], clouds: &[&str]) -> Self {
        let cloud = Cloud { kind: "openstack", enabled: true, softmax: -1, ctl: -1, quota: 5_000 };
        let keys =
            groups.iter().flat_map(|g| clouds.iter().map(|c| (g.to_string(), c.to_string())));
        let state = Arc::new(Mutex::new(State {
            groups: groups.iter().map(|group| group.to_string()).collect(),
            clouds: keys.map(|key| (key, cloud.clone())).collect(),
            ..State::default()
        }));
        let shared = state.clone();
        Self { server: Server::start(move |request| shared.lock().unwrap().answer(request)), state }
    }

    /// The `csv2: {…}` of a cluster in the site's host config. It writes the password's file.
    pub fn section(&self, site: &Site) -> String {
        site.write("csv2-password", PASSWORD);
        let address = &self.server.address;
        format!(
            "csv2: {{url: 'http://{address}', user: fairsync, password: {{file: csv2-password}}}}"
        )
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn cloud(&self, group: &str, cloud: &str) -> Cloud {
        self.state().clouds[&(group.to_owned(), cloud.to_owned())].clone()
    }

    pub fn change(&self, group: &str, cloud: &str, change: impl FnOnce(&mut Cloud)) {
        change(self.state().clouds.get_mut(&(group.to_owned(), cloud.to_owned())).unwrap());
    }

    /// The forms that were posted, without their tokens.
    pub fn updates(&self) -> Vec<String> {
        let posts = self.server.requests().into_iter().filter(|r| r.line.starts_with("POST"));
        posts.map(|request| request.body.split_once('&').unwrap().1.to_owned()).collect()
    }
}

fn page(head: &str) -> (String, String) {
    (format!("{head}\r\nContent-Type: text/html"), "<!DOCTYPE html>\n<h1>A page</h1>".to_owned())
}

fn pairs<'a>(text: &'a str, separator: &str) -> BTreeMap<&'a str, &'a str> {
    text.split(separator).filter_map(|pair| pair.split_once('=')).collect()
}

impl State {
    fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    fn answer(&mut self, request: &Request) -> Option<(String, String)> {
        match &self.fault {
            Some(Fault::Silent(start)) if request.line.starts_with(start) => return None,
            Some(Fault::Page(start, head)) if request.line.starts_with(start) => {
                return Some(page(head));
            }
            _ => {}
        }
        let is_known = request.header("authorization") == BASIC || request.header(CERTIFIED) == "1";
        if !is_known || self.has(Fault::LoginExpired) {
            return Some(page("401 Unauthorized"));
        }
        let (route, query) = request.line.split_once('?').unwrap_or((&request.line, ""));
        let is_update = route == "POST /cloud/update/";
        if is_update && self.has(Fault::SessionEndsBeforeUpdate) {
            self.sessions.clear();
        }
        let cookies = pairs(request.header("cookie"), "; ");
        let known = cookies.get("sessionid").filter(|id| self.sessions.contains_key(**id));
        let mut head = "200 OK".to_owned();
        let session = known.map(|id| id.to_string()).unwrap_or_else(|| {
            self.logins += 1;
            let id = format!("s{}", self.logins);
            self.sessions.insert(id.clone(), None);
            head += &format!("\r\nSet-Cookie: csrftoken=t{id}; Path=/; SameSite=Lax");
            head += &format!("\r\nSet-Cookie: sessionid={id}; HttpOnly; Path=/");
            id
        });
        let is_bare = !query.is_empty() && !query.contains('=') && !self.has(Fault::GroupIgnored);
        let group = if is_bare { query.to_owned() } else { self.groups[0].clone() };
        let reply = match route {
            _ if is_update => {
                let mut form = pairs(&request.body, "&");
                let token = format!("t{session}");
                let referer = request.header("referer").split_once("://").map(|(_, host)| host);
                if form.remove("csrfmiddlewaretoken") != Some(&token)
                    || cookies.get("csrftoken") != Some(&&*token)
                    || referer != Some(request.header("host"))
                    || request.header("content-type") != "application/x-www-form-urlencoded"
                {
                    return Some(page("403 Forbidden"));
                }
                let group = form.remove("group").unwrap_or(&group);
                let outcome = self.update(group, form);
                let reply = self.envelope(group, outcome.map(Some));
                if self.has(Fault::SilentAfterUpdate) {
                    return None;
                }
                if !self.is_old {
                    self.sessions.insert(session, Some(reply));
                    if self.has(Fault::OutcomeLost) {
                        self.sessions.clear();
                    }
                    return Some(("302 Found\r\nLocation: /cloud/list/".into(), String::new()));
                }
                reply
            }
            "GET /settings/prepare/" => self.envelope(&group, Ok(None)),
            "GET /cloud/status/" => self.status(&group),
            "GET /cloud/list/" => {
                let parked = self.sessions.insert(session, None).flatten();
                self.list(parked.unwrap_or_else(|| self.envelope(&group, Ok(None))))
            }
            _ => return Some(page("404 Not Found")),
        };
        let wants_json = request.header("accept") == "application/json";
        Some(if wants_json { (head, reply.to_string()) } else { page(&head) })
    }

    fn envelope(&self, group: &str, outcome: Result<Option<String>, String>) -> Value {
        if !self.groups.iter().any(|own| own == group) {
            let message = format!("CV-00800 cannot switch to invalid group \"{group}\".");
            return json!({"response_code": 1, "message": message});
        }
        json!({
            "response_code": u8::from(outcome.is_err()), "message": outcome.unwrap_or_else(Some),
            "active_user": "fairsync", "active_group": group, "user_groups": self.groups,
        })
    }

    fn update(&mut self, group: &str, mut form: BTreeMap<&str, &str>) -> Result<String, String> {
        let name = form.remove("cloud_name").unwrap_or_default();
        let failed =
            |why: &str| format!("CV-01432 cloud update \"{group}::{name}\" failed - {why}");
        let key = (group.to_owned(), name.to_owned());
        let mut cloud = self.clouds.get(&key).ok_or(failed("no such cloud"))?.clone();
        if form.is_empty() {
            return Err(failed("at least one field must be specified"));
        }
        for (field, text) in form {
            let value = text.parse::<i32>().map_err(|_| failed("not an integer"))?.into();
            match field {
                "cores_softmax" => cloud.softmax = value,
                "cores_ctl" => cloud.ctl = value,
                _ => return Err(failed("request contained a bad parameter")),
            }
        }
        if self.has(Fault::CloudRefuses) || self.has(Fault::OutcomeLost) {
            let detail = "details ".repeat(30);
            return Err(failed(&format!("cannot log in to the cloud: {detail} as cloud-admin")));
        }
        self.clouds.insert(key, cloud);
        Ok(format!("cloud \"{group}::{name}\" successfully updated."))
    }

    fn status(&self, group: &str) -> Value {
        if matches!(self.fault, Some(Fault::StatusFails(failing)) if failing == group) {
            return self.envelope(group, Err("CV-01900 the database has gone away".to_owned()));
        }
        let is_shown = |other: &str| self.global_view || other == group;
        let clouds = self.clouds.iter().filter(|((group, _), _)| is_shown(group));
        let rows = clouds.map(|((group, name), cloud)| {
            json!({
                "group_name": group, "cloud_name": name, "enabled": u8::from(cloud.enabled),
                "communication_up": 1, "VMs": "4", "cores_native": "32", "cores_foreign": null,
                "cores_soft_quota": cloud.softmax, "cores_ctl": cloud.ctl,
                "cores_quota": cloud.quota, "cores_limit": cloud.limit(),
            })
        });
        let total = json!({
            "group_name": group, "cloud_name": "", "tag": "_total", "enabled": 1,
            "cores_soft_quota": 77_777, "cores_ctl": 77_777, "cores_quota": 77_777,
        });
        let jobs = self.jobs.iter().filter(|job| is_shown(job.0));
        let jobs = jobs.map(|(group, cores, idle, running)| {
            json!({
                "group_name": group, "request_cpus": cores,
                "js_idle": idle.to_string(), "js_running": running.to_string(),
            })
        });
        let mut reply = self.envelope(group, Ok(None));
        reply["cloud_status_list"] = rows.chain([total]).collect();
        reply["job_totals_list"] = jobs.collect();
        reply
    }

    /// It does not show what is stored.
    fn list(&self, mut reply: Value) -> Value {
        let clouds = self.clouds.iter().filter(|((group, _), _)| reply["active_group"] == **group);
        let rows = clouds.map(|((group, name), cloud)| {
            json!({
                "group_name": group, "cloud_name": name, "enabled": u8::from(cloud.enabled),
                "cloud_type": cloud.kind, "cores_softmax": cloud.softmax.max(-1),
                "cores_ctl": cloud.limit(), "cores_max": cloud.quota,
            })
        });
        let rows = rows.collect();
        reply["cloud_list"] = rows;
        reply
    }
}

impl Cloud {
    fn limit(&self) -> i64 {
        [self.softmax, self.ctl].into_iter().filter(|&cores| cores >= 0).fold(self.quota, i64::min)
    }
}
