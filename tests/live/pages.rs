//! The status page on a real Slurm, on PostgreSQL, with a remote ledger, and with certificates.

use std::process::Command;

use crate::daemon::{SLURM, factors};
use crate::lab::Lab;
use crate::postgres_server::Database;
use crate::support::daemon::{DIRECTORY, FROM_USAGE, HTTP, file_policy};
use crate::support::page::*;
use crate::support::*;

#[test]
fn while_slurm_refuses_writes_the_page_has_the_desired_value_and_the_reason() {
    let (lab, site) = (Lab::take(), Site::host(DIRECTORY, &format!("{HTTP}\n{SLURM}")));
    site.write("policy/lab.yaml", factors([40, 30, 20, 10]));
    // Slurm lets anyone look, and only its operators change a partition.
    let (real, flag) = (sh("which scontrol"), site.path("unprivileged"));
    let drop = format!(
        "[ ! -e {} ] || as='setpriv --reuid=65534 --regid=65534 --clear-groups'",
        flag.display()
    );
    site.script("scontrol", &format!("{drop}\nexec $as {} \"$@\"", real.trim()));
    site.write("unprivileged", "");
    let daemon = site.start();
    for _ in 0..3 {
        site.await_cycle();
        let page = words(&daemon.get("/").1);
        assert!(
            page.contains("rule rule1 is failing") && page.contains("atlher 40 1 ✗ failing"),
            "{page}"
        );
    }
    let page = shows(&daemon, "/history?outcome=failed", "atlher 1 40 failed");
    shows(&daemon, &link(&page, "40"), "is not written");
    assert_eq!(lab.factors(), [1; 4]);

    std::fs::remove_file(flag).unwrap();
    shows(&daemon, "/", "atlher 40 40 ✓ in sync");
    // Each setting has its own wait before the next try.
    eventually("all are written", || lab.factors() == [40, 30, 20, 10]);
}

#[test]
fn on_postgresql_a_leader_and_a_standby_show_the_same_and_say_when_it_is_away() {
    let (database, site) = (Database::start(), Site::with_past(HTTP, &file_policy(&[FROM_USAGE])));
    site.write("host.yaml", site.read("host.yaml").replace("ledger.db", &database.url()));
    GROUPS.iter().for_each(|group| site.meddle(group, "1"));
    site.operate("import records").exits(0);
    site.operate(&format!("apply --at {}", days_ago(6))).exits(0);
    let leader = site.start();
    let page = shows(&leader, "/?range=10d", "atlher 750 375 applied usage");
    assert!(line_start(plot(&page, "Delivered"), "atlher") < 401.0);
    shows(&leader, "/history?group=atlher&cause=policy", "atlher 1 750 applied");
    shows(&leader, &format!("/explain?group=atlher&at={}", date(6)), "from 1 to 750");
    shows(&leader, "/statement?group=atlher", "atlher bfg 24");

    site.write("spare.yaml", site.read("host.yaml").replace("dir: state", "dir: spare"));
    let spare = site.start_with(site.command("run --config spare.yaml"));
    shows(&spare, "/", "This instance is a standby");
    shows(&spare, "/group?name=atlher", "atlher 37.5% 20.0% 53% 24");
    database.lab("crash").exits(0);
    eventually("the page says why it is missing", || spare.get("/").0 == 503);
    database.lab("up").exits(0);
    shows(&spare, "/?q=her", "atlher 37.5% 20.0% 53% 24");
}

#[test]
fn usage_from_a_remote_ledger_is_shown_and_is_unknown_while_that_is_away() {
    let (keeper, address) =
        Site::ledger_server("auth: {tokens: [{name: lab, token: {file: token}, role: usage}]}");
    let site = Site::with_past(HTTP, &file_policy(&[FROM_USAGE]));
    keeper.write("records", site.read("records"));
    keeper.operate("import records").exits(0);
    [&keeper, &site].iter().for_each(|host| host.write("token", "sums-only"));
    let remote = format!("{{url: 'http://{address}', token: {{file: token}}}}");
    site.write("host.yaml", site.read("host.yaml").replace("ledger.db", &remote));
    let server = keeper.start();
    server.address();
    let daemon = site.start();
    let page = shows(&daemon, "/", "atlher 37.5% 20.0% 53% 24");
    shows(&daemon, &link(&page, "20.0%"), "It used 24 of the 120 core-hours");
    let statement = shows(&daemon, "/statement?group=atlher", "atlher bfg 24");
    assert!(statement.contains("another server holds the records"));
    server.stop();
    shows(&daemon, "/", "atlher 37.5% unknown");
}

#[test]
fn a_client_certificate_opens_all_pages_or_one_groups_or_those_of_a_proxys_viewer() {
    let http = "http: {listen: '127.0.0.1:0', tls: {cert_file: server.crt, key_file: server.key, client_ca_file: ca.crt},
  auth: {certificates: [{name: admin}, {name: lead, role: view, groups: atlher}, {name: node, role: node},
    {name: sso, role: view, header: X-User, viewers: {ann: atljak}}]}}";
    let site = Site::with_past(http, &file_policy(&[FROM_USAGE]));
    let run = |line: String| {
        Ran::from(
            Command::new("sh").args(["-c", &line]).current_dir(site.path("")).output().unwrap(),
        )
    };
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for name in ["ca", "server", "admin", "lead", "node", "sso", "stranger"] {
        let signer = if name == "ca" { "" } else { signed };
        run(format!("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {signer}")).exits(0);
    }
    let daemon = site.start();
    site.reaches([375, 625, 0, 0]);
    site.await_cycle();
    let address = daemon.address();
    for (name, status, groups) in [
        ("admin", "200", [true, true]),
        ("lead", "200", [true, false]),
        ("sso", "200", [false, true]),
        ("node", "403", [false, false]),
        ("stranger", "401", [false, false]),
    ] {
        for path in ["/", "/history", "/?q=atl"] {
            let page = run(format!("curl -s --noproxy '*' -w '%{{http_code}}' --cacert ca.crt --cert {name}.crt --key {name}.key -H 'X-User: ann' 'https://{address}{path}'")).stdout;
            assert!(page.ends_with(status), "{name} {path}: {page}");
            assert_eq!(
                ["atlher", "atljak"].map(|group| page.contains(group)),
                groups,
                "{name} {path}"
            );
        }
    }
}
