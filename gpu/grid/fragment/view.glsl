$title
// A fragment is a pixel of the screen.
$common
$places
uniform vec2 screen, centre;  // its size in pixels; the point of the grid in its middle
uniform float scale;  // pixels to a cell's side
uniform ivec2 cursor;
layout(location = 0) out vec4 pixel;

$declarations

const vec3 OUTSIDE = vec3(0.035, 0.045, 0.065), LINE = vec3(0.16, 0.2, 0.26);

uint level_at(ivec2 at) {
    ivec2 cell = ivec2(at.x / $span, at.y);
    uint within = uint(at.x % $span);
    $body
    return $level;
}

vec3 shade(uint level) {
#if $count > 0
    const vec3 COLOURS[$count] = vec3[$count]($colours);
    return COLOURS[min(int(level), $count - 1)] / 255.0;
#else
    float height = float(level) / $highest.0 * ($highest == 1 ? 2.0 : 3.0);
    vec3 low = mix(vec3(0.07, 0.09, 0.125), vec3(0.16, 0.33, 0.62), min(height, 1.0));
    vec3 middle = mix(low, vec3(0.31, 0.89, 0.76), clamp(height - 1.0, 0.0, 1.0));
    return mix(middle, vec3(1.0, 0.97, 0.8), max(height - 2.0, 0.0));
#endif
}

void main() {
    vec2 point = centre + (gl_FragCoord.xy - screen / 2.0) * vec2(1.0, -1.0) / scale;
    ivec2 at = ivec2(floor(point)), nearest = clamp(at, ivec2(0), ivec2($width, SIZE.y) - 1);
    vec3 paint = shade(level_at(nearest));
    vec2 edges = min(fract(point), 1.0 - fract(point)) * scale;
    float edge = min(edges.x, edges.y);
    if (scale >= 8.0 && edge < 0.5) paint = mix(paint, LINE, 0.6);
    if (at == cursor && edge < max(1.5, scale / 10.0)) paint = vec3(1.0, 0.72, 0.25);
    pixel = vec4(at == nearest ? paint : OUTSIDE, 1.0);
}
