# Build attributes state branch protection as a property note does, and -z force-bti names each object that lacks it.
source "$ACCEPTANCE/support/cross.bash"
source "$ACCEPTANCE/support/gnu.bash"
assemble_for aarch64-linux-gnu guarded <<'END'
.aeabi_subsection aeabi_feature_and_bits, optional, uleb128
.aeabi_attribute Tag_Feature_BTI, 1
.aeabi_attribute Tag_Feature_PAC, 1
.globl guarded
guarded: bti c; ret
END
"$LD_GNU" -shared guarded.o -o lib.so
llvm-readelf -n lib.so >notes.txt
has notes.txt 'BTI, PAC'

assemble_for aarch64-linux-gnu unmarked <<<'.globl _start; _start: ret'
exits 0 "$LD_GNU" -z force-bti guarded.o unmarked.o -o program
has err.txt 'warning: unmarked\.o.* BTI'
lacks err.txt 'guarded\.o'
exits 0 "$LD_GNU" -z force-bti -z bti-report=none unmarked.o -o program
lacks err.txt .
rejects 1 -z bti-report=error guarded.o unmarked.o
has err.txt 'unmarked\.o.* BTI'

# What is not supported is refused by name.
assemble_for aarch64-linux-gnu signed <<<'.data; .quad _start@AUTH(ia, 0)'
assemble_for aarch64-linux-gnu abi <<<'.aeabi_subsection aeabi_pauthabi, required, uleb128
.aeabi_attribute Tag_PAuth_Platform, 1'
assemble_for aarch64-linux-gnu private <<<'.aeabi_subsection private_needs, required, uleb128
.aeabi_attribute 1, 1'
assemble_for aarch64-linux-android tagged <<<'.data; .memtag cell; cell: .quad 0, 0; .size cell, 16'
for row in signed:PAuth abi:PAuth private:private_needs 'tagged:memory tagging'; do
  rejects 2 unmarked.o "${row%:*}.o"
  has err.txt "${row%:*}\.o.*${row#*:}"
done
