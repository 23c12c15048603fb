conflicted() { vcs_pull main || grep -q '^<<<<<<<' deploy/regions.conf; }
# A second `oak merge` is refused if the first arrived, and a pull then moves on from the merged branch.
landed() { vcs_land || { vcs_pull main && vcs_landed; }; }
vcs_aside README.md notes.txt
vcs_again conflicted
printf '# Where it runs.\nregions = %s\nreplicas = 3\n' "$merged" >deploy/regions.conf
vcs_resolved deploy/regions.conf
vcs_again landed
vcs_back
