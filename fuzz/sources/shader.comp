#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Block { uint values[]; };
layout(constant_id = 1) const uint step = 2;
void main() { values[gl_GlobalInvocationID.x] = gl_WorkGroupSize.x + (step + 1); }
