#include "export/code_json.h"

static void write_frame(struct json_writer *json, const char *key, struct stack_frame frame)
{
    json_begin_object(json, key);
    json_write_text(json, "function", frame.function);
    json_write_text_if(json, "file", frame.file, frame.file.size);
    json_write_integer_if(json, "line", frame.line, frame.line);
    json_end(json);
}

void json_write_code(struct json_writer *json, const struct code_place *code)
{
    if (!code->function) {
        json_write_null(json, "source");
        json_write_null(json, "stack");
        return;
    }
    write_frame(json, "source",
                (struct stack_frame){
                    .function = slice_of(code->function), .file = slice_of(code->file), .line = code->line});
    struct list_reader list = {0};
    list_reader_start(&list, slice_of(code->stack));
    json_begin_array(json, "stack");
    for (struct stack_frame frame; list_next_frame(&list, &frame);)
        write_frame(json, NULL, frame);
    json_end(json);
    list_reader_free(&list);
}
