// llvmpipe compiles each access to a buffer into a loop over its threads, which is slow to compile
// and to run. Its images are vectors, so there the planes are kept in images.
#if $in_images
#define PLANES(name) layout(r32ui) restrict uniform uimage2D name
#define TEXEL(index) ivec2((index) % ${image_width}u, (index) / ${image_width}u)
#define GET(name, index) imageLoad(name, TEXEL(index)).x
#define PUT(name, index, value) imageStore(name, TEXEL(index), uvec4(value))
#else
#define PLANES(name) layout(std430) restrict buffer name { uint name##_words[]; }
#define GET(name, index) name##_words[index]
#define PUT(name, index, value) name##_words[index] = (value)
#endif
