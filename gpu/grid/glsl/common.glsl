$title
#define $boundary
const int WIDTH = $width, HEIGHT = $height, COLUMNS = $columns;
const int ROWS = $rows, ACROSS = $across, TILES = $tiles;  // of a tile; in a row of tiles; in all
#define LOCAL $local  // if not, a change can reach any tile, and all tiles share one flag

#define VECTOR $vector
const uint STRIP = ${strip}u, GROUP = gl_WorkGroupSize.x;  // columns side by side in memory; in a tile
#define PLACE(state_buffer, column, y) (uint(state_buffer) * ${buffer_size}u \
    + (uint(column) / GROUP * uint(HEIGHT) + uint(y)) * STRIP + uint(column) % GROUP)
// llvmpipe's storage buffers are slow and hold only 128 MiB, so there the state is in an image.
#if $in_images
#define STATE_BUFFERS(name) layout($image_format) restrict uniform uimage2D name
#define TEXEL(place) ivec2((place) % ${image_width}u, (place) / ${image_width}u)
#define CURRENT(state_buffer, column, y) \
    VECTOR(imageLoad(Current, TEXEL(PLACE(state_buffer, column, y))))
#define STORE(state_buffer, column, y, value) \
    imageStore(Next, TEXEL(PLACE(state_buffer, column, y)), uvec4(value$padding))
#else
#define STATE_BUFFERS(name) layout(std430) restrict buffer name { VECTOR name##_vectors[]; }
#define CURRENT(state_buffer, column, y) Current_vectors[PLACE(state_buffer, column, y)]
#define STORE(state_buffer, column, y, value) Next_vectors[PLACE(state_buffer, column, y)] = (value)
#endif

#define COLUMN_IN(tile) ((tile) % ACROSS * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x))
#define TOP_OF(tile) ((tile) / ACROSS * ROWS)
