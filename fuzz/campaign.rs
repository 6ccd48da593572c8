//! One target under libFuzzer: its corpus, mutation by whole words, and its findings.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use crate::seeds;
use crate::targets::{self, Target};

const EXTREMES: &str = "0 -1 1 0.5 0.000001 0.0000005 255 2147483647 2147483648 4294967295 \
    1000000000000 9223372036854775807 -9223372036854775808 18446744073709551615 1e308 1e32 -1e32 \
    170141183460469231731687303715884 -170141183460469231731687303715884 NaN null true [] {} 1s \
    36500d 0000 1969 1970 9999 +262142 -262143 60 23:59:60 +262142-12-31 1970-01-01 9999-12-31 \
    +262142-12-31T23:59:59Z -262143-01-01T00:00:00Z İ ß \u{85} \u{2028} \u{feff} \\u0000 \\n";

static TARGET: LazyLock<&Target> =
    LazyLock::new(|| targets::named(&std::env::var("FUZZ_TARGET").unwrap()));
static HOME: LazyLock<PathBuf> = LazyLock::new(|| std::env::var_os("FUZZ_HOME").unwrap().into());
/// Without a sanitizer libFuzzer cannot see which strings a parser compares with, so it is told.
static WORDS: LazyLock<[Vec<String>; 2]> = LazyLock::new(|| {
    [seeds::literals(TARGET.sources), EXTREMES.split(' ').map(str::to_owned).collect()]
});
/// The place and message of the latest panic.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

/// With no target chosen, lists them and exits.
pub fn start() {
    if std::env::var_os("FUZZ_TARGET").is_none() {
        targets::all().for_each(|target| println!("{}", target.name));
        std::process::exit(0);
    }
    for (number, seed) in TARGET.all_seeds().iter().enumerate() {
        std::fs::write(HOME.join(format!("corpus/seed-{number}")), seed).unwrap();
    }
    std::panic::set_hook(Box::new(|panic| {
        let message = fairsync_model::text::excerpt(panic.payload_as_str().unwrap_or(""), 300);
        *PANIC.lock().unwrap() = (panic.location().unwrap().to_string(), message);
    }));
}

/// Keeps the first input for each place that panics, and goes on: one run then shows them all.
pub fn try_input(input: &[u8]) {
    static PLACES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if std::panic::catch_unwind(|| (TARGET.run)(input)).is_ok() {
        return;
    }
    let ((place, message), mut places) = (PANIC.lock().unwrap().clone(), PLACES.lock().unwrap());
    if places.insert(place.clone()) {
        let file = HOME.join("findings").join(&fairsync_policy::digest([input])[..12]);
        std::fs::write(&file, input).unwrap();
        eprintln!("finding {}: {place}: {message}", file.display());
    }
}

/// Half of the time, puts a word in the place of another, or before it. Gives the new size.
pub fn mutate(data: &mut [u8], size: usize, most: usize, seed: u32) -> Option<usize> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    if size == 0 || random.bool() {
        return None;
    }
    let kind = random.usize(..2);
    let word = random.choice(&WORDS[kind])?;
    let ends_word: fn(&u8) -> bool = match random.bool() {
        true => |byte| !byte.is_ascii_alphanumeric() && *byte != b'_',
        false => |byte| b" \t\n\"',|=&[]{}".contains(byte),
    };
    let at = random.usize(..size);
    let start = data[..at].iter().rposition(ends_word).map_or(0, |before| before + 1);
    let end = data[at..size].iter().position(ends_word).map_or(size, |length| at + length);
    let end = if random.u8(..5) == 0 { start } else { end };
    let mutated = [&data[..start], word.as_bytes(), &data[end..size]].concat();
    data[..most].get_mut(..mutated.len())?.copy_from_slice(&mutated);
    Some(mutated.len())
}
