//! Reading and migrating from a real AUDITOR server.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::postgres_server::Database;
use crate::support::records::*;
use crate::support::web::{free_port, request};
use crate::support::*;
use crate::tools::{openssl, tool};

/// Casbin's usual model of roles, which AUDITOR reads from its directory.
const ROLES: &str = "[request_definition]\nr = sub, obj, act\n[policy_definition]\np = sub, obj, act\n\
    [role_definition]\ng = _, _\n[policy_effect]\ne = some(where (p.eft == allow))\n\
    [matchers]\nm = g(r.sub, p.sub) && keyMatch(r.obj, p.obj) && r.act == p.act\n";

/// It has a plain port that is open to all, and one with TLS where only `reader` may read.
struct Auditor {
    site: Site,
    database: Database,
    server: Child,
    plain: String,
    guarded: String,
}

impl Auditor {
    /// With the records of the site's ledger: one across the window's start, and one open.
    fn start() -> Self {
        let more = "atlpr,nemo,7,2025-12-20,2026-01-02\natljak,nemo,5,2026-01-12,\n";
        let site = Site::with(&policy(&[PRIORITIES]), &(lent([130, 100, 20, 1]) + more));
        let database = Database::start();
        let table = std::fs::read_to_string(repository().join("ci/labs/auditor.sql")).unwrap();
        database.administer(&table).exits(0);
        let new = "req -x509 -newkey rsa:2048 -nodes";
        openssl(&site, &format!("{new} -subj /CN=ca -keyout ca.key -out ca.crt"));
        for name in ["server", "reader", "stranger"] {
            let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
            openssl(
                &site,
                &format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.crt {signed}"),
            );
        }
        let (port, tls_port, database_port) = (free_port(), free_port(), database.port);
        site.write("model.conf", ROLES);
        // 0.11.2 reads `ignore_record_exists_error` where it means `enforce_rbac`.
        site.write(
            "server.yaml",
            format!(
                "application: {{addr: [127.0.0.1], port: {port}}}
database: {{host: 127.0.0.1, port: {database_port}, username: postgres, password: unused, database_name: fairsync, require_ssl: false}}
tls_config: {{use_tls: true, https_port: {tls_port}, ca_cert_path: ca.crt, server_cert_path: server.crt, server_key_path: server.key}}
rbac_config: {{enforce_rbac: true, read_access_cn: [reader]}}
ignore_record_exists_error: true
log_level: warn"
            ),
        );
        let mut server = Command::new(tool("auditor-debug/bin/auditor"));
        server.arg("server.yaml").current_dir(site.path("")).stdout(Stdio::null());
        let [plain, guarded] = [port, tls_port].map(|port| format!("127.0.0.1:{port}"));
        let auditor = Self { site, database, server: server.spawn().unwrap(), plain, guarded };
        eventually("AUDITOR listens", || TcpStream::connect(&auditor.guarded).is_ok());
        auditor.site.exported().iter().for_each(|record| auditor.add(record));
        auditor
    }

    fn add(&self, record: &Value) {
        assert_eq!(request(&self.plain, "POST /record", &[JSON], &record.to_string()).0, 200);
    }

    /// Runs a command with a host config whose ledger is the guarded port.
    fn run_as(&self, name: &str, line: &str) -> Ran {
        let login = format!("ca_file: ca.crt, cert_file: {name}.crt, key_file: {name}.key");
        let ledger = format!("{{url: 'https://{}', {login}}}", self.guarded);
        self.site.write("state/.keep", "");
        let config =
            format!("site: lab\nledger: {ledger}\nstate_dir: state\npolicy: {{dir: policy}}");
        self.site.write("host.yaml", config);
        self.site.run(&format!("{line} --config host.yaml"))
    }
}

impl Drop for Auditor {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[test]
fn a_plan_from_auditor_equals_the_local_one_and_holds_while_its_database_is_down() {
    let auditor = Auditor::start();
    let plan = format!("plan --offline --format json --at {AT}");
    let plain =
        || auditor.site.run(&format!("{plan} --policy policy --ledger http://{}", auditor.plain));
    // 130, 100 + 15, 20 and 1 + 7 core-days.
    let values = json!([31208, 27607, 4802, 1921]);
    assert_eq!(plain().column("desired"), values);
    assert_eq!(auditor.run_as("reader", &plan).column("desired"), values);
    auditor.run_as("reader", "doctor").says(&format!("https://{} answers", auditor.guarded));
    auditor.run_as("stranger", &plan).says("403 Forbidden");
    auditor.run_as("stranger", "doctor").says("403 Forbidden");

    auditor.database.lab("down").exits(0);
    plain().says("500 Internal Server Error");
    auditor.run_as("reader", &plan).says("is its database down?");
}

#[test]
fn migrate_copies_every_record_and_then_only_what_is_new() {
    let (auditor, new) = (Auditor::start(), Site::new());
    let migrate = || {
        let line = format!(
            "migrate records --from https://{} --cert-file reader.crt --key-file reader.key --ledger {}",
            auditor.guarded,
            new.path("ledger.db").display()
        );
        Ran::from(auditor.site.command(&line).env("FAIRSYNC_CA_FILE", "ca.crt").output().unwrap())
            .exits(0)
    };
    migrate().says("6 copied");
    assert_eq!(new.exported(), auditor.site.exported());
    let add = |id: &str, stop: String| {
        let mut late = record(id, "nemo", "atlher");
        late["stop_time"] = json!(stop);
        auditor.add(&late);
    };
    add("from a wrong clock", "2100-01-01T00:00:00Z".to_owned());
    migrate().says("1 copied");
    add("late", fairsync_model::stamp(fairsync_model::now()));
    migrate().says("1 copied");
}
