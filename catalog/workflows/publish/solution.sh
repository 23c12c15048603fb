echo "$entry" >>CHANGES.txt
vcs_commit "Note the change" CHANGES.txt
vcs_again vcs_push
