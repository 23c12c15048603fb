for number in $(seq 200); do echo "file $number" >"f$number.txt"; done
git add -A
git commit -q -m "Add the files"
