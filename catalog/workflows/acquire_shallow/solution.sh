vcs_acquire . work shallow
echo "$port" >web/port
vcs_commit "Move the port"
vcs_again vcs_push
