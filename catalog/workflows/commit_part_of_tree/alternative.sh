# Under Git, build the commit in the index and touch no file. Under Oak, set the rest aside and commit all.
if [ "$TRIAL_SUBJECT" = git ]; then
    git add -A "commands/$ready" "docs/$ready.md" "legacy/$ready.sh"
    blob=$(grep -v "^$unfinished " commands.list | git hash-object -w --stdin)
    git update-index --cacheinfo "100644,$blob,commands.list"
    git commit -q -m "Add $ready"
else
    tar -cf "$HOME/rest.tar" commands.list "commands/$unfinished" "docs/$unfinished.md" local.env
    rm "commands/$unfinished" local.env
    vcs_restore HEAD "docs/$unfinished.md" "legacy/$unfinished.sh"
    sed -i "/^$unfinished /d" commands.list
    vcs_commit "Add $ready"
    rm "legacy/$unfinished.sh"
    tar -xf "$HOME/rest.tar"
fi
