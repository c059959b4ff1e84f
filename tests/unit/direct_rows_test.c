/* Rows that are read from a file's pages must be those that SQLite gives, value for value. */
#include "support.h"

#include <unistd.h>

#include "base/file.h"
#include "codec/sqlite_file.h"
#include "import/database/database.h"

#define ROWS 3000
#define CHOSEN "SELECT e, a, NULL, c, b, d, a FROM t"
#define CHOSEN_COUNT 7

struct table {
    int fd;
    sqlite3 *connection;
};

static void bind_random(sqlite3_stmt *insert, int place, uint64_t *seed)
{
    static const char *const texts[] = {"", "12", " 7 kernels", "1e3", "-0x10", "99999999999999999999", "gemm"};
    int64_t number = (int64_t)random_next(seed) >> random_below(seed, 64);
    switch (random_below(seed, 7)) {
    case 0: sqlite3_bind_null(insert, place); break;
    case 1: sqlite3_bind_double(insert, place, (double)number / 8); break;
    case 2: sqlite3_bind_text(insert, place, texts[(uint64_t)number % COUNT_OF(texts)], -1, NULL); break;
    case 3: sqlite3_bind_blob(insert, place, "5\0\377 and more", (int)random_below(seed, 12), NULL); break;
    default: sqlite3_bind_int64(insert, place, number);
    }
}

static void run(const struct table *table, const char *sql)
{
    assert_int_equal(sqlite3_exec(table->connection, sql, NULL, NULL, NULL), SQLITE_OK);
}

/* `before` makes the table t, and `after` changes it once it is filled. */
static struct table make_table(const char *before, const char *after, uint64_t seed)
{
    struct table table = {.fd = scratch_open(&(struct error){0})};
    assert_int_equal(sqlite_file_open(table.fd, true, &table.connection), SQLITE_OK);
    run(&table, "PRAGMA journal_mode=OFF");
    run(&table, before);
    run(&table, "BEGIN");
    sqlite3_stmt *insert;
    assert_int_equal(sqlite3_prepare_v2(table.connection,
                                        "INSERT OR IGNORE INTO t(a, b, c, d) VALUES (?, ?, ?, ?)", -1, &insert,
                                        NULL),
                     SQLITE_OK);
    for (int row = 0; row < ROWS; row++) {
        for (int place = 1; place <= 4; place++)
            bind_random(insert, place, &seed);
        assert_int_equal(sqlite3_step(insert), SQLITE_DONE);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    run(&table, after);
    run(&table, "COMMIT");
    return table;
}

static void close_table(struct table table)
{
    sqlite3_close(table.connection);
    close(table.fd);
}

static int64_t number_from(const struct table *table, const char *sql)
{
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_prepare_v2(table->connection, sql, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    int64_t number = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return number;
}

static uint32_t root_of(const struct table *table)
{
    return (uint32_t)number_from(table, "SELECT rootpage FROM sqlite_master WHERE name='t'");
}

static void assert_same_value(const struct rows *direct, const struct rows *asked, int column)
{
    assert_int_equal(row_type(direct, column), row_type(asked, column));
    assert_int_equal(row_integer(direct, column), row_integer(asked, column));
    struct slice ours = row_text(direct, column), theirs = row_text(asked, column);
    assert_int_equal(ours.size, theirs.size);
    assert_memory_equal(ours.data, theirs.data, ours.size);
}

/* Gives how many rows were left to SQLite. */
static int64_t compare(const char *before, const char *after, uint64_t seed)
{
    struct table table = make_table(before, after, seed);
    int64_t left = number_from(&table, "SELECT count(*) FROM t");
    struct rows asked = {0};
    assert_int_equal(sqlite3_prepare_v2(table.connection, CHOSEN, -1, &asked.statement, NULL), SQLITE_OK);
    struct rows direct = {.direct = direct_rows_new(asked.statement, "t", table.fd, root_of(&table))};
    enum scan_result result = SCAN_GAVE_UP;
    for (; direct.direct && (result = direct_rows_next(direct.direct)) == SCAN_ROW; left--) {
        assert_int_equal(sqlite3_step(asked.statement), SQLITE_ROW);
        for (int column = 0; column <= CHOSEN_COUNT; column++)
            assert_same_value(&direct, &asked, column);
    }
    assert_true(result == SCAN_GAVE_UP || left == 0);
    rows_close(&direct);
    rows_close(&asked);
    close_table(table);
    return left;
}

#define PLAIN "CREATE TABLE t(a INTEGER, b REAL, c TEXT, d, e FLOATING POINT DEFAULT 3)"

TEST(plain_tables_are_read_whole)
{
    static const char *const changes[] = {"", "DELETE FROM t WHERE rowid % 7 < 4",
                                          "UPDATE t SET rowid = -rowid * 987654321987654 WHERE rowid % 3 = 0",
                                          "CREATE TABLE u AS SELECT * FROM t; INSERT INTO t SELECT * FROM u"};
    for (uint64_t i = 0; i < COUNT_OF(changes); i++) {
        assert_int_equal(compare("PRAGMA page_size=512;" PLAIN, changes[i], i), 0);
        assert_int_equal(compare("PRAGMA auto_vacuum=FULL;" PLAIN, changes[i], 10 + i), 0);
        assert_int_equal(compare("PRAGMA page_size=65536;" PLAIN, changes[i], 20 + i), 0);
    }
}

TEST(all_else_is_left_to_sqlite)
{
    static const char *const tables[][2] = {
        {"PRAGMA encoding='UTF-16';" PLAIN, ""},
        {"CREATE TABLE t(a, b, c, d, e INTEGER PRIMARY KEY)", ""},
        {"CREATE TABLE t(a, b, c, d, e, k DEFAULT (random()) PRIMARY KEY) WITHOUT ROWID", ""},
        {"CREATE TABLE t(a, b, e AS (a + 1), c, d)", ""},
        {"CREATE TABLE t(a, b, c, d)", "ALTER TABLE t ADD COLUMN e DEFAULT 5"}};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        assert_int_equal(compare(tables[i][0], tables[i][1], i), ROWS);
    assert_int_equal(compare(PLAIN, "UPDATE t SET d = zeroblob(5000) WHERE rowid = 1001", 1), ROWS - 1000);
}

TEST(a_damaged_file_gives_no_more_rows_than_it_had)
{
    struct table table = make_table("PRAGMA page_size=512;" PLAIN, "", 1);
    uint32_t root = root_of(&table);
    int64_t pages = number_from(&table, "PRAGMA page_count");
    uint64_t seed = 2, given_up = 0;
    for (int round = 0; round < 500; round++) {
        /* Mostly where a page says what it holds, and often on the root. */
        off_t place = (round % 3 ? random_below(&seed, pages) : root - 1) * 512 +
                      (round % 2 ? random_below(&seed, 24) : random_below(&seed, 512));
        char was, damage = (char)random_next(&seed);
        assert_true(pread(table.fd, &was, 1, place) == 1 && pwrite(table.fd, &damage, 1, place) == 1);
        struct sqlite_scan *scan = sqlite_scan_new(table.fd, root);
        struct sqlite_value values[5];
        enum scan_result result;
        for (int rows = 1; (result = sqlite_scan_next(scan, values, COUNT_OF(values))) == SCAN_ROW; rows++)
            assert_in_range(rows, 1, ROWS);
        given_up += result == SCAN_GAVE_UP;
        sqlite_scan_free(scan);
        assert_int_equal(pwrite(table.fd, &was, 1, place), 1);
    }
    assert_true(given_up > 100);
    close_table(table);
}

RUN_TESTS(cmocka_unit_test(plain_tables_are_read_whole), cmocka_unit_test(all_else_is_left_to_sqlite),
          cmocka_unit_test(a_damaged_file_gives_no_more_rows_than_it_had))
