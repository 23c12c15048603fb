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
    for command in status diff add commit log show branch switch restore reset ${TRIAL_REMOTE:+clone push pull merge worktree}; do
        git "$command" -h || true
    done
}

# With a server, at $TRIAL_REMOTE.
vcs_can_serve() { [ -x /usr/lib/git-core/git-http-backend ]; }
vcs_host() (
    git init -q --bare -b main /workspace/store/team/project
    for setting in http.receivepack=true http.getanyfile=false uploadpack.allowFilter=true receive.autogc=false; do
        git -C /workspace/store/team/project config "${setting%=*}" "${setting#*=}"
    done
)
vcs_found() { git push -q "$TRIAL_REMOTE" HEAD:main; }
vcs_login() { git config --global "http.$1.extraHeader" "Authorization: Bearer $2"; }
# vcs_clone FOLDER BRANCH [shallow | lazy | sparse PATH...]
vcs_clone() (
    folder=$1 branch=$2
    case ${3-} in
    shallow) git clone -q -b "$branch" --depth 1 "$TRIAL_REMOTE" "$folder" ;;
    lazy) git clone -q -b "$branch" --filter=blob:none "$TRIAL_REMOTE" "$folder" ;;
    sparse)
        shift 3
        git clone -q -b "$branch" --sparse "$TRIAL_REMOTE" "$folder" &&
            git -C "$folder" sparse-checkout set "$@"
        ;;
    *) git clone -q -b "$branch" "$TRIAL_REMOTE" "$folder" ;;
    esac
)
vcs_push() { git push -q -u "$@" origin HEAD; }
# vcs_pull [main]: brings in the server's commits, on this branch or on main. After a conflict, edit and vcs_resolved.
vcs_pull() { git pull -q --no-rebase --no-edit origin "${1-$(git branch --show-current)}"; }
vcs_resolved() { git add -- "$@" && git commit -q --no-edit; }
# vcs_land: makes this branch's commits the server's main.
vcs_land() { git push -q origin HEAD:main; }
vcs_mend() { [ ! -d .git ] || find .git -name '*.lock' -delete; }
# vcs_aside PATH... and vcs_back: around a pull or a merge, for uncommitted files. Git has no need.
vcs_aside() { :; }
vcs_back() { :; }
vcs_landed() { [ "$(git rev-parse origin/main)" = "$(git rev-parse HEAD)" ]; }
