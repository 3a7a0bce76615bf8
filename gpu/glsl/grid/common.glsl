$title
$storage
#define $boundary
const int WIDTH = $width, HEIGHT = $height, COLUMNS = $columns;
const int ROWS = $rows, ACROSS = $across, TILES = $tiles;  // of a tile; in a row of tiles; in all
#define LOCAL $local  // if not, a change can reach any tile, and all tiles share one flag

#define PLACE(sheet, column, y) (uint(sheet) * ${sheet_size}u + uint((y) * COLUMNS + (column)))
#define CURRENT(sheet, column, y) GET(Current, PLACE(sheet, column, y))
#define STORE(sheet, column, y, value) PUT(Next, PLACE(sheet, column, y), value)
#define COLUMN_IN(tile) ((tile) % ACROSS * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x))
#define TOP_OF(tile) ((tile) / ACROSS * ROWS)
