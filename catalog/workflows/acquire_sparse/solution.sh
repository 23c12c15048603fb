vcs_acquire . work sparse search
echo "$port" >search/port
vcs_commit "Move the port"
vcs_again vcs_push
