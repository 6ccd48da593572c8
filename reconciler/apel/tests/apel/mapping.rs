//! The server's double checks every message of every test for what APEL rejects.

use fairsync_apel::Months;
use fairsync_model::{Record, Revision};
use fairsync_policy::PolicySet;

use crate::server::Server;
use crate::site::*;

const MAY: &str = "2026-05-01T11:00:05Z";
const SUMMARY: &str = include_str!("samples/normalised-summary-v0.4.txt");
const JOB: &str = include_str!("samples/individual-job-v0.4.txt");

#[tokio::test]
async fn messages_equal_samples_that_apels_loader_accepted() {
    let mut long = record("4712", "2026-05-31T20:00:00Z");
    long.start_time -= chrono::TimeDelta::hours(1);
    long.components[1].amount = 53_000;
    let mut site = Site::new(vec![record("4711", MAY), long]).await;
    site.publish(one("2026-05")).await;
    assert_eq!(site.messages, [SUMMARY, include_str!("samples/sync-v0.1.txt")]);

    let mut site = Site::new(vec![record("4711", MAY)]).await;
    site.send_jobs().publish(one("2026-05")).await;
    // The sample has the VO's three fields as one FQAN, and two optional fields more.
    let ours = "VO: atlas\nVOGroup: /atlas\nVORole: Role=production\n";
    let expected = JOB
        .replace("LocalUserId: prod01\nFQAN: /atlas/Role=production/Capability=NULL\n", ours)
        .replace("MemoryReal: 12000000\n", "");
    assert_eq!(site.messages[0], expected);
}

#[test]
fn the_double_rejects_what_apel_does() {
    for (old, new) in [
        ("Infrastructure", "InfrastructureType"),
        ("VO: atlas\n", "VO: atlas\n\n"),
        ("VO: atlas", "VO: at%%las"),
        ("VO: atlas", "VO: ätlas"),
        ("WallDuration: 10800", "WallDuration: 1.0"),
        ("WallDuration: 10800", "WallDuration: -1"),
        ("{HEPscore23: 135000}", "{HS23: 135000}"),
        ("{HEPscore23: 135000}", "{si2k: 135000}"),
        ("{HEPscore23: 135000}", "135000"),
        ("Year: 2026", "Year: 2027"),
        ("1780257600", "1780357600"),
        ("NodeCount: 1\n", ""),
    ] {
        let now = fairsync_model::parse_time("2026-06-15").unwrap();
        Server::default().load(SUMMARY, now);
        let load = || Server::default().load(&SUMMARY.replacen(old, new, 1), now);
        assert!(std::panic::catch_unwind(load).is_err(), "{new}");
    }
}

#[tokio::test]
async fn a_record_that_apel_would_reject_is_listed_and_spoils_no_other() {
    type Spoil = fn(Record) -> Record;
    fn amount(mut record: Record, index: usize, amount: i64) -> Record {
        record.components[index].amount = amount;
        record
    }
    fn score(mut record: Record, value: Option<f64>) -> Record {
        record.components[0]
            .scores
            .retain_mut(|score| value.map(|value| score.value = value).is_some());
        record
    }
    let cases: [(Spoil, &str); 13] = [
        (|r| with(r, "voms", ""), "it has no VO"),
        (|r| with(r, "voms", "/None"), "it has no VO"),
        (|r| with(r, "voms", "/at%%las"), "its VO holds `%%`, which ends a record"),
        (|r| with(r, "voms", "/a%0A%0ASite: x"), "its VO is not printable ASCII"),
        (|r| with(r, "voms", "/ätlas"), "its VO is not printable ASCII"),
        (
            |r| with(r, "subject", &"ü".repeat(40)),
            "its GlobalUserName is longer than 255 characters",
        ),
        (|r| score(r, None), "it has no score HS23"),
        (|r| score(r, Some(0.0)), "its score HS23 is 0, or out of range"),
        (|r| Record { components: r.components[..1].into(), ..r }, "it has no component TotalCPU"),
        (|r| amount(r, 1, 1 << 31), "its CPU or wall time is out of APEL's range"),
        (|r| amount(r, 0, 1 << 31), "its Cores is out of APEL's range"),
        (|r| record(&r.record_id, "2026-06-20"), "it ends in the future"),
        (|r| Record { record_id: "null".into(), ..r }, "its id reads as no value"),
    ];
    for (spoil, reason) in cases {
        let bad = spoil(record("bad", "2026-06-02"));
        let mut site = Site::new(vec![record("good", "2026-06-02"), bad.clone()]).await;
        let reports = site.send_jobs().try_publish(one("2026-06")).await.unwrap();
        let unreported = &reports[0].unreported["EXAMPLE-T2"];
        assert_eq!(Vec::from_iter(unreported.keys()), [reason]);
        assert_eq!(
            (unreported[reason].count, &unreported[reason].record_ids[0]),
            (1, &bad.record_id)
        );
        assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 1"]);
    }
}

#[tokio::test]
async fn encoded_voms_token_issuers_and_umlauts_are_reported() {
    let token = |id, issuer| with(with(record(id, MAY), "voms", ""), "issuer", issuer);
    let mut site = Site::new(vec![
        with(record("1", MAY), "voms", "%2Fatlas%2Fde%2FRole%3Dpilot"),
        with(record("2%%ü", MAY), "subject", "/CN=M%C3%BCller"),
        token("3", "https://cms-auth.example.org"),
        token("4", "https://cms-auth.example.org/,a-subject"),
        token("5", "https://cms-auth.example.org.other.example/"),
    ])
    .await;
    site.send_jobs().publish(Months::All).await;
    assert_eq!(site.server.counts(), ["EXAMPLE-T2 atlas 2", "EXAMPLE-T2 cms 2"]);
    let text = &site.messages[0];
    assert!(text.contains("VOGroup: /atlas/de\nVORole: Role=pilot\n"), "{text}");
    assert!(
        text.contains("LocalJobId: 2\\x25\\x25\\xC3\\xBC\nGlobalUserName: /CN=M\\xC3\\xBCller\n"),
        "{text}"
    );

    site.edit("(?<=/)[^/]+", "(?<=%2F).*?(?=%2F)").publish(one("2026-05")).await;
    assert!(site.messages[0].contains("LocalJobId: 1\nVO: atlas\n"), "{:?}", site.messages);
}

#[tokio::test]
async fn milliseconds_are_converted_and_spellings_share_a_row() {
    let mut site =
        Site::new(vec![record("1", MAY), with(record("2", MAY), "voms", "/ATLAS/Role=production")])
            .await;
    site.edit("seconds", "milliseconds").edit("HEPscore23", "HEPSPEC").publish(Months::All).await;
    // 27 s × 12.5 is 337.5, which rounds to the even 338.
    let end = "CpuDuration: 54\nNormalisedWallDuration: {hepspec: 90000}\nNormalisedCpuDuration: {hepspec: 676}\nNumberOfJobs: 2\n%%\n";
    assert!(site.messages[0].ends_with(end), "{}", site.messages[0]);
}

#[tokio::test]
async fn a_message_holds_a_thousand_records() {
    let records =
        (0..2_001).map(|n| with(record(&n.to_string(), MAY), "subject", &format!("user {n}")));
    let mut site = Site::new(records.collect()).await;
    site.publish(Months::All).await;
    let sizes = site.messages.iter().map(|message| message.matches("%%").count());
    assert_eq!(Vec::from_iter(sizes), [1_000, 1_000, 1, 1]);
}

#[test]
fn a_mapping_that_apel_would_reject_does_not_validate() {
    for (old, new, expected) in [
        ("type: HEPscore23", "type: HS23", "8:21: `type` cannot be `HS23`"),
        ("EXAMPLE-T2: [one, two]", "A: one, B: [two, one]", "`one` is reported for `A` already"),
        ("EXAMPLE-T2: [one, two]", "A: one, a: two", "differ only in case"),
        ("EXAMPLE-T2", "Göttingen", "the site name is not printable ASCII"),
        ("[one, two]", "[one, tow]", "unknown cluster `tow`"),
        ("'ce.example.org:9619/grid'", "None", "17:25: APEL cannot take `None`"),
        (": cms}", ": 'c%%ms'}", "holds `%%`"),
        ("(?<=/)[^/]+", "(?<=/", "12:29: this is not a valid regular expression"),
        ("{meta: subject}", "{regex: x}", "the field has no source"),
        ("{meta: subject}", "{meta: s, value: x}", "`meta` has no meaning beside `value`"),
        ("meta: issuer,", "meta: issuer, regex: x,", "`issuers` has no meaning beside `regex`"),
        ("    SubmitHost", "    # SubmitHost", "`SubmitHost` is missing"),
        ("  fields:", "  infrastructure: cloud\n  fields:", "`infrastructure` cannot be `cloud`"),
        ("  fields:", "  node_count: 1.5\n  fields:", "APEL takes a whole number"),
        ("2026-04-01", "2026-04-02", "will be reported in part"),
    ] {
        let files = [("a.yaml".to_owned(), POLICY.replacen(old, new, 1))].into();
        let set = PolicySet::new(
            &Revision { id: "1".into(), author: None, subject: None, files },
            Vec::new(),
        );
        let found: Vec<_> = set.diagnostics().iter().map(|problem| problem.one_line()).collect();
        assert!(found.len() == 1 && found[0].contains(expected), "{new}: {found:#?}");
    }
}
