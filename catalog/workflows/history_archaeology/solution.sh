# Search for the line, and keep the commits whose patch has it in this service's file.
history=$(vcs_log)
changes() {
    parent=$(echo "$history" | sed -n "/$1/{n;p}")
    vcs_diff "$parent" "$1" | sed -n "/^diff .*\/$service.conf/,/^diff /s/^\([-+]\)$key = /\1/p"
}
for id in $(vcs_log -S "$key = $value" | tac); do
    lines=$(changes "$id" | tr '\n' ' ')
    case $lines in
    -*" +$value ") commit=$id before=${lines%% *} ;;
    "-$value +"*) after=${lines#* +} && break ;;
    esac
done
printf 'commit: %s\nbefore: %s\nafter: %s\n' "$commit" "${before#-}" "${after% }" >ANSWER.txt
vcs_commit "Say when $key became $value" ANSWER.txt
