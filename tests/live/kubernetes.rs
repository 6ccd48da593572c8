//! The collector against a real API server and Prometheus. The test plays the kubelet.

use serde_json::{Value, json};

use crate::api_server::ApiServer;
use crate::prometheus_server::Prometheus;
use crate::support::web::free_port;
use crate::support::{Ran, eventually};

const PODS: &str = "/api/v1/namespaces/default/pods";

struct Cluster {
    api: ApiServer,
    prometheus: String,
    /// Times count in seconds from here, which is an hour before the test.
    origin: i64,
}

impl std::ops::Deref for Cluster {
    type Target = ApiServer;

    fn deref(&self) -> &ApiServer {
        &self.api
    }
}

impl Cluster {
    fn start() -> Self {
        let cluster = Self {
            api: ApiServer::start(),
            prometheus: format!("127.0.0.1:{}", free_port()),
            origin: fairsync_model::now().timestamp() - 3_600,
        };
        cluster.configure("");
        cluster
    }

    fn configure(&self, keys: &str) {
        let api =
            format!("url: '{}', token: {{file: token}}, ca_file: certs/apiserver.crt", self.url);
        self.site.write(
            "host.yaml",
            format!(
                "site: lab\nledger: ledger.db\nstate_dir: state\ncollectors: [{{kind: kubernetes, \
                 site_id: cloud, api: {{{api}}}, prometheus: 'http://{}', \
                 meta: {{group_id: 'label:example.org/Team', pod: name}}, {keys}}}]\n",
                self.prometheus
            ),
        );
    }

    /// Gives the reader the one right that the collector cannot do without.
    fn let_list_pods(&self) {
        let rbac = "/apis/rbac.authorization.k8s.io/v1";
        let role = json!({
            "metadata": {"name": "pods"},
            "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}],
        });
        let binding = json!({
            "metadata": {"name": "pods"},
            "roleRef": {"kind": "ClusterRole", "name": "pods"},
            "subjects": [{"kind": "User", "name": "reader"}],
        });
        self.ask("POST", &format!("{rbac}/clusterroles"), Some(role)).exits(0);
        self.ask("POST", &format!("{rbac}/clusterrolebindings"), Some(binding)).exits(0);
    }

    fn time(&self, seconds: i64) -> String {
        fairsync_model::stamp(
            fairsync_model::Time::from_timestamp(self.origin + seconds, 0).unwrap(),
        )
    }

    /// Gives the id that its record should have.
    fn create(&self, name: &str, labels: Value, spec: Value) -> String {
        let pod = json!({"metadata": {"name": name, "labels": labels}, "spec": spec});
        let created = self.ask("POST", PODS, Some(pod)).exits(0).json();
        format!("k8s-{}", created["metadata"]["uid"].as_str().unwrap())
    }

    /// The pod started at the origin, and its container `main` is in this state.
    fn report(&self, name: &str, phase: &str, state: Value) {
        let containers = [container_status("main", state)];
        self.patch(
            name,
            json!({"phase": phase, "startTime": self.time(0), "containerStatuses": containers}),
        );
    }

    fn patch(&self, name: &str, status: Value) {
        self.ask("PATCH", &format!("{PODS}/{name}/status"), Some(json!({"status": status})))
            .exits(0);
    }

    fn ended(&self, seconds: i64) -> Value {
        json!({"terminated": {"exitCode": 0, "startedAt": self.time(0), "finishedAt": self.time(seconds)}})
    }

    fn delete(&self, name: &str) {
        self.ask("DELETE", &format!("{PODS}/{name}?gracePeriodSeconds=0"), None).exits(0);
    }

    /// Of each series: the pod, the container, its cgroup, and samples of (time, CPU seconds, MiB).
    fn backfill(&self, series: &[Series]) {
        let mut text = String::new();
        for metric in ["cpu_usage_seconds_total", "memory_working_set_bytes"] {
            for (pod, container, id, samples) in series {
                for (time, cpu, memory) in *samples {
                    let value = if metric.starts_with("cpu") { *cpu } else { memory << 20 };
                    text += &format!(
                        "container_{metric}{{namespace=\"default\",pod=\"{pod}\",container=\"{container}\",id=\"{id}\"}} {value} {}\n",
                        self.origin + time
                    );
                }
            }
        }
        Prometheus::backfill(&self.site, &text);
    }

    fn start_prometheus(&self) -> Prometheus {
        Prometheus::start(&self.site, &self.prometheus, "{}")
    }

    fn collect(&self) -> Ran {
        self.site.operate("collect kubernetes --once")
    }

    #[track_caller]
    fn sends(&self, records: &str) {
        assert_eq!(self.collect().exits(0).stdout, format!("{records} sent\n"));
    }

    fn export(&self, options: &str) -> Vec<Value> {
        let lines = self.site.operate(&format!("export {options}")).exits(0).stdout;
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// With its components as amounts by name.
    #[track_caller]
    fn record(&self, id: &str) -> Value {
        let mut record = self.export("").into_iter().find(|one| one["record_id"] == id).expect(id);
        let components = record["components"].as_array().unwrap().iter();
        record["components"] =
            components.map(|one| (one["name"].as_str().unwrap(), one["amount"].clone())).collect();
        record
    }
}

type Series<'a> = (&'a str, &'a str, &'a str, &'a [(i64, i64, i64)]);

fn container(name: &str, cpu: &str, memory: &str) -> Value {
    json!({"name": name, "image": "none", "resources": {"requests": {"cpu": cpu, "memory": memory}}})
}

fn container_status(name: &str, state: Value) -> Value {
    json!({"name": name, "image": "none", "imageID": "", "ready": false, "restartCount": 0, "state": state})
}

/// One test, because the API server takes long to start.
#[test]
fn pods_become_records_with_what_prometheus_measured() {
    let cluster = Cluster::start();
    cluster.collect().exits(1).says("the API server answered 403").says("cannot list resource");
    cluster.let_list_pods();
    cluster.site.write("token", "wrong");
    cluster.collect().exits(1).says("the API server answered 401: Unauthorized");
    cluster.site.write("token", "reader-token\n");

    // Unscheduled pods fill the first page, so that all the others are on the second.
    let plain = json!({"containers": [container("main", "2", "1Gi")]});
    let filler = json!({"metadata": {"generateName": "a-"}, "spec": plain});
    cluster.ask("POST", &format!("{PODS}?fieldManager=[1-500]"), Some(filler)).exits(0);

    let mut sidecar = container("sidecar", "250m", "0.1Gi");
    sidecar["restartPolicy"] = json!("Always");
    let finished = cluster.create(
        "finished",
        json!({"example.org/Team": "atlher"}),
        json!({
            "nodeName": "node1",
            "initContainers": [container("setup", "1", "4Gi"), sidecar],
            "containers": [container("main", "1.5", "1.5Gi"), container("second", "0.5", "129e6")],
        }),
    );
    let ends = [("main", 600), ("second", 300)]
        .map(|(name, end)| container_status(name, cluster.ended(end)));
    cluster.patch(
        "finished",
        json!({"phase": "Succeeded", "startTime": cluster.time(0), "containerStatuses": ends}),
    );
    let [running, deleted, recent, _] = ["running", "deleted", "recent", "pulling"]
        .map(|name| cluster.create(name, json!({}), plain.clone()));
    for name in ["running", "deleted"] {
        cluster.report(name, "Running", json!({"running": {"startedAt": cluster.time(0)}}));
    }
    cluster.report("recent", "Failed", cluster.ended(3_590));
    // A kubelet sets the start time before it has the image.
    cluster.report("pulling", "Pending", json!({"waiting": {"reason": "ImagePullBackOff"}}));
    cluster.backfill(&[
        ("finished", "main", "/a", &[(60, 50, 100), (300, 400, 900), (590, 800, 700)]),
        ("finished", "second", "/b", &[(60, 10, 50), (290, 40, 60)]),
        // Neither the pod's own cgroup counts, nor its sandbox, nor a later pod of the same name.
        ("finished", "", "/", &[(300, 440, 960)]),
        ("finished", "POD", "/c", &[(300, 1, 1)]),
        ("finished", "main", "/d", &[(700, 5_000, 5_000)]),
        // A restart begins a new series: CPU time adds up, memory does not.
        ("running", "main", "/e", &[(60, 30, 500)]),
        ("running", "main", "/f", &[(900, 70, 300)]),
        ("recent", "main", "/g", &[(3_500, 7, 8)]),
    ]);

    // Prometheus is down: the records go without its figures.
    let before = fairsync_model::now().timestamp();
    cluster.collect().exits(0).says("4 records sent").says("cannot reach");
    assert_eq!(cluster.export("").len(), 4);
    let record = cluster.record(&finished);
    assert_eq!(
        [&record["start_time"], &record["stop_time"]],
        [&cluster.time(0), &cluster.time(600)]
    );
    let without_submit_time = |record: &Value| {
        let mut meta = record["meta"].clone();
        let submitted = meta.as_object_mut().unwrap().remove("submit_time").unwrap();
        fairsync_model::parse_time(submitted[0].as_str().unwrap()).unwrap();
        meta
    };
    assert_eq!(
        without_submit_time(&record),
        json!({"site_id": ["cloud"], "group_id": ["atlher"], "pod": ["finished"], "state": ["Succeeded"]})
    );
    assert_eq!(record["components"], json!({"Cores": 3, "MilliCores": 2_250, "Memory": 4_096}));
    let open = cluster.record(&running);
    assert_eq!([&open["start_time"], &open["stop_time"]], [&json!(cluster.time(0)), &Value::Null]);
    assert_eq!(
        without_submit_time(&open),
        json!({"site_id": ["cloud"], "group_id": ["default"], "pod": ["running"], "state": ["Running"]})
    );

    let prometheus = cluster.start_prometheus();
    cluster.sends("2 records");
    assert_eq!(
        cluster.record(&finished)["components"],
        json!({"Cores": 3, "MilliCores": 2_250, "Memory": 4_096, "TotalCPU": 840, "MaxMemory": 960})
    );
    assert_eq!(cluster.record(&recent)["components"]["TotalCPU"], 7);
    let all = cluster.export("");
    cluster.sends("0 records");

    // An outage takes no figures from a pod whose last samples are still awaited.
    drop(prometheus);
    cluster.sends("0 records");
    assert_eq!(cluster.export(""), all);
    let after = fairsync_model::now().timestamp();

    let _prometheus = cluster.start_prometheus();
    cluster.report("running", "Succeeded", cluster.ended(1_000));
    ["deleted", "finished", "pulling"].into_iter().for_each(|name| cluster.delete(name));
    cluster.sends("2 records");
    let closed = cluster.record(&running);
    assert_eq!(closed["stop_time"], cluster.time(1_000));
    assert_eq!(closed["meta"]["state"], json!(["Succeeded"]));
    assert_eq!(
        closed["components"],
        json!({"Cores": 2, "MilliCores": 2_000, "Memory": 1_024, "TotalCPU": 100, "MaxMemory": 500})
    );
    let stop = fairsync_model::parse_time(cluster.record(&deleted)["stop_time"].as_str().unwrap());
    assert!((before..=after).contains(&stop.unwrap().timestamp()));
    assert_eq!(cluster.record(&finished)["components"]["TotalCPU"], 840);
    let refused = cluster.export("--refused");
    assert_eq!(Vec::from_iter(refused.iter().map(|one| &one["record_id"])), [&deleted]);

    // The kubelet lost the container of an evicted pod, so only its init container has an end.
    let mut spec = plain.clone();
    spec["initContainers"] = json!([container("setup", "1", "1Gi")]);
    let evicted = cluster.create("evicted", json!({"batch": "yes"}), spec);
    let lost = json!({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}});
    cluster.patch(
        "evicted",
        json!({
            "phase": "Failed",
            "startTime": cluster.time(0),
            "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": cluster.time(2_000)}],
            "initContainerStatuses": [container_status("setup", cluster.ended(5))],
            "containerStatuses": [container_status("main", lost)],
        }),
    );
    cluster.configure("namespace: default, selector: batch=yes");
    cluster.sends("1 record");
    cluster.collect().exits(0).says("may not watch pods");
    let record = cluster.record(&evicted);
    assert_eq!(record["stop_time"], cluster.time(2_000));
    // It was never scraped, which is not the same as having used nothing.
    assert_eq!(record["components"], json!({"Cores": 2, "MilliCores": 2_000, "Memory": 1_024}));
    assert_eq!(cluster.export("").len(), 5);

    short_pods_are_watched_and_keep_their_gpu_types(&cluster);
}

fn short_pods_are_watched_and_keep_their_gpu_types(cluster: &Cluster) {
    cluster.site.write("token", cluster.token_of_shipped_role());
    let node =
        json!({"metadata": {"name": "g1", "labels": {"nvidia.com/gpu.product": "NVIDIA-A100"}}});
    cluster.ask("POST", "/api/v1/nodes", Some(node)).exits(0);
    let comes_and_goes = |name: &str, resource: &str, phase: &str, state: Value| {
        let container =
            json!({"name": "main", "image": "none", "resources": {"limits": {resource: "2"}}});
        let id = cluster.create(
            name,
            json!({"batch": "yes"}),
            json!({"nodeName": "g1", "containers": [container]}),
        );
        cluster.report(name, phase, state);
        cluster.delete(name);
        id
    };
    let whole = comes_and_goes("whole", "nvidia.com/gpu", "Succeeded", cluster.ended(30));
    let before = fairsync_model::now().timestamp();
    let forced =
        comes_and_goes("forced", "nvidia.com/mig-1g.5gb", "Running", json!({"running": {}}));
    cluster.sends("2 records");
    let (whole, forced) = (cluster.record(&whole), cluster.record(&forced));
    assert_eq!(whole["stop_time"], cluster.time(30));
    assert_eq!([&whole["components"]["GPUs"], &whole["components"]["GPUs:nvidia-a100"]], [2, 2]);
    assert_eq!(
        (&forced["components"]["GPUs:mig-1g.5gb"], &forced["meta"]["state"]),
        (&json!(2), &json!(["Deleted"]))
    );
    assert!(
        fairsync_model::parse_time(forced["stop_time"].as_str().unwrap()).unwrap().timestamp()
            >= before
    );
    cluster.sends("0 records");

    cluster.configure("namespace: default, selector: batch=yes, interval: 3s");
    let _collector = crate::support::Process(
        cluster.site.command("collect kubernetes --config host.yaml").spawn().unwrap(),
    );
    for name in ["first", "second"] {
        let id = comes_and_goes(name, "amd.com/gpu", "Succeeded", cluster.ended(9));
        eventually("the pod is recorded", || {
            cluster.export("").iter().any(|one| one["record_id"] == id)
        });
    }
}
