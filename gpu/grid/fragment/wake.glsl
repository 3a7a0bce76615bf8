// A fragment wakes one tile, if that or a tile beside it has changed.
$common
$tiling
uniform SAMPLER IN_CHANGED;
uniform int everywhere;
layout(location = 0) out COLOUR OUT_AWAKE;

void main() {
    uint awake = uint(everywhere);
    for (int side = 0; side < 9; side++) {
        ivec2 tile = ivec2(gl_FragCoord.xy) + ivec2(side % 3, side / 3) - 1;
        tile = WRAPS ? (tile + tiles) % tiles : clamp(tile, ivec2(0), tiles - 1);
        awake |= texel(IN_CHANGED, tile).x;
    }
    OUT_AWAKE = colour(uvec4(awake));
}
