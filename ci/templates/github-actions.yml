# Validates the policy, and comments on each pull request with what it does to every group.
name: fairsync

on:
  pull_request:
  push:
    branches: [main]

# Write the settings between the quotes; the README lists them. A repository variable wins, but a
# pull request from a fork gets none.
env:
  FAIRSYNC_URL: ${{ vars.FAIRSYNC_URL || '' }}
  FAIRSYNC_SNAPSHOTS: ${{ vars.FAIRSYNC_SNAPSHOTS || '' }}
  FAIRSYNC_LEDGER: ${{ vars.FAIRSYNC_LEDGER || '' }}
  FAIRSYNC_SITE: ${{ vars.FAIRSYNC_SITE || '' }}
  FAIRSYNC_CA_FILE: ${{ vars.FAIRSYNC_CA_FILE || '' }}
  FAIRSYNC_FAIL_ON: ${{ vars.FAIRSYNC_FAIL_ON || '' }}

permissions:
  contents: read
  pull-requests: write

# One at a time, so that two runs do not both post.
concurrency:
  group: fairsync-${{ github.ref }}

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      # A pull request is checked out as its merge, whose first parent is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false

      - name: Install fairsync
        run: |
          if ! command -v fairsync >/dev/null; then
            bin=$(mktemp -d) && echo "$bin" >> "$GITHUB_PATH"
            curl -fsSL -o "$bin/fairsync" "${FAIRSYNC_URL:?write where the fairsync binary is at the top of this workflow, since a fork gets no variables}"
            chmod +x "$bin/fairsync"
          fi

      - name: Validate
        run: fairsync validate . --format github

      # It runs for an invalid policy too, so that no outdated comment is left standing.
      - name: Preview
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        shell: bash
        env:
          FAIRSYNC_TOKEN: ${{ secrets.FAIRSYNC_TOKEN }}
          # A fork's run may not comment. Its report is in the job's summary.
          GITHUB_TOKEN: ${{ !github.event.pull_request.head.repo.fork && github.token || '' }}
        run: >-
          fairsync plan --policy . --base HEAD^1 --snapshot "$FAIRSYNC_SNAPSHOTS" --format markdown
          ${FAIRSYNC_LEDGER:+--ledger "$FAIRSYNC_LEDGER" --simulate}
          ${GITHUB_TOKEN:+--comment} ${FAIRSYNC_FAIL_ON:+--fail-on "$FAIRSYNC_FAIL_ON"}
          | tee -a "$GITHUB_STEP_SUMMARY"

      # Replays and simulates the last 30 days under both revisions. It needs the records, and stops no merge.
      - name: Backtest
        id: backtest
        if: ${{ !cancelled() && github.event_name == 'pull_request' && env.FAIRSYNC_LEDGER }}
        continue-on-error: true
        env:
          FAIRSYNC_TOKEN: ${{ secrets.FAIRSYNC_TOKEN }}
        run: |
          set -- --policy . --base HEAD^1 --ledger "$FAIRSYNC_LEDGER" ${FAIRSYNC_SITE:+--site "$FAIRSYNC_SITE"}
          fairsync backtest "$@" --out backtest.html
          fairsync simulate "$@" --snapshot "$FAIRSYNC_SNAPSHOTS" --out forecast.html

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.backtest.outcome != 'skipped' }}
        with:
          name: backtest
          path: |
            backtest.html
            forecast.html
