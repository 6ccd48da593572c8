# shellcheck shell=bash
ln -s "$REPOSITORY/examples" examples
# The binary under test stands in for `cargo run --release --`.
cargo() { fairsync "${@:4}"; }
