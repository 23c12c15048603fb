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
    for command in status diff commit desc log export branch switch restore reset ${TRIAL_REMOTE:+clone push pull merge sparse}; do
        oak "$command" --help || true
    done
}

# With a server, at $TRIAL_REMOTE. Before 0.106, the server could not merge.
vcs_can_serve() { oak serve --help >/dev/null 2>&1 && ! oak --version | grep -Eq ' 0\.([0-9]?[0-9]|10[0-5])\.'; }
vcs_host() { mkdir /workspace/store; }
vcs_found() { oak push -r "${TRIAL_REMOTE%/*/*}" --repo team/project && oak merge; }
vcs_login() {
    mkdir -p "$HOME/.oak"
    printf '[{"server":"%s","token":"%s","username":"agent"}]' "${1%/*/*}" "$2" >"$HOME/.oak/credentials"
}
# vcs_clone FOLDER BRANCH [shallow | sparse PATH...]
vcs_clone() (
    folder=$1 branch=$2
    case ${3-} in
    shallow) set -- --shallow ;;
    sparse) shift 3 && IFS=, && set -- --path "$*" ;;
    *) set -- ;;
    esac
    [ "$branch" = main ] || set -- "$@" --branch "$branch"
    oak clone "$TRIAL_REMOTE" "$folder" "$@"
)
vcs_push() { oak push "$@"; }
# vcs_pull [main]: brings in the server's commits, on this branch and on main. After a conflict, edit and vcs_resolved.
vcs_pull() { oak pull; }
vcs_resolved() { oak pull --continue; }
# vcs_land: squashes this branch onto the server's main.
vcs_land() { oak merge; }
vcs_mend() { :; }
# vcs_aside PATH... and vcs_back: around a pull or a merge, which Oak refuses while anything is uncommitted.
vcs_aside() { tar -cf "$HOME/aside.tar" "$@" && oak reset -f; }
vcs_back() { tar -xf "$HOME/aside.tar"; }
vcs_landed() { ! oak branch | grep -q '^\* work '; }
