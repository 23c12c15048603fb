vcs_aside README.md notes.txt
vcs_again vcs_pull
vcs_again vcs_push
vcs_back
