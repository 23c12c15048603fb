vcs_acquire . work
echo "$port" >web/port
vcs_commit "Move the port"
vcs_again vcs_push
