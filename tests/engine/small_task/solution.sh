echo "$word" >greeting.txt
printf '\000\377\r\n' >run
chmod +x run
: >empty
mkdir links
ln -s ../greeting.txt links/greeting
vcs_commit "Greet" greeting.txt run empty links
