$title
// A fragment runs one lane for many ticks, with all its registers in variables, and keeps a page.
$common
#define PROBE $probe  // whether an item is one tick of a lane, and not the lane after all ticks

uniform ivec2 size;  // of the colour buffers
uniform int band, pages, lanes, ticks;
uniform ivec2 region;  // the lanes that advance: the first, and the one after the last

$declarations

void main() {
    int index = int(gl_FragCoord.y) * size.x + int(gl_FragCoord.x);
    int item = index / pages, page = index - item * pages;
#if PROBE
    int lane = item % lanes;
    int count = lane >= region.x && lane < region.y ? item / lanes + 1 : 1;
#else
    int lane = item, count = ticks;
#endif

    $load

    for (int tick = 0; tick < count; tick++) {
        $tick
    }

    $store
}
