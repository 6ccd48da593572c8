//! AUDITOR's Python client and TARDIS's plugin, as published, talking to the daemon.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;
use crate::tools::tool;

/// Runs `script` with the port of `address` and `arguments`, and gives what it printed.
#[track_caller]
fn python(environment: &str, script: &str, address: &str, arguments: &[&str]) -> String {
    let mut python = Command::new(tool(&format!("{environment}/bin/python")));
    // The client's own threads can abort an interpreter that is shutting down, so skip that.
    let script = format!("{script}\nimport os\nsys.stdout.flush()\nos._exit(0)");
    python.args(["-c", &script, address.split_once(':').unwrap().1]).args(arguments);
    python.env("TZ", "UTC").env("NO_PROXY", "127.0.0.1");
    Ran::from(python.output().unwrap()).exits(0).stdout
}

const CLIENT: &str = r#"
import asyncio, json, sys
from datetime import datetime, timezone
from pyauditor import *

def at(hour):
    return datetime(2026, 1, 13, hour, tzinfo=timezone.utc)

def record(id, group, cores, start):
    meta = Meta().insert("site_id", ["nemo"]).insert("group_id", [group])
    cores = Component("Cores", cores).with_score(Score("HEPscore23", 12.5))
    return Record(id, at(start)).with_meta(meta).with_component(cores)

async def main():
    client = AuditorClientBuilder().address("127.0.0.1", int(sys.argv[1])).build()
    async def one(id):
        return json.loads((await client.get_single_record(id)).to_json())
    async def ids(query):
        return [found.record_id for found in await client.advanced_query(query.build())]
    def by_start():
        return QueryBuilder().sort_by(SortBy().ascending("start_time"))
    def group(operator):
        return by_start().with_meta_query(MetaQuery().meta_operator("group_id", operator))

    seen = {"healthy": await client.health_check()}
    await client.add(record("a", "atlas", 8, 1))
    seen["open"] = await one("a")
    await client.bulk_insert([
        record("b", "cms", 4, 2).with_stop_time(at(3)),
        record("c", "atlas", 2, 3).with_stop_time(at(9)),
    ])
    await client.update(record("a", "atlas", 8, 1).with_stop_time(at(5)))
    seen["closed"] = await one("a")
    seen["all"] = sorted(found.record_id for found in await client.get())
    cores = ComponentQuery().component_operator("Cores", Operator().equals(Value.set_count(4)))
    seen["queries"] = {name: await ids(query) for name, query in {
        "started": by_start().with_start_time(Operator().gte(Value.set_datetime(at(2)))),
        "stopped": by_start().with_stop_time(Operator().lt(Value.set_datetime(at(9)))),
        "long": by_start().with_runtime(Operator().gt(Value.set_runtime(3600))),
        "atlas": group(MetaOperator().contains(["atlas"])),
        "others": group(MetaOperator().does_not_contain(["atlas"])),
        "cores": by_start().with_component_query(cores),
        "latest": QueryBuilder().sort_by(SortBy().descending("stop_time")).limit(2),
    }.items()}
    print(json.dumps(seen))

asyncio.run(main())
"#;

#[test]
fn the_python_client_writes_and_queries_records() {
    let (site, address) = Site::ledger_server("auth: none");
    let daemon = site.start();
    eventually("it is ready", || daemon.get("/records").0 == 200);
    let seen: Value = serde_json::from_str(&python("auditor", CLIENT, &address, &[])).unwrap();
    let mut record = json!({
        "record_id": "a",
        "meta": {"site_id": ["nemo"], "group_id": ["atlas"]},
        "components": [
            {"name": "Cores", "amount": 8, "scores": [{"name": "HEPscore23", "value": 12.5}]},
        ],
        "start_time": "2026-01-13T01:00:00Z",
        "stop_time": null,
        "runtime": null,
    });
    assert_eq!(seen["healthy"], true);
    assert_eq!(seen["open"], record);
    (record["stop_time"], record["runtime"]) = (json!("2026-01-13T05:00:00Z"), json!(4 * 3_600));
    assert_eq!(seen["closed"], record);
    assert_eq!(seen["all"], json!(["a", "b", "c"]));
    assert_eq!(
        seen["queries"],
        json!({
            "started": ["b", "c"],
            "stopped": ["a", "b"],
            "long": ["a", "c"],
            "atlas": ["a", "c"],
            "others": ["b"],
            "cores": ["b"],
            "latest": ["c", "a"],
        })
    );
    assert!(site.exported().contains(&record));
}

const TARDIS: &str = r#"
import asyncio, sys
from datetime import datetime
from tardis.configuration.configuration import Configuration
from tardis.plugins.auditor import Auditor
from tardis.resources import dronestates

Configuration({
    "Sites": [{"name": "nemo"}],
    "nemo": {"MachineTypes": ["m1"], "MachineMetaData": {"m1": {"Cores": 8, "Memory": 16}}},
    "Plugins": {"Auditor": {
        "host": "127.0.0.1", "port": int(sys.argv[1]), "user": "pilot", "group": "atlas",
        "components": {"m1": {"Cores": {"HEPscore23": 12.5}}},
    }},
})

async def main():
    for drone, state, time in map(str.split, sys.argv[2:]):
        await Auditor().notify(getattr(dronestates, state)(), {
            "site_name": "nemo", "machine_type": "m1", "drone_uuid": drone,
            "updated": datetime.fromisoformat(time),
        })

asyncio.run(main())
"#;

#[test]
fn tardis_opens_a_record_and_later_closes_it() {
    let (site, address) = Site::ledger_server("auth: none");
    let daemon = site.start();
    eventually("it is ready", || daemon.get("/records").0 == 200);
    let mut record = json!({
        "record_id": "nemo-1",
        "meta": {"site_id": ["nemo"], "user_id": ["pilot"], "group_id": ["atlas"]},
        "components": [
            {"name": "Cores", "amount": 8, "scores": [{"name": "HEPscore23", "value": 12.5}]},
            {"name": "Memory", "amount": 16, "scores": []},
        ],
        "start_time": "2026-01-13T01:00:00Z",
        "stop_time": null,
        "runtime": null,
    });
    // An error would end the whole of TARDIS, so a repeat must not be one.
    let available = "nemo-1 AvailableState 2026-01-13T01:00:00";
    python("tardis", TARDIS, &address, &[available, available]);
    assert_eq!(site.exported(), [record.clone()]);

    // Nor must a drone that never came up. TARDIS sends the time of the end as the start too.
    let down = ["nemo-2 DownState 2026-01-13T02:00:00", "nemo-1 DownState 2026-01-13T07:00:00"];
    python("tardis", TARDIS, &address, &down);
    (record["stop_time"], record["runtime"]) = (json!("2026-01-13T07:00:00Z"), json!(6 * 3_600));
    assert_eq!(site.exported(), [record]);
}
