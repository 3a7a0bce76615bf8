// Covers the tiles that are awake. The triangles of the others have no area.
$common
$tiling
uniform SAMPLER IN_AWAKE;

void main() {
    int number = gl_VertexID / 6;
    ivec2 tile = ivec2(number % tiles.x, number / tiles.x);
    bool awake = texel(IN_AWAKE, tile).x != 0u;
    gl_Position = corner(gl_VertexID % 6, awake ? box_of(tile) : ivec4(0), size);
}
