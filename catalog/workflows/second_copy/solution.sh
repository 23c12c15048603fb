vcs_acquire ../second release
cd ../second
echo "connections = $connections" >conf/pool.conf
vcs_commit "Allow more connections"
vcs_again vcs_push
