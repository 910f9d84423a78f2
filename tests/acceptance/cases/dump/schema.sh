# The JSON of a dump, of every format and with or without --decode, is what its published schema says.
source "$ACCEPTANCE/support/program.bash"
one_of_each
for file in {elf,coff,macho,wasm}.{object,image} spirv.module ar.archive; do
  "$DOWNHAUL" dump $file --json >$file.dump
  "$DOWNHAUL" dump $file --json --decode >$file.decoded.dump
done
with_carrier <<'E'
import os
import jsonschema
from referencing import Registry, Resource
def published(name): return load(f'{os.environ["ACCEPTANCE"]}/../../docs/schemas/{name}')
# Lines and frames are those of a neutral object, so the schema refers to that one's.
others = Registry(retrieve=lambda name: Resource.from_contents(published(name)))
validator = jsonschema.Draft202012Validator(published('dump.v1.json'), registry=others)
dumps = [load(path) for path in Path().glob('*.dump')]
assert {dump['format'] for dump in dumps} == {'elf', 'coff', 'macho', 'wasm', 'spirv', 'ar'}
for dump in dumps:
    validator.validate(dump)
for wrong in [{'schema': 'other'}, {'sections': [{'name': '.text'}]}, {'members': [{}]}, {'header': 1}, {'lines': [{}]}]:
    assert not validator.is_valid({**dumps[0], **wrong}), wrong
E
