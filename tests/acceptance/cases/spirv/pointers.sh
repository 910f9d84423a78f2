# clang declares every pointer as one to bytes; calls reach definitions that say more. Built-in variables stay imports.
source "$ACCEPTANCE/support/program.bash"
cat >user.cl <<'END'
int sum(global int *, int);
global float *after(global float *);
void clear(local long *);
extern constant int table[4];
extern global int counter;
kernel void run(global int *p, global float *q, local long *r) {
  p[get_global_id(0)] = sum(p, 3) + table[p[0]] + counter + *after(q);
  clear(r);
}
END
cat >lib.cl <<'END'
constant int table[4] = {1, 2, 3, 4};
global int counter = 3, hidden = 9;
int sum(global int *p, int n) { return p[n] + hidden++ + get_global_id(1); }
global float *after(global float *p) { return p + (int)*p; }
void clear(local long *p) { *p = 0; }
int never_defined(void);
int unused(void) { return never_defined(); }
END
echo 'int sum(local int *p, int n) { return p[n]; }' >other-space.cl
for unit in user lib other-space; do clang --target=spirv64 -cl-std=CL2.0 -O1 -c $unit.cl -o $unit.spv; done

for order in 'user.spv lib.spv' 'lib.spv user.spv'; do
  "$DOWNHAUL" link $order -o out.spv -t opencl-spirv -k module
  spirv-val out.spv
  spirv-dis --no-indent out.spv -o out.txt
  has out.txt 'OpEntryPoint .*%hidden' 'OpFunctionCall %uint %sum '
  lacks out.txt unused never_defined
  same "$(grep LinkageAttributes out.txt | cut -d'"' -f2)" __spirv_BuiltInGlobalInvocationId
done

refused 1 never_defined 'lib\.spv, in unused' -- \
  "$DOWNHAUL" link user.spv lib.spv -o out.spv -t opencl-spirv -k module --no-gc-sections
refused 1 sum 'CrossWorkgroup int8\*' ' Workgroup int32\*|\(Workgroup int32\*' -- \
  "$DOWNHAUL" link user.spv other-space.spv -o out.spv -t opencl-spirv -k object
