# Read the commit's patch, and take back each of its lines by name.
bad=$(vcs_log "server/features/$feature.conf" | tail -n 1)
parent=$(vcs_log | sed -n "/$bad/{n;p}")
vcs_diff "$parent" "$bad" | sed -n '/^diff .*limits.conf/,$s/^-\([a-z]*\) = /\1 /p' | while read -r key value; do
    sed -i "s/^$key = .*/$key = $value/" server/limits.conf
done
sed -i "/^$feature\$/d" server/features.list
rm "server/features/$feature.conf"
vcs_restore "$parent" server/fallback.conf
vcs_commit "Take back $feature" server
