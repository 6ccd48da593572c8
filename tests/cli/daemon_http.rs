use crate::support::daemon::*;
use crate::support::web::request;
use crate::support::*;

/// The example in GitHub's documentation of webhook signatures.
const SECRET: &str = "It's a Secret to Everybody";
const BODY: &str = "Hello, World!";
const SIGNATURE: &str = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

#[test]
fn each_forges_webhook_triggers_a_fetch_and_a_wrong_one_does_not() {
    let site = Site::on_files(
        "git: remote.git, path: policies, poll: 1h, webhook_secret: {file: secret}",
        HTTP,
    );
    site.write("secret", SECRET);
    let first = site.push(&weights([2; 4]));
    let daemon = site.start();
    site.has_applied(&first);
    let post = |header: &str, body| request(&daemon.address(), "POST /webhook", &[header], body).0;
    let proofs = [
        format!("X-Gitlab-Token: {SECRET}"),
        format!("X-Hub-Signature-256: sha256={SIGNATURE}"),
        format!("X-Gitea-Signature: {SIGNATURE}"),
    ];
    site.push(&weights([3; 4]));
    for (header, body) in [
        ("X-Other: 1", BODY),
        ("X-Gitlab-Token: It's", BODY),
        (&proofs[1], "Hello"),
        (&proofs[2], ""),
        ("X-Gitea-Signature: 75", BODY),
    ] {
        assert_eq!(post(header, body), 401, "{header}");
    }
    site.await_cycle();
    assert_eq!(site.weights(), [2; 4]);
    for (proof, value) in proofs.iter().zip(4..) {
        site.push(&weights([value; 4]));
        assert_eq!(post(proof, BODY), 202);
        site.reaches([value; 4]);
    }
    site.push(&weights([9; 4]));
    daemon.signal("HUP");
    site.reaches([9; 4]);
}

#[test]
fn probes_are_open_and_metrics_need_a_token() {
    let site = Site::on_files(
        "dir: policy, poll: 1s",
        "http: {listen: '127.0.0.1:0', auth: {tokens: [{name: prometheus, token: {file: token}}]}}",
    );
    site.write("token", "right\n");
    let daemon = site.start();
    assert_eq!(
        (daemon.get("/healthz").0, daemon.get("/readyz").0, daemon.get("/metrics").0),
        (200, 503, 401)
    );
    site.write("policy/lab.yaml", weights([2; 4]));
    eventually("it is ready", || daemon.get("/readyz").0 == 200);
    let metrics = |token| {
        request(&daemon.address(), "GET /metrics", &[&format!("Authorization: Bearer {token}")], "")
    };
    assert_eq!((metrics("wrong").0, metrics("").0), (401, 401));
    assert!(
        metrics("right").1.contains(r#"fairsync_writes_total{outcome="applied",site="lab"} 4"#)
    );
}
