cp commands.list "$HOME/both"
grep -v "^$unfinished " "$HOME/both" >commands.list
vcs_commit "Add $ready" commands.list "commands/$ready" "docs/$ready.md" "legacy/$ready.sh"
cp "$HOME/both" commands.list
