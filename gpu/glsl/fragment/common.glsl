#ifdef GL_ES
precision highp float;
precision highp int;
precision highp sampler2D;
precision highp usampler2D;
#endif

const int WORDS = $words;  // in a texel

#if $rgba8
// A word is four channels of a byte.
#define SAMPLER sampler2D
#define COLOUR vec4
uvec4 texel(SAMPLER image, ivec2 at) {
    uvec4 bytes = uvec4(texelFetch(image, at, 0) * 255.0 + 0.5);
    return uvec4(bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24, 0u, 0u, 0u);
}
COLOUR colour(uvec4 words) { return vec4(words.xxxx >> uvec4(0, 8, 16, 24) & 255u) / 255.0; }
#else
#define SAMPLER usampler2D
#define COLOUR uvec4
uvec4 texel(SAMPLER image, ivec2 at) { return texelFetch(image, at, 0); }
COLOUR colour(uvec4 words) { return words; }
#endif

// A linear buffer is 1 << shift texels wide.
ivec2 folded(int shift, int index) { return ivec2(index & (1 << shift) - 1, index >> shift); }
uvec4 fetch(SAMPLER image, int shift, int index) { return texel(image, folded(shift, index)); }

// One of the six corners of the two triangles of a box, (left, bottom, right, top) out of `size`.
vec4 corner(int number, ivec4 box, ivec2 size) {
    ivec2 at = ivec2((50 >> number & 1) == 0 ? box.x : box.z, (44 >> number & 1) == 0 ? box.y : box.w);
    return vec4(vec2(at) / vec2(size) * 2.0 - 1.0, 0.0, 1.0);
}

// This and the functions for wide arithmetic came only with GLSL 4.00.
#define bitCount count_bits
int count_bits(uint word) {
    word -= word >> 1 & 0x55555555u;
    word = (word & 0x33333333u) + (word >> 2 & 0x33333333u);
    return int((word + (word >> 4) & 0x0f0f0f0fu) * 0x01010101u >> 24);
}
