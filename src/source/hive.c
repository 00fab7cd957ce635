#include "source/hive.h"

#include "base/text.h"

/* Hive's own set, and what Windows or some Delta writer mishandles in a path. */
static bool needs_escape(uint8_t byte) {
    return byte <= ' ' || byte == 0x7f || strchr("\"#%'*/:=?\\{[]^}<>|+`", byte);
}

void mdr_hive_escape(mdr_buffer *out, mdr_bytes text) {
    for (size_t at = 0; at < text.size;) {
        size_t size = mdr_utf8_character_size(text.data + at, text.size - at);
        if (size == 0 || needs_escape(text.data[at])) {
            mdr_buffer_printf(out, "%%%02X", text.data[at++]);
        } else {
            mdr_buffer_append(out, text.data + at, size);
            at += size;
        }
    }
}

void mdr_hive_append_folder(mdr_buffer *out, const char *name, const char *value) {
    mdr_hive_escape(out, mdr_bytes_of(name));
    mdr_buffer_append_byte(out, '=');
    mdr_hive_escape(out, mdr_bytes_of(value && *value ? value : MDR_HIVE_NULL));
}
