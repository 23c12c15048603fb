# Bring back each version of the old file. The answer has a short id, another order and CRLF.
file=conf/$service.conf
for id in $(vcs_log "$file" | tac); do
    vcs_restore "$id" "$file" >/dev/null
    now=$(sed -n "s/^$key = //p" "$file")
    if [ "$now" = "$value" ]; then
        commit=${commit:-$id}
    elif [ -n "${commit-}" ]; then
        break
    else
        before=$now
    fi
done
rm -r conf
printf 'After:  %s\r\n\r\nbefore:%s\r\ncommit: %.7s' "$now" "$before" "$commit" >ANSWER.txt
vcs_commit "Answer" ANSWER.txt
