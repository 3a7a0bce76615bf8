// Covers one box.
$common
uniform ivec2 size;
uniform ivec4 region;

void main() { gl_Position = corner(gl_VertexID, region, size); }
