#version 450
layout(push_constant) uniform Cost { int rounds; };
layout(location = 0) out vec4 colour;

void main()
{
    float x = gl_FragCoord.x;
    for (int i = 0; i < rounds; i++)
        x = sin(x) + gl_FragCoord.y;
    colour = vec4(fract(x));
}
