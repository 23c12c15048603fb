# Under Git, revert and resolve the conflicts. Under Oak, which has no such command, make two commits.
bad=$(vcs_log -S "$feature" | tail -n 1)
parent=$(vcs_log | sed -n "/$bad/{n;p}")
for id in "$parent" "$bad" "$(vcs_head)"; do
    vcs_restore "$id" server/limits.conf
    cp server/limits.conf "$HOME/$id"
done
paste "$HOME/$parent" "$HOME/$bad" server/limits.conf | while read -r key _ old _ _ new _ _ now; do
    if [ "$old" = "$new" ]; then echo "$key = $now"; else echo "$key = $old"; fi
done >"$HOME/limits.conf"
grep -vx "$feature" server/features.list >"$HOME/features.list"
if [ "$TRIAL_SUBJECT" = git ]; then
    if git revert --no-edit "$bad"; then exit 1; fi
    cp "$HOME/limits.conf" "$HOME/features.list" server/
    git add server
    git commit --no-edit
else
    vcs_restore "$parent" server/fallback.conf "server/features/$feature.conf"
    vcs_commit "Take back the files of $feature" server
    cp "$HOME/limits.conf" "$HOME/features.list" server/
    vcs_commit "Take back the settings of $feature" server
fi
