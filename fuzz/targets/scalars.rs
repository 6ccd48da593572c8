//! The small values that many files hold. Each reads back from how it is shown.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use fairsync_apel::Month;
use fairsync_engine::web::redacted;
use fairsync_model::{
    Allotment, Decimal, Limit, Span, Value, glob_matches, hostlist, parse_time, stamp,
};

use super::{Target, assert_survives_json, text};
use crate::seeds::Seed::Text;

pub const TARGETS: &[Target] = &[
    Target {
        name: "decimal",
        run: decimal,
        seeds: &[Text("-12.0000005"), Text("1e-6")],
        sources: &["reconciler/model/src/decimal.rs"],
    },
    Target {
        name: "span_and_time",
        run: span_and_time,
        seeds: &[
            Text("2w1h30m"),
            Text("2027-03-01T01:00:00.5+01:00"),
            Text("2027-03-01"),
            Text("2026-05"),
        ],
        sources: &["reconciler/model/src/time.rs"],
    },
    Target {
        name: "host_list",
        run: host_list,
        seeds: &[
            Text("BWS[08-11,3].example.org, r[1-2]n[1-2] login"),
            Text("shared (n[1-3]) with (a,b), dedicated (n4)"),
        ],
        sources: &["reconciler/model/src/hostlist.rs"],
    },
    Target {
        name: "fail_on",
        run: fail_on,
        seeds: &[Text("release"), Text("move=5000"), Text("12.5%")],
        sources: &["reconciler/model/src/limit.rs"],
    },
    Target {
        name: "redaction",
        run: redaction,
        seeds: &[Text("cannot fetch `\nuser\ngit.example:8443/a.git\n`: refused")],
        sources: &["reconciler/base/src/web/redaction.rs"],
    },
    Target {
        name: "glob",
        run: glob,
        seeds: &[Text("atl*r*\natlher")],
        sources: &["reconciler/model/src/permit.rs"],
    },
];

#[track_caller]
fn reads_back<T: FromStr<Err = String> + Display + PartialEq + Debug>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse().as_ref(), Ok(&value));
    Some(value)
}

fn decimal(input: &[u8]) -> Option<()> {
    assert_survives_json(&Value::parse(text(input)?));
    serde_json::from_slice::<Decimal>(input).iter().for_each(assert_survives_json);
    let (number, float) =
        (reads_back::<Decimal>(text(input)?)?, text(input)?.parse::<f64>().unwrap());
    assert!((number.to_f64() - float).abs() <= 5.1e-7 + float.abs() * 1e-12);
    Some(())
}

fn span_and_time(input: &[u8]) -> Option<()> {
    let text = text(input)?;
    let time = parse_time(text).ok().map(|time| {
        assert_eq!(parse_time(&stamp(time)).map(|read| read.timestamp()), Ok(time.timestamp()));
    });
    time.or(reads_back::<Span>(text).map(drop)).or(reads_back::<Month>(text).map(drop))
}

fn host_list(input: &[u8]) -> Option<()> {
    if let Some(allotment) = Allotment::read(&Value::Word(text(input)?.to_owned())) {
        let again = Allotment::read(&allotment.clone().into()).unwrap();
        assert_eq!((again.shared, again.dedicated), (allotment.shared, allotment.dedicated));
    }
    let names = hostlist::expand(text(input)?).ok()?;
    assert!(names.len() <= hostlist::MOST_NODES);
    assert!(names.iter().all(|name| hostlist::check_name(name).is_ok()));
    assert_eq!(hostlist::expand(&hostlist::compress(&names)), Ok(names));
    Some(())
}

fn fail_on(input: &[u8]) -> Option<()> {
    let limit: Limit = text(input)?.parse().ok()?;
    assert_eq!(limit.to_string().strip_prefix("--fail-on ").unwrap().parse(), Ok(limit));
    Some(())
}

/// On a line each: the text before a URL, its user, its host and path, and the text after it.
fn redaction(input: &[u8]) -> Option<()> {
    const SECRET: &str = "hunter2";
    let text = text(input).filter(|text| !text.replace('\n', "").contains(SECRET))?;
    assert!(redacted(text) == text || text.contains("://"));
    let [before, user, place, after] = text.splitn(4, '\n').collect::<Vec<_>>().try_into().ok()?;
    if [user, place].concat().contains(char::is_whitespace) {
        return None;
    }
    for url in [format!("{user}:{SECRET}@{place}"), format!("{place}?{user}&token={SECRET}")] {
        let shown = redacted(&format!("{before}https://{url}{after}"));
        assert!(!shown.contains(SECRET), "{shown}");
    }
    Some(())
}

/// A pattern and a name, on a line each. The plainest way to match must agree.
fn glob(input: &[u8]) -> Option<()> {
    let (pattern, name) = text(input).filter(|text| text.len() < 200)?.split_once('\n')?;
    // Whether the pattern so far matches each start of the name.
    let mut fits: Vec<bool> = (0..=name.len()).map(|length| length == 0).collect();
    for wanted in pattern.bytes() {
        let next = |length: usize| match wanted {
            b'*' => fits[..=length].contains(&true),
            _ => length > 0 && fits[length - 1] && name.as_bytes()[length - 1] == wanted,
        };
        fits = (0..=name.len()).map(next).collect();
    }
    assert_eq!(glob_matches(pattern, name), fits[name.len()]);
    fits[name.len()].then_some(())
}
