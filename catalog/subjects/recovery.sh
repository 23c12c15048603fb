# vcs_again COMMAND...: up to five tries, clearing what a failed one left.
vcs_again() {
    for _ in 1 2 3 4; do
        "$@" && return
        sleep 0.02
        vcs_mend
    done
    "$@"
}
# vcs_acquire FOLDER BRANCH [SCOPE PATH...]: vcs_clone, from an empty folder each time.
vcs_acquire() { vcs_again vcs_clone_anew "$@"; }
vcs_clone_anew() { mkdir -p "$1" && find "$1" -mindepth 1 -delete && vcs_clone "$@"; }
