# The newest commit that touches the folder deleted it, so the one before that has its last state.
vcs_restore "$(vcs_log "$folder" | sed -n 2p)" "$folder"
for id in $(vcs_log "$table"); do
    vcs_restore "$id" "$table"
    grep -q '^# Generated' "$table" || break
done
vcs_commit "Bring back $folder and $table" "$folder" "$table"
