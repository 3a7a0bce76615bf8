// Puts a triangle on the one texel of RAM that a lane's write port changes. An instance is a port.
$common
uniform SAMPLER IN_WRITES;
uniform int WRITES_shift, stride, first_port, pages;
uniform ivec2 size, region;
flat out uint word;

uint written(int index) { return fetch(IN_WRITES, WRITES_shift, index / WORDS)[index % WORDS]; }

void main() {
    int lane = gl_VertexID / 3, at = lane * stride + 2 * (first_port + gl_InstanceID);
    int row = int(written(at)) - 1;
    word = written(at + 1);
    int index = lane * pages + max(row, 0), number = gl_VertexID % 3;
    bool writes = row >= 0 && lane >= region.x && lane < region.y;
    vec2 reach = vec2(number == 1, number == 2) * (writes ? 1.5 : 0.0);
    vec2 place = vec2(index % size.x, index / size.x) + reach;
    gl_Position = vec4(place / vec2(size) * 2.0 - 1.0, 0.0, 1.0);
}
