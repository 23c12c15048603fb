vcs_acquire . work lazy
echo "$port" >web/port
vcs_commit "Move the port"
vcs_again vcs_push
