# Each rule becomes DWARF's on ELF and Mach-O. Windows exits 2 for what it cannot hold, and a wrong rule exits 1.
source "$ACCEPTANCE/support/frames.bash"
stored=$ACCEPTANCE/../stored/0.2.0/frames.json
for target in linux darwin; do
  "$DOWNHAUL" link "$stored" -o run.lib -t $target-aarch64 -k shared
  llvm-dwarfdump --eh-frame run.lib >frames.txt
  has frames.txt 'Augmentation: +"zRS"' 'remember_state' 'negate_ra_state' 'DW_CFA_register: \w+ \w+9' 'def_cfa_expression: DW_OP_breg31' \
    'DW_CFA_expression: \w+1 DW_OP_breg31 \w*\+16' 'val_offset' 'val_expression: \w+ DW_OP_lit2' 'undefined' 'restore_state'
done

# refused STATUS ARCH SYSTEM RULES MESSAGE
refused() {
  printf 'run: nop\n#: %s\nnop; ret\n' "$4" | ruled "$2"
  exits "$1" "$DOWNHAUL" link run.json -o no.lib -t "$3-$2" -k shared
  has err.txt "function run: .*$5"
}
exits 2 "$DOWNHAUL" link "$stored" -o no.lib -t windows-aarch64 -k shared
has err.txt 'function run: .*signal frame'
refused 2 x86_64 windows '{"op": "cfa_expression"; "expression": "767806"}' 'offset 1, the CFA is found by an expression'
refused 2 x86_64 windows 'undefined return_address' 'no caller'
refused 2 x86_64 windows 'saved rbx -16' 'red zone'
refused 2 aarch64 windows '{"op": "in_register"; "register": "x30"; "holder": "x9"}' 'x30 is kept in x9'
refused 2 aarch64 windows 'sign_return' 'key A'
refused 2 aarch64 windows 'cfa x19 16' 'only x29'
refused 1 x86_64 linux 'recall' 'no rules are remembered'
refused 1 x86_64 linux 'saved x19 -16' 'no register x19'
refused 1 x86_64 linux 'saved rbx -12' 'multiple of 8'
refused 1 x86_64 linux 'cfa xmm0 8' 'cannot hold an address'
refused 1 x86_64 linux 'sign_return' 'only aarch64'
refused 1 riscv64 linux '{"op": "cfa_expression"; "expression": "9100"}' 'cannot evaluate DW_OP_fbreg'

# Key B is a letter of the CIE, and not the mark of a signal frame. The hints are pacibsp and autibsp.
printf 'run: hint 27\n#: {"op": "sign_return"; "key_b": true}\nhint 31\n#: authenticate_return\nret\n' | ruled aarch64
for target in linux darwin; do
  "$DOWNHAUL" link run.json -o run.lib -t $target-aarch64 -k shared
  llvm-dwarfdump --eh-frame run.lib >frames.txt
  has frames.txt 'Augmentation: +"zRB"'
done
