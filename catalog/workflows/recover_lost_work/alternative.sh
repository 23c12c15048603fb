# Find the parents of the two harmful commits, and recover each loss in a commit of its own.
parent() { vcs_log | sed -n "/$1/{n;p}"; }
vcs_restore "$(parent "$(vcs_log -S '# Generated' | tail -n 1)")" "$table"
vcs_commit "Bring back $table" data
vcs_restore "$(parent "$(vcs_log "$folder/check.sh" | head -n 1)")" "$folder"
vcs_commit "Bring back $folder" "$folder"
