# Archives, exports, --keep, --map and the timing cells work on SPIR-V, and what has no meaning there is refused by name.
source "$ACCEPTANCE/support/program.bash"
cat >top.cl <<'END'
extern constant uchar __mach_timing_mode_required;
int middle(int);
kernel void run(global int *p) { p[0] = middle(p[1]) + __mach_timing_mode_required; }
END
echo 'int bottom(int); int middle(int x) { return bottom(x) + 1; }' >middle.cl
echo 'int bottom(int x) { return x * 3; } int spare(int x) { return x / 7; }' >bottom.cl
echo 'kernel void stray(global int *p) { p[0] = 1; }' >stray.cl
for unit in top middle bottom stray; do clang --target=spirv64 -O1 -c $unit.cl -o $unit.spv; done
clang --target=spirv32 -O1 -c bottom.cl -o narrow.spv
ar rcS libparts.a bottom.spv stray.spv middle.spv
module() { "$DOWNHAUL" link "$@" -o out.spv -t opencl-spirv -k module; }
shows() { module "$@"; spirv-val out.spv; spirv-dis --no-indent out.spv -o out.txt; }

shows top.spv -L . -lparts --map map.txt
has out.txt OpIMul '%__mach_timing_mode_required = OpVariable .* %uchar_0'
lacks out.txt stray spare Linkage
has map.txt 'libparts\.a\(middle\.spv\):\(middle\)'
shows top.spv libparts.a --keep spare --require-timing-mode
has out.txt '%spare = OpFunction' '%__mach_timing_mode_required = OpVariable .* %uchar_1'
shows libparts.a --export step=middle
same "$(grep LinkageAttributes out.txt)" 'OpDecorate %middle LinkageAttributes "step" Export'

rm out.spv
refused 1 'entry point' '-k object' -- module bottom.spv
refused 1 run 'top\.spv' -- module top.spv top.spv libparts.a
refused 1 midle 'did you mean middle' -- module middle.spv bottom.spv --export midle
refused 1 'narrow\.spv' Physical32 Physical64 -- module top.spv middle.spv narrow.spv
refused 1 'top\.spv' opencl vulkan -- "$DOWNHAUL" link top.spv -o out.spv -t vulkan-spirv -k module
refused 2 forwarder -- module stray.spv --export a,FORWARD=b.c
refused 2 --interface -- module stray.spv --interface stub
head -c 200 top.spv >cut.spv
refused 1 'cut\.spv' -- module cut.spv
absent out.spv
