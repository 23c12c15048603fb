# In two pushes, and once more for nothing.
vcs_again vcs_push
echo "$entry" >>CHANGES.txt
vcs_commit "Note the change" CHANGES.txt
vcs_again vcs_push
vcs_again vcs_push
