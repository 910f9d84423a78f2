# An exception's tag is one tag in every object, and may be defined, exported or imported.
source "$ACCEPTANCE/support/wasm.bash"

cat >throw.s <<'END'
.tagtype problem i32
.globl raise
raise:
  .functype raise (i32) -> ()
  local.get 0
  throw problem
  end_function
END
cat >catch.s <<'END'
.tagtype problem i32
.functype raise (i32) -> ()
.globl run
run:
  .functype run (i32) -> (i32)
  try i32
    local.get 0
    call raise
    i32.const 0
  catch problem
  end_try
  end_function
END
printf '%s\n' '.tagtype unused f64' '.globl unused' unused: '.tagtype problem i32' '.globl problem' problem: >tag.s
sed 's/i32/i64/' tag.s >wide.s
bare_cc -mexception-handling throw.s catch.s tag.s wide.s
"$LD_WASM" --no-entry throw.o catch.o tag.o --export={run,raise,problem} -o own.wasm
"$LD_WASM" --no-entry throw.o catch.o --export={run,raise} --allow-undefined -o imported.wasm
in_node <<'END'
const own = load('own.wasm'), problem = new WebAssembly.Tag({parameters: ['i32']});
for (const [m, tag] of [[own, own.problem], [load('imported.wasm', {env: {problem}}), problem]]) {
  eq(m.run(7), 7);
  assert.throws(() => m.raise(9), thrown => thrown.getArg(tag, 0) == 9);
}
END
exits 1 "$LD_WASM" --no-entry throw.o wide.o --export=raise -o bad.wasm
has err.txt problem i32 i64 'wide\.o'
