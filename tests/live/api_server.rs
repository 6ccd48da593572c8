//! A real kube-apiserver and etcd on loopback. There is no kubelet, so no pod runs.

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::web::free_port;
use crate::support::*;
use crate::tools::{openssl, tool};

pub struct ApiServer {
    // The servers come first, so that they end before their directory does.
    servers: Vec<Process>,
    pub site: Site,
    pub url: String,
}

fn command(site: &Site, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(site.path(""));
    command
}

#[track_caller]
fn run(command: &mut Command) -> Ran {
    command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
}

fn serve(site: &Site, log: &str, line: &str) -> Process {
    let started = command(site, line).stderr(File::create(site.path(log)).unwrap()).spawn();
    Process(started.unwrap_or_else(|error| panic!("{line}: {error}")))
}

impl ApiServer {
    pub fn start() -> Self {
        let programs = tool("conda/bin").display().to_string();
        let (site, port) = (Site::new(), free_port());
        let url = format!("https://127.0.0.1:{port}");
        let [client, peer] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        site.write("tokens.csv", "admin-token,admin,1,system:masters\nreader-token,reader,2\n");
        site.write("token", "reader-token\n");
        openssl(&site, "genrsa -out accounts.key 2048");
        let etcd = format!(
            "{programs}/etcd --data-dir etcd --listen-client-urls {client} \
             --advertise-client-urls {client} --listen-peer-urls {peer} \
             --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        let api = format!(
            "{programs}/kube-apiserver --etcd-servers {client} --bind-address 127.0.0.1 \
             --advertise-address 127.0.0.1 --secure-port {port} --endpoint-reconciler-type none \
             --cert-dir certs --token-auth-file tokens.csv --authorization-mode RBAC \
             --service-account-key-file accounts.key --service-account-issuer {url} \
             --service-account-signing-key-file accounts.key \
             --service-cluster-ip-range 10.0.0.0/24 --disable-admission-plugins ServiceAccount"
        );
        let cluster = Self {
            servers: vec![serve(&site, "etcd.log", &etcd), serve(&site, "api.log", &api)],
            site,
            url,
        };
        eventually("the API server is ready", || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            ["/readyz", "/api/v1/namespaces/default"]
                .iter()
                .all(|path| cluster.ask("GET", path, None).code == 0)
        });
        cluster
    }

    pub fn ask(&self, method: &str, path: &str, body: Option<Value>) -> Ran {
        let kind = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let line = format!(
            "curl -sS --fail-with-body --noproxy * --cacert certs/apiserver.crt \
             --oauth2-bearer admin-token -H Content-Type:application/{kind} -X {method} {}{path}",
            self.url
        );
        run(command(&self.site, &line).args(body.map(|body| format!("-d{body}"))))
    }

    /// A kubeconfig for a user with these keys.
    pub fn kubeconfig(&self, user: &str) -> String {
        let authority =
            sh(&format!("base64 -w0 {}", self.site.path("certs/apiserver.crt").display()));
        format!(
            "current-context: lab\ncontexts: [{{name: lab, context: {{cluster: c, user: u}}}}]\nusers: [{{name: u, user: {{{user}}}}}]
clusters: [{{name: c, cluster: {{server: '{}', certificate-authority-data: {authority}}}}}]\n",
            self.url
        )
    }

    /// It fills in each ResourceQuota's status, by which pods are admitted.
    pub fn start_quota_controller(&mut self) {
        self.site.write("admin.conf", self.kubeconfig("token: admin-token"));
        let line = format!(
            "{} --kubeconfig admin.conf --controllers resourcequota --leader-elect=false --secure-port 0",
            tool("conda/bin/kube-controller-manager").display()
        );
        self.servers.push(serve(&self.site, "controller.log", &line));
    }

    /// Makes what the shipped file holds, and gives a token of its service account.
    pub fn token_of_shipped_role(&self) -> String {
        self.ask("POST", "/api/v1/namespaces", Some(json!({"metadata": {"name": "fairsync"}})))
            .exits(0);
        let shipped =
            std::fs::read_to_string(repository().join("integrations/kubernetes/rbac.yaml"));
        for document in shipped.unwrap().split("---\n") {
            let item: Value = serde_saphyr::from_str(document).unwrap();
            let path = match item["kind"].as_str().unwrap() {
                "ServiceAccount" => "/api/v1/namespaces/fairsync/serviceaccounts".to_owned(),
                kind => format!("/apis/rbac.authorization.k8s.io/v1/{}s", kind.to_lowercase()),
            };
            self.ask("POST", &path, Some(item)).exits(0);
        }
        let made = self.ask(
            "POST",
            "/api/v1/namespaces/fairsync/serviceaccounts/fairsync/token",
            Some(json!({"spec": {}})),
        );
        made.exits(0).json()["status"]["token"].as_str().unwrap().to_owned()
    }
}

impl Drop for ApiServer {
    fn drop(&mut self) {
        for log in ["etcd.log", "api.log", "controller.log", "prometheus.log"]
            .iter()
            .filter(|_| std::thread::panicking())
        {
            let text = self.site.read(log);
            let lines: Vec<_> = text.lines().collect();
            eprintln!("--- {log}\n{}", lines[lines.len().saturating_sub(3)..].join("\n"));
        }
    }
}
