# shellcheck shell=bash
cp -r "$REPOSITORY/examples" .
ln -s "$REPOSITORY/tests" tests
