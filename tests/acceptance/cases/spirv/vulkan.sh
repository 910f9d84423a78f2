# Shaders link into one module that keeps each one's workgroup size, interface and names, and may call into a library.
source "$ACCEPTANCE/support/program.bash"
# compute NAME LAYOUT ARG...
compute() {
  cat >"$1.comp" <<END
#version 450
layout($2) in;
layout(binding = 0) buffer Block_$1 { uint of_$1[]; };
void main() { of_$1[gl_GlobalInvocationID.x] = gl_WorkGroupSize.x; }
END
  glslangValidator -V -g "$1.comp" -e "$1" --source-entrypoint main -o "$1.spv" "${@:3}" >/dev/null
}
module() { "$DOWNHAUL" link "$@" -o out.spv -t vulkan-spirv -k module; }
shows() { module "$@"; spirv-val --target-env vulkan1.2 out.spv; spirv-dis --no-indent out.spv -o out.txt; }
compute narrow 'local_size_x = 8'
compute wide 'local_size_x = 64'
compute tuned 'local_size_x_id = 0'
compute alike 'local_size_x_id = 0'
compute newer 'local_size_x = 8' --target-env vulkan1.2
echo '#version 450
layout(location = 0) in vec4 corner;
void main() { gl_Position = corner; }' >place.vert
glslangValidator -V place.vert -o place.spv >/dev/null

shows narrow.spv wide.spv place.spv
has out.txt 'OpExecutionMode %narrow LocalSize 8 1 1' 'OpExecutionMode %wide LocalSize 64 1 1' 'OpEntryPoint Vertex' \
  'OpMemberName %Block_narrow 0 "of_narrow"' 'OpMemberName %Block_wide 0 "of_wide"'
lacks out.txt 'BuiltIn WorkgroupSize'
same "$(grep -c 'BuiltIn GlobalInvocationId' out.txt)" 1
shows tuned.spv alike.spv
same "$(grep -c 'BuiltIn WorkgroupSize' out.txt)" 1
refused 1 'tuned\.spv' 'wide\.spv' WorkgroupSize -- module wide.spv tuned.spv
refused 1 'wide\.spv' BufferBlock -- module wide.spv newer.spv

header='OpCapability Shader
OpCapability Linkage
OpMemoryModel Logical GLSL450'
types='%void = OpTypeVoid
%action = OpTypeFunction %void
%float = OpTypeFloat 32
%to_output = OpTypePointer Output %float'
spirv-as --target-env spv1.5 -o caller.spv - <<END
$header
OpEntryPoint Fragment %main "main"
OpExecutionMode %main OriginUpperLeft
OpDecorate %shade LinkageAttributes "shade" Import
$types
%shade = OpFunction %void None %action
OpFunctionEnd
%main = OpFunction %void None %action
%start = OpLabel
%nothing = OpFunctionCall %void %shade
OpReturn
OpFunctionEnd
END
spirv-as --target-env spv1.0 -o shade.spv - <<END
$header
OpName %colour "colour"
OpName %level "level"
OpDecorate %shade LinkageAttributes "shade" Export
OpDecorate %colour Location 0
$types
%to_private = OpTypePointer Private %float
%colour = OpVariable %to_output Output
%level = OpVariable %to_private Private
%shade = OpFunction %void None %action
%start = OpLabel
%value = OpLoad %float %level
OpStore %colour %value
OpReturn
OpFunctionEnd
END
shows caller.spv shade.spv
has out.txt 'Version: 1\.5' 'OpEntryPoint Fragment .* "main" %colour %level$'
