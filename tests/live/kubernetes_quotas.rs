//! Quotas on a real API server, under the shipped role. Kueue is only a CRD of our own.

use serde_json::{Value, json};

use crate::api_server::ApiServer;
use crate::support::daemon::DIRECTORY;
use crate::support::*;

const KUEUE: &str = "/apis/kueue.x-k8s.io/v1beta2";
const TREE: &str = "sci: {share: 3, subgroups: {hep: {share: 2}, astro: {}}}, med: {}";
const ALLOW: &str = "allow: [namespace.cpu, namespace.memory, namespace.gpus, clusterqueue.cpu, clusterqueue.weight]";

impl ApiServer {
    fn make(&self, path: &str, name: &str, mut item: Value) {
        item["metadata"] = json!({"name": name});
        self.ask("POST", &format!("{path}?fieldManager=flux"), Some(item)).exits(0);
    }

    fn show(&self, path: &str) -> Value {
        self.ask("GET", path, None).exits(0).json()
    }

    fn hard(&self, namespace: &str) -> Value {
        self.show(&quota(namespace))["spec"]["hard"].clone()
    }

    /// Each is for the cluster `k8s`.
    fn rules(&self, rules: &[&str]) {
        let rules =
            rules.iter().zip(1..).map(|(rule, n)| format!("{{name: r{n}, target: k8s, {rule}}}"));
        let rules = Vec::from_iter(rules).join(", ");
        let text = format!(
            "version: 1\nsite: lab\ngroups: {{{TREE}}}\nclusters: {{k8s: {{kind: kubernetes}}}}\nrules: [{rules}]"
        );
        self.site.write("policy/lab.yaml", text);
    }

    fn connect(&self, keys: &str) {
        self.site.configure(DIRECTORY, &format!("clusters: {{k8s: {{{ALLOW}, {keys}}}}}"));
    }

    fn apply(&self) -> Ran {
        self.site.operate("apply")
    }

    fn start_pod(&self, namespace: &str, name: &str, cores: &str) -> Ran {
        let resources = json!({"requests": {"cpu": cores}});
        let spec =
            json!({"containers": [{"name": "main", "image": "none", "resources": resources}]});
        self.ask(
            "POST",
            &format!("/api/v1/namespaces/{namespace}/pods"),
            Some(json!({"metadata": {"name": name}, "spec": spec})),
        )
    }

    fn await_controller(&self) {
        for namespace in ["hep", "astro", "med"] {
            eventually("the quota is in force", || {
                let found = self.show(&quota(namespace));
                found["status"]["hard"] == found["spec"]["hard"]
                    && found["status"]["used"]["pods"].is_string()
            });
        }
    }
}

fn quota(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/resourcequotas/compute")
}

/// One test, because the API server takes long to start.
#[test]
fn quotas_and_weights_follow_the_tree() {
    let mut api = ApiServer::start();
    api.start_quota_controller();
    for namespace in ["hep", "astro", "med"] {
        api.make("/api/v1/namespaces", namespace, json!({}));
        let hard = if namespace == "med" {
            json!({"pods": "9", "cpu": "1"})
        } else {
            json!({"pods": "9"})
        };
        api.make(
            &format!("/api/v1/namespaces/{namespace}/resourcequotas"),
            "compute",
            json!({"spec": {"hard": hard}}),
        );
    }
    let token = api.token_of_shipped_role();
    api.site.write("token", &token);
    api.connect(&format!(
        "api: {{url: '{}', token: {{file: token}}, ca_file: certs/apiserver.crt}}",
        api.url
    ));
    namespaces_converge(&api);
    api.site.write("kubeconfig", api.kubeconfig(&format!("token: {token}")));
    api.connect("kubeconfig: kubeconfig");
    groups_take_turns(&api);
    faults_are_named(&api, &token);
    queues_converge(&api);
}

fn namespaces_converge(api: &ApiServer) {
    let cpu = "kind: fixed, set: namespace.cpu, total: 411.2";
    let others = [
        "kind: fixed, set: namespace.memory, total: 6, on_remove: restore",
        "kind: fixed, set: namespace.gpus, total: 8, on_remove: restore",
    ];
    api.rules(&[cpu, others[0], others[1]]);
    api.apply().exits(0).says("9 changed");
    let astro = json!({"pods": "9", "requests.cpu": "102800m", "requests.memory": "1536Mi", "requests.nvidia.com/gpu": "2"});
    assert_eq!((api.hard("astro"), &api.hard("med")["cpu"]), (astro.clone(), &json!("102800m")));
    api.site.operate("plan").exits(0).says("No changes");
    api.site.operate("doctor").says("namespace.cpu on k8s").says("and written");

    let managers = api.show(&quota("astro"))["metadata"]["managedFields"].clone();
    let owned = |manager: &str| {
        let entry =
            managers.as_array().unwrap().iter().find(|entry| entry["manager"] == manager).unwrap();
        entry["fieldsV1"]["f:spec"]["f:hard"].get("f:pods").is_some()
    };
    assert_eq!([owned("flux"), owned("fairsync")], [true, false]);

    api.ask("PATCH", &quota("astro"), Some(json!({"spec": {"hard": {"requests.cpu": "2k"}}})))
        .exits(0);
    api.apply().exits(0).says("drift");
    assert_eq!(api.hard("astro"), astro);

    api.rules(&[cpu]);
    api.apply().exits(0);
    assert_eq!(api.hard("astro"), json!({"pods": "9", "requests.cpu": "102800m"}));
    api.await_controller();
    api.start_pod("astro", "fits", "100").exits(0);
    api.start_pod("astro", "over", "3").exits(22).says("exceeded quota");
}

fn groups_take_turns(api: &ApiServer) {
    api.rules(&[
        "kind: softmax, set: namespace.cpu, order: [hep, astro, med], capacity: 120, headroom: 15",
    ]);
    api.apply().exits(0);
    let quotas = || {
        [
            api.hard("hep")["requests.cpu"].clone(),
            api.hard("astro")["requests.cpu"].clone(),
            api.hard("med")["cpu"].clone(),
        ]
    };
    assert_eq!(quotas(), ["20", "105", "0"]);
    api.await_controller();
    api.start_pod("hep", "first", "20").exits(0);
    api.apply().exits(0).says("below the 100 in use: nothing is ended");
    assert_eq!(quotas(), ["20", "85", "0"]);
    api.ask("DELETE", "/api/v1/namespaces/astro/pods/fits", None).exits(0);
    eventually("the first group gets the cluster", || {
        api.apply().code == 0 && quotas() == ["120", "85", "70"]
    });
}

fn faults_are_named(api: &ApiServer, token: &str) {
    let before = api.hard("hep");
    api.make(
        "/api/v1/namespaces/hep/resourcequotas",
        "objects",
        json!({"spec": {"hard": {"secrets": "1"}}}),
    );
    api.rules(&["kind: fixed, set: namespace.cpu, total: 40, objects: {astro: gone}"]);
    let failed = api.apply().exits(1).says("that may be hep/compute, hep/objects");
    failed.says("namespace `gone` does not exist on k8s, or has no such ResourceQuota");
    assert_eq!(api.hard("hep"), before);
    api.rules(&["kind: fixed, set: namespace.cpu, total: 40, objects: {'*': '*/compute'}"]);

    // The same claims, signed by the same key, and an hour out of date.
    api.site.write("claims", token.split('.').nth(1).unwrap());
    let script = format!(
        "b() {{ basenc --base64url -w0 | tr -d =; }}; t={}.$( (cat claims; echo ==) | basenc --base64url -d 2>/dev/null | sed 's/\"exp\":[0-9]*/\"exp\":{}/' | b); echo $t.$(printf %s $t | openssl dgst -sha256 -sign accounts.key | b) > token",
        token.split('.').next().unwrap(),
        fairsync_model::now().timestamp() - 3_600
    );
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &script])
            .current_dir(api.site.path(""))
            .status()
            .unwrap()
            .success()
    );
    api.site.write("kubeconfig", api.kubeconfig("tokenFile: token"));
    api.apply().exits(1).says("401 Unauthorized").says("has expired");
    assert!(api.site.read("api.log").contains("token has expired"));
    assert_eq!(api.hard("hep"), before);
    api.site.write("token", token);
    api.apply().exits(0);
    assert_eq!(api.hard("hep")["requests.cpu"], "20");

    // Another cluster is written meanwhile, whose program edits this one between observing and writing.
    let edit = json!({"spec": {"hard": {"requests.cpu": "7"}}});
    let curl = "curl -sf --noproxy '*' --cacert certs/apiserver.crt --oauth2-bearer admin-token -H Content-Type:application/merge-patch+json";
    api.site.script(
        "meddle",
        &format!(
            "sleep 3; {curl} -X PATCH -d '{edit}' {}{} >/dev/null; echo med 1",
            api.url,
            quota("hep")
        ),
    );
    let slow = "slow: {allow: [x], settings: {x: {observe: [bin/meddle], apply: ['true', '{object}', '{value}']}}}";
    api.site.configure(
        DIRECTORY,
        &format!("clusters: {{k8s: {{{ALLOW}, kubeconfig: kubeconfig}}, {slow}}}"),
    );
    let policy = api
        .site
        .read("policy/lab.yaml")
        .replace("total: 40", "total: 80")
        .replace("clusters: {", "clusters: {slow: {kind: command}, ");
    api.site.write("policy/lab.yaml", policy.replace("rules: [", "rules: [{name: s, kind: fixed, target: slow, set: x, groups: [med], values: {med: 1}}, "));
    api.apply().exits(1).says("something else has set it to 7 since it was observed");
    assert_eq!(api.hard("hep")["requests.cpu"], "7");
    api.connect("kubeconfig: kubeconfig");
    api.rules(&["kind: fixed, set: namespace.cpu, total: 80, objects: {'*': '*/compute'}"]);
    api.apply();
    assert_eq!(api.hard("hep")["requests.cpu"], "40");
}

fn queues_converge(api: &ApiServer) {
    let weights = "kind: fixed, set: clusterqueue.weight";
    api.rules(&[weights]);
    api.apply().exits(1).says("install Kueue");
    for kind in ["ClusterQueue", "Cohort"] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions =
            json!([{"name": "v1beta2", "served": true, "storage": true, "schema": schema}]);
        let spec = json!({"group": "kueue.x-k8s.io", "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": versions});
        api.make(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &format!("{plural}.kueue.x-k8s.io"),
            json!({"spec": spec}),
        );
        eventually("the kind is served", || {
            api.ask("GET", &format!("{KUEUE}/{plural}"), None).code == 0
        });
    }
    let item = |kind: &str, spec: Value| json!({"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "spec": spec});
    api.make(&format!("{KUEUE}/cohorts"), "sci", item("Cohort", json!({"parentName": "all"})));
    let spec = |cohort: &str, cores: Value| {
        let flavor = |name: &str, cores: Value| json!({"name": name, "resources": [{"name": "memory", "nominalQuota": "1Gi"}, {"name": "cpu", "nominalQuota": cores, "lendingLimit": "5"}]});
        let flavors = [flavor("spot", json!(9)), flavor("owned", cores)];
        json!({"cohortName": cohort, "resourceGroups": [{"coveredResources": ["memory", "cpu"], "flavors": flavors}]})
    };
    for (queue, cohort) in [("hep", "sci"), ("astro", "sci"), ("med", "all")] {
        api.make(
            &format!("{KUEUE}/clusterqueues"),
            queue,
            item("ClusterQueue", spec(cohort, json!(8))),
        );
    }
    let cores = |total: u32| {
        format!("kind: fixed, set: clusterqueue.cpu, total: {total}, objects: {{'*': '*/owned'}}")
    };
    api.rules(&[weights, &cores(50)]);
    api.apply().exits(0);
    let mut wanted = spec("sci", json!("25"));
    wanted["fairSharing"] = json!({"weight": "2"});
    assert_eq!(api.show(&format!("{KUEUE}/clusterqueues/hep"))["spec"], wanted);
    assert_eq!(api.show(&format!("{KUEUE}/cohorts/sci"))["spec"]["fairSharing"]["weight"], "3");
    api.site.operate("plan").exits(0).says("No changes");
    api.rules(&[weights, &cores(12)]);
    api.apply().exits(1).says("no nominalQuota below the lendingLimit, which is 5");
    assert_eq!(api.show(&format!("{KUEUE}/clusterqueues/med"))["spec"], spec("all", json!("12.5")));
}
