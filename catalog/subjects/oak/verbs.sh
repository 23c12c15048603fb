vcs_init() { oak init && oak switch -c "$1"; }
vcs_status() { oak status; }
vcs_branch() { oak switch -c "$1"; }
vcs_switch() { oak switch "$1"; }
vcs_head() { oak hash; }
# vcs_log [-S TEXT] [PATH...]: whole ids, newest first.
vcs_log() { oak log --json -n 1000000 "$@" | grep -o '"hash":"[0-9a-f]*' | cut -d '"' -f 4; }
vcs_diff() { oak diff --print "$1" "$2"; }
vcs_restore() { oak restore --force --source "$@"; }
vcs_recent() { oak log --oneline -n 10; }
vcs_version() { oak --version; }
# vcs_commit MESSAGE [PATH...]: with no path, everything. Oak keeps the message on the branch.
vcs_commit() (
    message=$1
    shift
    oak commit -- "$@" && oak desc -- "$message"
)
vcs_reference() {
    oak --help
    for command in status diff commit desc log export branch switch restore reset; do
        oak "$command" --help || true
    done
}
