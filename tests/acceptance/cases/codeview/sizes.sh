# What no one record can hold is spread over several: members, values, overloads, ranges and inlined lines. Nesting has no limit.
source "$ACCEPTANCE/support/codeview.bash"
python - >big.json <<'END'
import json
size, many = 150_000, 6000
types = [{'kind': 'base', 'name': 'int', 'encoding': 'signed', 'size': 4},
  {'kind': 'struct', 'name': 'Wide', 'size': 4 * many, 'members': [{'name': f'm{n}', 'type': 0, 'offset': 4 * n} for n in range(many)]
    + [{'kind': 'static', 'name': 'overloaded', 'type': 3}] * many},
  {'kind': 'enum', 'name': 'é' * 40_000, 'of': 0, 'values': [{'name': f'v{n}', 'value': n * n} for n in range(many)]},
  {'kind': 'function', 'parameters': [0] * 20_000}]
types += [{'kind': 'pointer', 'to': 0}] + [{'kind': 'typedef', 'name': f't{n}', 'of': 4 + n} for n in range(20_000)]
call = {'name': 'g', 'declared': {'file': 'b.toy', 'line': 1}, 'called': {'file': 'a.toy', 'line': 2}}
whole = [{'start': 1, 'end': size - 1}]
scopes = [{'ranges': whole, 'inlined': call}] + [{'depth': n, 'ranges': whole} for n in range(1, 20_000)]
variables = [{'name': 'n', 'type': 0, 'location': {'register': 'rbx'}}, {'name': 'deep', 'type': len(types) - 1}]
print(json.dumps({'schema': 'downhaul.object.v1', 'arch': 'x86_64', 'types': types, 'exports': [{'symbol': 'f'}],
  'sections': [{'name': 'code', 'kind': 'code', 'bytes': '90' * (size - 1) + 'c3'}],
  'symbols': [{'name': 'f', 'kind': 'function', 'section': 'code', 'size': size, 'debug': {'variables': variables, 'scopes': scopes}}],
  'lines': [{'function': 'f', 'file': 'a.toy', 'rows': [{'offset': 0, 'line': 1}]},
    {'function': 'f', 'file': 'b.toy', 'rows': [{'offset': 1 + 5 * n, 'line': 1 + n % 2 * 100_000 + n} for n in range(25_000)]}]}))
END
through_lld big x86_64
at=$(export_address big.dll f)
same "$(frames_in big.dll $((at + 1)) $((at + 5 * 24999 + 1)))" 'g b.toy:1 f a.toy:2 g b.toy:125000 f a.toy:2'
llvm-pdbutil dump --symbols big.pdb >symbols.txt
same "$(grep 'range start' symbols.txt | grep -Eo 'length = [0-9]+' | paste -sd' ')" 'length = 61440 length = 61440 length = 27120'
llvm-readobj --codeview big.obj | grep -E 'DataMember|Enumerator|Method \[|ListContinuation|Name: é' >types.txt
same "$(grep -c 'DataMember {' types.txt) $(grep -c 'Enumerator {' types.txt) $(grep -c 'Method \[' types.txt)" '6000 6000 6000'
has types.txt ListContinuation 'é\$[0-9a-f]{16}$'
