# A variant has two of these five bugs.
sed -i -e 's|round(cents \* percent / 100)|(cents * percent + 50) // 100|' -e 's/index <= extra/index < extra/' \
    -e 's/quantity > least/quantity >= least/' -e 's/(grams + STEP_GRAMS)/(grams + STEP_GRAMS - 1)/' \
    -e 's/weekday() > 5/weekday() >= 5/' billing/*.py
vcs_commit "Fix the billing rules" billing
