//! Two daemons, each with a ledger of its own.

use serde_json::json;

use crate::support::{Site, repository, web};

const NAMES: [&str; 2] = ["north", "south"];

/// One site of the example, with files for its cluster, and its records moved to the last days.
fn site(own: usize, ports: [u16; 2]) -> Site {
    let (site, name, other) = (Site::new(), NAMES[own], NAMES[1 - own]);
    let example = |file| std::fs::read_to_string(repository().join("examples/lending").join(file));
    for name in NAMES {
        let policy = example(format!("{name}.yaml")).unwrap().replace("slurm", "command");
        site.write(&format!("policy/{name}.yaml"), policy);
        site.write(&format!("shares/{name}"), "1");
    }
    let ago = |hours: i64| (fairsync_model::now().timestamp() - hours * 3_600).to_string();
    let records = example(format!("{name}.csv")).unwrap();
    site.write(
        "records.csv",
        records.replace("2026-01-01", &ago(49)).replace("2026-01-15", &ago(1)),
    );
    site.run("import records.csv --ledger ledger.db").exits(0);
    site.script("show", "for f in shares/*; do echo \"${f#*/} $(cat $f)\"; done");
    site.script("set", "echo \"$2\" > new.$1 && mv new.$1 \"shares/$1\"");
    let peer = format!("{{ledger: 'http://127.0.0.1:{}'}}", ports[1 - own]);
    site.write(
        "host.yaml",
        format!(
            "site: {name}\nledger: ledger.db\nstate_dir: state\npolicy: {{dir: policy}}
interval: 1s\ndrift_interval: 1s\nhttp: {{listen: '127.0.0.1:{}', auth: none}}
clusters:
  {other}/offered: {peer}
  {other}/batch: {peer}
  batch:
    allow: [account.fairshare]
    settings: {{account.fairshare: {{observe: [bin/show], apply: [bin/set, '{{object}}', '{{value}}']}}}}\n",
            ports[own]
        ),
    );
    site
}

fn shares(site: &Site) -> [String; 2] {
    NAMES.map(|name| site.read(&format!("shares/{name}")).trim().to_owned())
}

#[test]
fn both_sites_find_the_same_balance_and_hold_while_the_other_is_away() {
    let ports = [web::free_port(), web::free_port()];
    let (north, south) = (site(0, ports), site(1, ports));
    let (_north_daemon, south_daemon) = (north.start(), south.start());
    // 0.6 × 2^(−0.4/0.6) against 0.4 × 2^(−0.6/0.4).
    let settled = |expected: [&str; 2]| {
        crate::support::eventually("both agree", || [&north, &south].map(shares) == [expected; 2]);
    };
    settled(["728", "272"]);

    south_daemon.stop();
    north.reports("no usage of south/offered");
    // Alone, this would change the balance.
    let mut more = crate::support::daemon::lent_lately([0; 4]);
    more = more.replace("atlher,nemo,0", "north,north-batch,800");
    north.write("more.csv", more);
    north.run("import more.csv --ledger ledger.db").exits(0);
    north.await_cycle();
    assert_eq!(north.status()["rules"][0]["state"], json!("held"));
    assert_eq!(shares(&north), ["728", "272"]);

    let _south_daemon = south.start();
    // Now 4/7 and 3/7 are consumed.
    settled(["620", "380"]);
}
