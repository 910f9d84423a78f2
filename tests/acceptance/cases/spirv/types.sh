# Types that refer to themselves merge, whichever is declared first; grouped decorations count; variables precede their users.
source "$ACCEPTANCE/support/program.bash"
# unit NAME <BODY
unit() {
  { printf 'OpCapability %s\n' Addresses Kernel Linkage
    printf '%s\n' 'OpExtension "SPV_KHR_linkonce_odr"' 'OpMemoryModel Physical64 OpenCL'
    cat
  } | spirv-as --target-env spv1.2 -o "$1.spv" -
}
tree='%tree = OpTypeStruct %int %to_forest
%to_tree = OpTypePointer CrossWorkgroup %tree'
forest='%forest = OpTypeStruct %to_tree %int %int
%to_forest = OpTypePointer CrossWorkgroup %forest'
shared='%void = OpTypeVoid
%action = OpTypeFunction %void
%shared = OpFunction %void None %action
%start = OpLabel
OpReturn
OpFunctionEnd'
unit user <<END
OpDecorate %root LinkageAttributes "root" Import
OpDecorate %handle LinkageAttributes "handle" Export
OpDecorate %shared LinkageAttributes "shared" LinkOnceODR
OpDecorate %packed CPacked
%packed = OpDecorationGroup
OpGroupDecorate %packed %tree
OpTypeForwardPointer %to_forest CrossWorkgroup
%int = OpTypeInt 32 0
$tree
$forest
%to_pointer = OpTypePointer CrossWorkgroup %to_tree
%root = OpVariable %to_tree CrossWorkgroup
%handle = OpVariable %to_pointer CrossWorkgroup %root
$shared
END
library() {
  unit "$1" <<END
OpDecorate %root LinkageAttributes "root" Export
OpDecorate %shared LinkageAttributes "shared" LinkOnceODR
$2
OpTypeForwardPointer %to_tree CrossWorkgroup
%int = OpTypeInt 32 0
$forest
$tree
%zeros = OpConstantNull %tree
%root = OpVariable %to_tree CrossWorkgroup %zeros
$shared
END
}
library packed 'OpDecorate %tree CPacked'
library loose ''

for order in 'user.spv packed.spv' 'packed.spv user.spv'; do
  "$DOWNHAUL" link $order -o out.spv -t opencl-spirv -k object
  spirv-val out.spv
  spirv-dis out.spv -o out.txt
  for count in OpTypeStruct:2 OpTypeForwardPointer:1 CPacked:1 OpVariable:2 OpFunctionEnd:1; do
    same "${count%:*}:$(grep -c "${count%:*}" out.txt)" "$count"
  done
done
refused 1 root 'user\.spv' 'loose\.spv' decorations -- "$DOWNHAUL" link user.spv loose.spv -o out.spv -t opencl-spirv -k object
