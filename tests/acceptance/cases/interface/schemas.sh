# Every report is canonical JSON that its published schema accepts.
source "$ACCEPTANCE/support/program.bash"
echo 'int known(int n) { return n; } _Thread_local int total; __asm__(".globl bare; bare: ret");' >lib.c
gcc -g -fPIC -c lib.c
linux lib.o -k shared --export again=known --interface stub.so -o lib.so --carrier build.json
"$DOWNHAUL" exports lib.so --json >exports.json
"$DOWNHAUL" header lib.so --json >c-header.json
"$DOWNHAUL" verify build.json --json >build-summary.json
"$DOWNHAUL" diff build.json build.json --json >delta.json
jq -cS .plan build.json >plan.json
with_carrier <<'E'
import os
import jsonschema
for name in ['exports', 'c-header', 'build', 'build-summary', 'delta', 'plan']:
    report, schema = load(f'{name}.json'), load(f'{os.environ["ACCEPTANCE"]}/../../docs/schemas/{name}.v1.json')
    assert Path(f'{name}.json').read_bytes() == canonical(report) + b'\n', name
    jsonschema.validate(report, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({**report, 'schema': 'other'}), name
E
