#version 450
layout(local_size_x = 64) in;
layout(push_constant) uniform Cost { int rounds; };
layout(binding = 0) buffer Values { float values[]; };

void main()
{
    float x = gl_GlobalInvocationID.x;
    for (int i = 0; i < rounds; i++)
        x = sin(x) + 1;
    values[gl_GlobalInvocationID.x] = x;
}
