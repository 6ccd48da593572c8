//! Every parser as a fuzz target. `ci/fuzz` builds this with libFuzzer. Otherwise its test replays
//! the seeds, and `cargo run --example fuzz TARGET FILE` replays one input.
#![cfg_attr(fuzzing, no_main)]

#[cfg_attr(
    not(fuzzing),
    expect(dead_code, reason = "compiled all the same, so that it cannot rot")
)]
mod campaign;
mod seeds;
mod targets;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(init: campaign::start(), |input: &[u8]| campaign::try_input(input));

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    campaign::mutate(data, size, most, seed)
        .unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(data, size, most))
});

#[cfg(not(fuzzing))]
fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [name, file] = &arguments[..] else { panic!("give a target and a file") };
    let is_accepted = (targets::named(name).run)(&std::fs::read(file).unwrap()).is_some();
    println!("{}", if is_accepted { "accepted" } else { "refused" });
}

#[test]
fn every_target_accepts_a_seed_and_survives_them_all() {
    let replay = |target: &targets::Target| {
        let accepted = target.all_seeds().iter().filter_map(|seed| (target.run)(seed)).count();
        assert!(accepted > 0, "it refuses all of its seeds");
        assert!(!seeds::literals(target.sources).is_empty(), "its sources have no words");
    };
    // A thread's name tells in a panic which target it was.
    std::thread::scope(|scope| {
        for target in targets::all() {
            let thread = std::thread::Builder::new().name(target.name.to_owned());
            thread.spawn_scoped(scope, move || replay(target)).unwrap();
        }
    });
}
