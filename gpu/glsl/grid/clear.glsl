$common
writeonly SHEETS(Next);

void main() {
    int tile = int(WORK_GROUP), column = COLUMN_IN(tile), top = TOP_OF(tile);
    if (tile >= TILES || column >= COLUMNS) return;
    for (int sheet = 0; sheet < $sheets; sheet++)
        for (int y = top; y < min(top + ROWS, HEIGHT); y++) STORE(sheet, column, y, VECTOR(0u));
}
