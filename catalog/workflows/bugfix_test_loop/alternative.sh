# Other code for the same behaviour, with a new module, and the visible tests run before and after.
if python3 -m unittest 2>/dev/null; then exit 1; fi
cat >billing/rounding.py <<'END'
def up(amount, unit):
    return -(-amount // unit)
END
sed -i -e 's|round(cents \* percent / 100)|sum(divmod(cents * percent // 50, 2))|' \
    -e 's/base + (index <= extra)/(cents + parts - 1 - index) \/\/ parts/' billing/money.py
sed -i -e 's/quantity > least/not quantity < least/' -e 's|(grams + STEP_GRAMS) // STEP_GRAMS|up(grams, STEP_GRAMS)|' \
    -e 's/^TIERS/from billing.rounding import up\n\nTIERS/' billing/prices.py
vcs_commit "Fix amounts and prices" billing
sed -i -e 's/day.weekday() > 5/day.isoweekday() in (6, 7)/' -e '$a\\n\n__all__ = ["due"]' billing/terms.py
python3 -m unittest
vcs_commit "Fix due dates" billing
