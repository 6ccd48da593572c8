//! The digest of a rule, which the state keeps to tell a change of policy from new usage.
//!
//! It is the hash of a text that each type spells out by hand. That text is a stored format: the
//! words in it stay as they are when a type or a field is renamed. Write a field that is added later
//! only where it differs from its default, so that it changes the digest of no existing rule.

use std::collections::{BTreeMap, BTreeSet};

use chrono::SecondsFormat;
use fairsync_model::{Decimal, Factor, Span, Time};
use sha2::{Digest, Sha256};

use crate::{
    Bounds, Condition, Dated, Due, Form, Group, Lifetime, Matcher, Metering, Period, Schedule,
    Source, Tariff, Total, Window,
};

/// Raise it if the text of an existing rule ever has to change. A digest is `VERSION:HASH`, or in
/// version 1 the hash alone.
const VERSION: &str = "1";

/// A short fingerprint of a sequence of texts.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..20])
}

/// A digest of another version says nothing, and so an upgrade is no change of policy.
pub(crate) fn differs(stored: &str, present: &str) -> bool {
    let version = stored.split_once(':').map_or("1", |(version, _)| version);
    stored.is_empty() || (version == VERSION && stored != present)
}

/// What bears on a rule's values, and so is part of its digest.
pub(crate) trait Digested {
    fn write(&self, text: &mut DigestText);
}

/// The text that is hashed.
#[derive(Default)]
pub(crate) struct DigestText(String);

impl DigestText {
    pub fn of(value: &dyn Digested) -> Self {
        let mut text = Self::default();
        value.write(&mut text);
        text
    }

    pub fn digest(&self) -> String {
        let hash = digest([&self.0]);
        if VERSION == "1" { hash } else { format!("{VERSION}:{hash}") }
    }

    pub fn word(&mut self, word: &str) {
        self.0.push_str(word);
    }

    /// `name(a, b)`
    pub fn tuple(&mut self, name: &str, values: &[&dyn Digested]) {
        self.word(name);
        self.list("(", values, ")", |text, value| value.write(text));
    }

    /// `name { key: a, other: b }`
    pub fn record(&mut self, name: &str, fields: &[(&str, &dyn Digested)]) {
        self.word(name);
        self.list(" { ", fields, " }", |text, (key, value)| {
            text.word(key);
            text.word(": ");
            value.write(text);
        });
    }

    /// A field that older rules lack, and so is written only where it is there.
    pub fn addition(&mut self, name: &str, value: Option<impl Digested>) {
        if let Some(value) = value {
            self.tuple(name, &[&value]);
        }
    }

    fn list<T>(
        &mut self,
        open: &str,
        items: impl IntoIterator<Item = T>,
        close: &str,
        write: impl Fn(&mut Self, T),
    ) {
        self.word(open);
        for (index, item) in items.into_iter().enumerate() {
            self.word(if index == 0 { "" } else { ", " });
            write(self, item);
        }
        self.word(close);
    }
}

/// Implements [`Digested`] for each type, with its generics in brackets.
macro_rules! digested {
    ($($(for[$($generic:tt)*])? <$type:ty> |$value:pat_param, $text:ident| $body:expr;)*) => {$(
        impl$(<$($generic)*>)? $crate::digest::Digested for $type {
            fn write(&self, $text: &mut $crate::digest::DigestText) {
                let $value = self;
                $body
            }
        }
    )*};
}
pub(crate) use digested;

digested! {
    <DigestText> |done, text| text.word(&done.0);
    <bool> |truth, text| text.word(&truth.to_string());
    <usize> |number, text| text.word(&number.to_string());
    <Decimal> |number, text| text.word(&format!("Decimal({})", number.millionths()));
    <Span> |span, text| text.word(&format!("Span({})", span.seconds()));
    <Time> |time, text| text.word(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
    <String> |string, text| string.as_str().write(text);
    <str> |string, text| {
        text.0.push('"');
        for c in string.chars() {
            if c == '\'' { text.0.push(c) } else { text.0.extend(c.escape_debug()) }
        }
        text.0.push('"');
    };
    for[T: Digested + ?Sized] <&T> |value, text| T::write(value, text);
    for[A: Digested, B: Digested] <(A, B)> |(a, b), text| text.tuple("", &[a, b]);
    for[T: Digested] <Option<T>> |option, text| match option {
        Some(value) => text.tuple("Some", &[value]),
        None => text.word("None"),
    };
    for[T: Digested] <[T]> |items, text| text.list("[", items, "]", |text, item| item.write(text));
    for[T: Digested] <Vec<T>> |items, text| items.as_slice().write(text);
    for[T: Digested] <BTreeSet<T>> |items, text| {
        text.list("{", items, "}", |text, item| item.write(text));
    };
    for[T: Digested] <BTreeMap<String, T>> |map, text| {
        text.list("{", map, "}", |text, (key, value)| {
            key.write(text);
            text.word(": ");
            value.write(text);
        });
    };
}

// Each pattern names every field, so that the compiler asks what a new one means for the digest.
digested! {
    <Condition> |condition, text| match condition {
        Condition::AnyOf(values) => text.tuple("AnyOf", &[values]),
        Condition::Pattern(pattern) => {
            text.word("Pattern(");
            text.tuple("Regex", &[&pattern.as_str()]);
            text.word(")");
        }
    };
    <Matcher> |Matcher(conditions), text| text.tuple("Matcher", &[conditions]);
    // What a group is due, and when, is written by the rules that it bears on.
    <Group> |Group { name, matcher, matcher_on, parent, path: _, due: _, lifetime: _, account: _, grants: _ }, text| {
        text.record("Group", &[("name", name), ("matcher", matcher), ("matcher_on", matcher_on)]);
        text.addition("parent", *parent);
    };
    <Dated> |Dated(steps), text| text.tuple("Dated", &[steps]);
    <Lifetime> |Lifetime { from, until }, text| text.tuple("Lifetime", &[from, until]);
    <Due> |Due { share, pledge, passes_through }, text| {
        text.tuple("Due", &[share, pledge, passes_through]);
    };
    <Source> |Source { name, matcher, weight, max_open, tariff, is_htcondor: _ }, text| {
        text.record(
            "Source",
            &[("name", name), ("matcher", matcher), ("weight", weight), ("max_open", max_open)],
        );
        text.addition("tariff", tariff.as_deref());
    };
    <Tariff> |Tariff { takes_max, prices, partition_prices, qos_factors, scores, default_score }, text| {
        text.tuple("Tariff", &[takes_max, prices, partition_prices, qos_factors, scores, default_score]);
    };
    // Prices are written with the cluster that has them.
    <Factor> |Factor { component, score, cumulative, prices: _ }, text| text.record(
        "Factor",
        &[("component", component), ("score", score), ("cumulative", cumulative)],
    );
    <fairsync_model::Measure> |measure, text| text.tuple("Measure", &[&measure.0]);
    <Metering> |Metering { sources, window, lookahead, measure, default_scores, currency: _ }, text| text.record(
        "Metering",
        &[
            ("sources", sources),
            ("window", window),
            ("lookahead", lookahead),
            ("measure", measure),
            ("default_scores", default_scores),
        ],
    );
    <Window> |window, text| match window {
        Window::Last(span) => text.tuple("Last", &[span]),
        Window::Grant(schedule) => text.tuple("Grant", &[schedule]),
        Window::HalfLife(span) => text.tuple("HalfLife", &[span]),
        Window::Period { every, start } => text.tuple("Period", &[every, start]),
    };
    <Schedule> |schedule, text| match schedule {
        Schedule::Once { start, end } => text.record("Once", &[("start", start), ("end", end)]),
        Schedule::Repeating { start, every, end } => {
            text.record("Repeating", &[("start", start), ("every", every), ("end", end)]);
        }
    };
    <Period> |period, text| match period {
        Period::Months(months) => text.word(&format!("Months({months})")),
        Period::Span(span) => text.tuple("Span", &[span]),
    };
    <Bounds> |Bounds { min, max }, text| text.record("Bounds", &[("min", min), ("max", max)]);
    <Form> |form, text| match form {
        Form::Range { min, max, full_spread } => {
            text.record("Range", &[("min", min), ("max", max), ("full_spread", full_spread)]);
        }
        Form::Split(total) => text.tuple("Split", &[total]),
        Form::AsGiven => text.word("AsGiven"),
    };
    <Total> |total, text| match total {
        Total::Number(number) => text.tuple("Number", &[number]),
        Total::Pool => text.word("Pool"),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_digests_of_one_version_are_compared() {
        assert!(!differs("ab", "ab"));
        assert!(differs("cd", "ab"));
        assert!(differs("", "ab"), "a value that never settled answers to the policy");
        assert!(!differs("2:cd", "ab"));
    }
}
