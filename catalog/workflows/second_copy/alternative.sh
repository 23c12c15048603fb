# Each subject's way of sharing what the first copy has.
if [ "$TRIAL_SUBJECT" = git ]; then
    git worktree add -q ../second release
    git -C ../second pull -q
else
    oak clone "$TRIAL_REMOTE" ../second --branch release --from .
fi
cd ../second
echo "connections = $connections" >conf/pool.conf
vcs_commit "Allow more connections"
vcs_push
