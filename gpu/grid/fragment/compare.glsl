// A fragment flags one tile, if a pass has changed a buffer in it.
$common
$tiling
uniform SAMPLER IN_AWAKE;
uniform SAMPLER BEFORE;
uniform SAMPLER AFTER;
uniform int pages, first_pass, first_buffer;
layout(location = 0) out COLOUR OUT_CHANGED;

void main() {
    ivec2 tile = ivec2(gl_FragCoord.xy);
    ivec4 box = box_of(tile) * ivec4(pages, 1, pages, 1);
    int left = texel(IN_AWAKE, tile).x == 0u ? 0 : (box.z - box.x) * (box.w - box.y);
    uvec4 differences = uvec4(0);
    for (ivec2 at = box.xy; left > 0; left--) {
        differences |= texel(BEFORE, at) ^ texel(AFTER, at);
        at = at.x + 1 < box.z ? ivec2(at.x + 1, at.y) : ivec2(box.x, at.y + 1);
    }
    // llvmpipe may end a long loop early, and then the tile must stay awake.
    bool changed = differences != uvec4(0) || left > 0;
    if (!changed && first_pass * first_buffer == 0) discard;
    OUT_CHANGED = colour(uvec4(changed));
}
