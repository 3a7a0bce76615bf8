$title
// A fragment computes one pass of one column, which is a cell or a run of cells, and keeps a page.
$common
$places
uniform int band, pages;

$declarations

void main() {
    ivec2 cell = ivec2(gl_FragCoord.xy);
    int page = 0;
    if ($paged) {
        page = cell.x % pages;
        cell.x /= pages;
    }

    $body

    $store
}
