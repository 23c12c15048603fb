vcs_init() { git init -q -b "$1"; }
vcs_status() { git status; }
vcs_branch() { git switch -q -c "$1"; }
vcs_switch() { git switch -q "$1"; }
vcs_head() { git rev-parse HEAD; }
# vcs_log [-S TEXT] [PATH...]: whole ids, newest first.
vcs_log() { if [ "${1-}" = -S ]; then git log --format=%H "$@"; else git log --format=%H -- "$@"; fi; }
vcs_diff() { git diff --no-renames "$1" "$2"; }
vcs_restore() { git restore --source "$@"; }
vcs_recent() { git log --oneline -n 10; }
vcs_version() { git --version; }
# vcs_commit MESSAGE [PATH...]: with no path, everything.
vcs_commit() (
    message=$1
    shift
    git add -A -- "$@" && git -c gc.autoDetach=false commit -q -m "$message" -- "$@"
)
vcs_reference() {
    git --help
    for command in status diff add commit log show branch switch restore reset; do
        git "$command" -h || true
    done
}
