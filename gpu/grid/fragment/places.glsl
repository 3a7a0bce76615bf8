#define $boundary
const ivec2 SIZE = ivec2($columns, $rows);

// A place is a column, a row, and whether there is a cell. An offset that wraps is not negative.
ivec3 beside(ivec2 cell, ivec2 offset) {
    ivec2 at = cell + offset, nearest = clamp(at, ivec2(0), SIZE - 1);
#if defined(WRAP)
    return ivec3(at.x < SIZE.x ? at.x : at.x - SIZE.x, at.y < SIZE.y ? at.y : at.y - SIZE.y, 1);
#elif defined(CLAMP)
    return ivec3(nearest, 1);
#else
    return ivec3(nearest, at == nearest);
#endif
}

uvec4 of_cell(SAMPLER image, int pages, int page, ivec3 place) {
    return texel(image, ivec2(place.x * pages + page, place.y)) & uint(-place.z);
}
