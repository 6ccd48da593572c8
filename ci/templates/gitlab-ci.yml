# Validates the policy, and comments on each merge request with what it does to every group.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

# Write the settings between the quotes; the README lists them. A project variable wins, but a fork
# gets none, and an unprotected branch no protected one.
variables:
  FAIRSYNC_URL: ''
  FAIRSYNC_SNAPSHOTS: ''
  FAIRSYNC_LEDGER: ''
  FAIRSYNC_SITE: ''
  FAIRSYNC_CA_FILE: ''
  FAIRSYNC_FAIL_ON: ''
  GIT_DEPTH: "1"

default:
  image: buildpack-deps:bookworm-scm
  before_script:
    - |
      if ! command -v fairsync >/dev/null; then
        bin=$(mktemp -d) && PATH="$bin:$PATH"
        curl -fsSL -o "$bin/fairsync" "${FAIRSYNC_URL:?write where the fairsync binary is at the top of .gitlab-ci.yml, since forks and unprotected branches miss variables}"
        chmod +x "$bin/fairsync"
      fi

validate:
  script:
    - fairsync validate . --format gitlab > gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json

preview:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # One at a time, so that two pipelines do not both post.
  resource_group: fairsync-$CI_MERGE_REQUEST_IID
  script:
    # The first is set when the pipeline runs on the merged result.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - git fetch --depth=1 origin "$base"
    - test -n "${FAIRSYNC_FORGE_TOKEN:-}" || echo "No comment is posted. FAIRSYNC_FORGE_TOKEN is unset or protected, or this is a fork."
    - >-
      fairsync plan --policy . --base "$base" --snapshot "${FAIRSYNC_SNAPSHOTS:-}"
      ${FAIRSYNC_LEDGER:+--ledger "$FAIRSYNC_LEDGER" --simulate}
      ${FAIRSYNC_FORGE_TOKEN:+--comment} ${FAIRSYNC_FAIL_ON:+--fail-on "$FAIRSYNC_FAIL_ON"}

# Replays and simulates the last 30 days under both revisions. It needs the records, and stops no merge.
backtest:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $FAIRSYNC_LEDGER
  allow_failure: true
  script:
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - git fetch --depth=1 origin "$base"
    - >-
      fairsync backtest --policy . --base "$base" --ledger "$FAIRSYNC_LEDGER"
      ${FAIRSYNC_SITE:+--site "$FAIRSYNC_SITE"} --out backtest.html
    - >-
      fairsync simulate --policy . --base "$base" --ledger "$FAIRSYNC_LEDGER"
      --snapshot "${FAIRSYNC_SNAPSHOTS:-}" ${FAIRSYNC_SITE:+--site "$FAIRSYNC_SITE"} --out forecast.html
  artifacts:
    when: always
    expose_as: backtest and forecast
    paths: [backtest.html, forecast.html]
