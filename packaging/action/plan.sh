#!/usr/bin/env bash
# The body of the GitHub Action. action.yml sets the variables.
set -euo pipefail

# base prints the ref to compare with, if there is one, and fetches the history that this needs.
base() {
  local head parents against=${INPUT_AGAINST:-${BASE_COMMIT:-}}
  head=$(git rev-parse HEAD) || return
  # A shallow clone's commits name their parents too.
  read -ra parents <<<"$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p' | tr '\n' ' ')"
  # GitHub merges a pull request into the base branch as it is now, and the event may name an
  # older commit. Compared with that, what others have merged since would count as this change.
  if [ -z "${INPUT_AGAINST:-}" ] && [ "${#parents[@]}" = 2 ] && [ "${parents[1]}" = "${PULL_REQUEST_HEAD:-}" ]; then
    if is_shallow; then git fetch --quiet --no-tags --depth=2 origin "$head" >&2 || return; fi
    echo "${parents[0]}"
    return
  fi
  # In a run by hand or on a schedule, nodekit.yaml says what to compare with.
  if [ -z "$against${INPUT_POOLS:-}" ]; then return 0; fi
  # For the first push to a branch, the event's previous commit is forty zeros.
  if [[ $against =~ ^0*$ ]]; then against=origin/${DEFAULT_BRANCH:-HEAD}; fi
  if is_shallow; then git fetch --quiet --no-tags --unshallow origin "$head" >&2 || return; fi
  if ! has_commit "$against"; then
    git fetch --quiet --no-tags origin --end-of-options "${against#origin/}" >&2 || return
    against=$(git rev-parse FETCH_HEAD)
  fi
  if [ -n "${PULL_REQUEST_HEAD:-}" ] && ! git merge-base --is-ancestor "$PULL_REQUEST_HEAD" HEAD 2>/dev/null; then
    echo "The checkout does not hold the pull request, so its change cannot be planned." >&2
    return 2
  fi
  echo "$against"
}

is_shallow() { [ "$(git rev-parse --is-shallow-repository)" = true ]; }

has_commit() { git rev-parse --verify --quiet --end-of-options "$1^{commit}" >/dev/null; }

# comment creates or updates the one comment that starts with the marker.
comment() {
  local api=repos/$GITHUB_REPOSITORY/issues marker id author
  marker="<!-- nodekit plan $(printf '%s\n' "${GITHUB_WORKFLOW:-}" "${GITHUB_JOB:-}" "${INPUT_NAME:-}" "${INPUT_POOLS:-}" | git hash-object --stdin) -->"
  # Anyone can paste the marker, so match the author too. Only a user's token may read /user; a workflow's posts as a bot.
  author=$(gh api user --jq .login 2>/dev/null) || author=
  id=$(MARKER=$marker AUTHOR=$author gh api --paginate "$api/$PULL_REQUEST/comments" --jq '.[]
    | select(if env.AUTHOR == "" then .user.type == "Bot" else .user.login == env.AUTHOR end)
    | select(.body // "" | startswith(env.MARKER)) | .id') || return
  { echo "$marker"; cat "$work/plan.md"; } >"$work/comment.md"
  if [ -n "$id" ]; then
    gh api --silent --method PATCH "$api/comments/${id%%$'\n'*}" --field "body=@$work/comment.md"
  else
    gh api --silent --method POST "$api/$PULL_REQUEST/comments" --field "body=@$work/comment.md"
  fi
}

plan() {
  local arguments=(plan) pools=(--) against line
  against=$(base) || return 2
  if [ -n "$against" ]; then arguments+=("--against=$against"); fi
  while read -r line; do
    if [ -n "$line" ]; then arguments+=("--workloads=$line"); fi
  done <<<"${INPUT_WORKLOADS:-}"
  while read -r line; do
    if [ -n "$line" ]; then arguments+=("$line"); fi
  done <<<"${INPUT_ARGS:-}"
  while read -r line; do
    if [ -n "$line" ]; then pools+=("$line"); fi
  done <<<"${INPUT_POOLS:-}"
  "$NODEKIT" "${arguments[@]}" -o markdown "${pools[@]}" >"$work/plan.md" 2>/dev/null
  "$NODEKIT" "${arguments[@]}" -o github "${pools[@]}"
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
status=0
plan || status=$?
# Replace an earlier run's comment even if this run has no plan.
if [ ! -s "$work/plan.md" ]; then
  echo "### nodekit plan could not run" >"$work/plan.md"
  printf '\nThe log of the job says why.\n' >>"$work/plan.md"
fi
cat "$work/plan.md" >>"${GITHUB_STEP_SUMMARY:-/dev/null}"
if [ -n "${PULL_REQUEST:-}" ] && [ "${INPUT_COMMENT:-true}" = true ]; then
  comment || echo "::warning::The plan is only in the job summary. A comment needs pull-requests: write, which a fork does not get."
fi
exit "$status"
