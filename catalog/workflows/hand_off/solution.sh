if [ "$TRIAL_ROLE" = agent ]; then
    echo "Set timeout to $timeout in client/settings.conf." >HANDOFF.md
    vcs_commit "Hand over the slow export" HANDOFF.md api
else
    vcs_acquire . work
    read -r _ _ _ told _ <HANDOFF.md
    sed -i "s/^timeout = .*/timeout = $told/" client/settings.conf
    rm HANDOFF.md
    vcs_commit "Let the client wait"
fi
vcs_again vcs_push
