# Under Git, merge on main and delete the branch from the server. Under Oak, be refused first, and push afterwards.
resolve() { printf '# Where it runs.\nregions = %s\nreplicas = 3\n' "$merged" >deploy/regions.conf; }
vcs_aside README.md notes.txt
if [ "$TRIAL_SUBJECT" = git ]; then
    git switch -q main
    git pull -q
    if git merge work; then exit 1; fi
    resolve
    vcs_resolved deploy/regions.conf
    git push -q origin main :work
else
    if oak merge || oak pull; then exit 1; fi
    resolve
    oak pull --continue
    oak merge
    oak push || :
fi
vcs_back
