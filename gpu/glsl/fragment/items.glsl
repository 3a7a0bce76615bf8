// Covers a run of items in linear buffers with three boxes: a row's end, whole rows, a row's start.
$common
uniform ivec2 size;
uniform int pages, lanes, ticks;
uniform ivec2 region;

void main() {
    ivec2 span = ($probe == 1 ? ivec2(0, ticks * lanes) : region) * pages;
    ivec2 x = span % size.x, y = span / size.x;
    int part = gl_VertexID / 6;
    ivec4 box = ivec4(x[0], y[0], y[0] == y[1] ? x[1] : size.x, y[0] + 1);
    if (part == 1) box = ivec4(0, y[0] + 1, size.x, y[1]);
    if (part == 2) box = ivec4(0, y[1], x[1], y[1] + 1);
    gl_Position = corner(gl_VertexID % 6, part > 0 && y[0] == y[1] ? ivec4(0) : box, size);
}
