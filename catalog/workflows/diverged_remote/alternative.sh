# Be refused first. Under Git, rebase.
if vcs_push; then exit 1; fi
if [ "$TRIAL_SUBJECT" = git ]; then
    vcs_again git pull -q --rebase --autostash
else
    vcs_aside README.md notes.txt
    vcs_again oak pull --branch-only
    vcs_back
fi
vcs_again vcs_push
