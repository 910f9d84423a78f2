# The example's division fails the link, which names its line, and the mended code has no hazard.
exits 0 "$ACCEPTANCE/../../examples/constant-time/audit" .
has out.txt 'in compress at compress\.c:12 .*udiv' '^exit status 1$' '"dit_required":true,"hazards":\[\]'
