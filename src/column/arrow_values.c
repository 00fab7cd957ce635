/* Copies the values at given positions of an Arrow array into a vector. Only those are checked:
 * whatever lies under a null or outside a slice may be anything. */
#include <math.h>

#include "base/system.h"
#include "base/text.h"
#include "column/arrow_node.h"

#define MAX_DICTIONARY_BYTES (16 * MDR_BATCH_BYTES)
#define MAX_INLINE_BYTES 12

mdr_status mdr_arrow_spend(mdr_arrow_allowance *allowance, uint64_t bytes, mdr_error *err) {
    if ((allowance->exceeded = bytes > allowance->left))
        return mdr_fail(err, MDR_UNSUPPORTED, "a row passes the limit of %d bytes",
                        MDR_VECTOR_MAX_BYTES);
    allowance->left -= bytes;
    return MDR_OK;
}

static bool find_by_offsets(const mdr_arrow_node *node, int64_t position, mdr_bytes *value) {
    const struct ArrowArray *array = node->array;
    int64_t start = mdr_arrow_integer(node, 1, position);
    int64_t end = mdr_arrow_integer(node, 1, position + 1);
    if (start == end) return true;
    if (start < 0 || start > end || !array->buffers[2] ||
        end > mdr_arrow_integer(node, 1, array->offset + array->length))
        return false;
    *value = (mdr_bytes){(const uint8_t *)array->buffers[2] + start, (size_t)(end - start)};
    return true;
}

/* The buffers of views are the validity, the views, any number with bytes, and their sizes. */
static bool find_by_view(const struct ArrowArray *array, const uint8_t *place, mdr_bytes *value) {
    struct {
        int32_t size, prefix, buffer, offset;
    } view;
    memcpy(&view, place, sizeof view);
    *value = (mdr_bytes){place + sizeof view.size, (size_t)view.size};
    if (view.size <= MAX_INLINE_BYTES) return view.size >= 0;
    if (view.buffer < 0 || view.buffer >= array->n_buffers - 3 || view.offset < 0) return false;
    const uint8_t *sizes = array->buffers[array->n_buffers - 1];
    const uint8_t *bytes = array->buffers[2 + (size_t)view.buffer];
    int64_t buffer_size;
    memcpy(&buffer_size, sizes + (size_t)view.buffer * sizeof buffer_size, sizeof buffer_size);
    if (!bytes || (int64_t)view.offset + view.size > buffer_size) return false;
    value->data = bytes + view.offset;
    return true;
}

static inline mdr_status find_bytes(const mdr_arrow_node *node, int64_t position, mdr_bytes *value,
                                    mdr_error *err) {
    *value = mdr_bytes_of("");
    if (position == MDR_ARROW_NOWHERE || !node->width) return MDR_OK;
    bool found = true;
    const uint8_t *place = (const uint8_t *)node->array->buffers[1] + position * node->width;
    if (node->layout == MDR_ARROW_BYTES)
        found = find_by_offsets(node, position, value);
    else if (node->layout == MDR_ARROW_BYTE_VIEWS)
        found = find_by_view(node->array, place, value);
    else
        *value = (mdr_bytes){place, node->width};
    return found ? MDR_OK : mdr_arrow_malformed(err, "a string lies outside its buffer");
}

/* All strings at once: they are valid when the whole is, and none starts inside a character. */
static mdr_status check_text(mdr_type type, const mdr_buffer *offsets, const mdr_buffer *bytes,
                             mdr_error *err) {
    if (type.kind != MDR_TYPE_STRING) return MDR_OK;
    const uint32_t *starts = (const uint32_t *)offsets->data;
    bool valid = mdr_utf8_is_valid(mdr_buffer_bytes(bytes));
    for (size_t i = 0; starts[i] < bytes->size; i++)
        valid &= (bytes->data[starts[i]] & 0xc0) != 0x80;
    return valid ? MDR_OK : mdr_arrow_malformed(err, "a string is not UTF-8");
}

mdr_status mdr_arrow_keep_codes(mdr_arrow_node *node, mdr_error *err) {
    const struct ArrowArray *array = node->array;
    const void *validity = mdr_arrow_validity(node);
    mdr_dictionary *strings = node->strings = mdr_dictionary_create();
    if (!strings) return mdr_no_memory(err);
    for (int64_t position = array->offset; position < array->offset + array->length; position++) {
        mdr_bytes entry;
        bool is_null = validity && !mdr_arrow_bit(validity, position);
        MDR_TRY(find_bytes(node, is_null ? MDR_ARROW_NOWHERE : position, &entry, err));
        if (strings->offsets.size + strings->bytes.size + entry.size > MAX_DICTIONARY_BYTES) {
            mdr_dictionary_release(strings);
            node->strings = NULL;
            return MDR_OK;
        }
        MDR_TRY(mdr_dictionary_add(strings, entry, err));
    }
    return check_text(node->type, &strings->offsets, &strings->bytes, err);
}

static void read_codes(mdr_vector *vector, const mdr_arrow_node *node, const int64_t *positions) {
    uint32_t *codes = (uint32_t *)vector->values.data;
    int64_t first = node->array->offset;
    for (size_t i = 0, count = vector->count; i < count; i++)
        codes[i] = positions[i] == MDR_ARROW_NOWHERE ? 0 : (uint32_t)(positions[i] - first);
    vector->dictionary = mdr_dictionary_retain(node->strings);
}

static mdr_status read_strings(mdr_vector *vector, const mdr_arrow_node *node,
                               const int64_t *positions, mdr_arrow_allowance *allowance,
                               mdr_error *err) {
    uint32_t *offsets = (uint32_t *)vector->values.data;
    offsets[0] = 0;
    for (size_t i = 0; i < vector->count; i++) {
        mdr_bytes value;
        MDR_TRY(find_bytes(node, positions[i], &value, err));
        MDR_TRY(mdr_arrow_spend(allowance, value.size, err));
        mdr_buffer_append(&vector->bytes, value.data, value.size);
        MDR_TRY(mdr_buffer_status(&vector->bytes, err));
        offsets[i + 1] = (uint32_t)vector->bytes.size;
    }
    return check_text(vector->type, &vector->values, &vector->bytes, err);
}

MDR_ALWAYS_INLINE void copy_values(uint8_t *to, const uint8_t *from, const int64_t *positions,
                                   size_t count, size_t width) {
    for (size_t i = 0; i < count; i++) {
        if (positions[i] == MDR_ARROW_NOWHERE)
            memset(to + i * width, 0, width);
        else
            memcpy(to + i * width, from + (size_t)positions[i] * width, width);
    }
}

static double real_of_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexp(fraction + 1024, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

/* False when it has more than 128 bits. */
static bool read_wide_decimal(const mdr_arrow_node *node, int64_t position, mdr_int128 *integer) {
    const uint8_t *place = (const uint8_t *)node->array->buffers[1] + position * node->width;
    memcpy(integer, place, sizeof *integer);
    for (size_t i = sizeof *integer; i < node->width; i++)
        if (place[i] != (*integer < 0 ? 0xff : 0)) return false;
    return true;
}

/* False when our type cannot hold it. */
static bool read_value(const mdr_arrow_node *node, int64_t position, mdr_value *value) {
    if (node->layout == MDR_ARROW_BITS) {
        value->integer = mdr_arrow_bit(node->array->buffers[1], position);
        return true;
    }
    if (node->width > sizeof(int64_t))
        return read_wide_decimal(node, position, &value->integer) &&
               mdr_value_fits(node->type, value->integer);
    int64_t number = mdr_arrow_integer(node, 1, position);
    if (node->layout == MDR_ARROW_REAL) {
        value->real = real_of_half((uint16_t)number);
        return true;
    }
    value->integer = node->layout == MDR_ARROW_UNSIGNED ? (mdr_int128)(uint64_t)number : number;
    if (node->factor > 0) value->integer *= node->factor;
    if (node->factor < 0) {
        if (number % node->factor) return false;
        value->integer = number / -node->factor;
    }
    return mdr_value_fits(node->type, value->integer);
}

static mdr_status convert_values(mdr_vector *vector, const mdr_arrow_node *node,
                                 const int64_t *positions, mdr_error *err) {
    for (size_t i = 0; i < vector->count; i++) {
        mdr_value value = {0};
        if (positions[i] != MDR_ARROW_NOWHERE && !read_value(node, positions[i], &value))
            return mdr_fail(err, MDR_INVALID, "an Arrow value does not fit the type %s",
                            mdr_type_name(node->type).text);
        mdr_value_store(vector->values.data + i * vector->width, vector->type, vector->width,
                        &value);
    }
    return MDR_OK;
}

mdr_status mdr_arrow_read_values(mdr_vector *vector, const mdr_arrow_node *node,
                                 const int64_t *positions, size_t count,
                                 mdr_arrow_allowance *allowance, mdr_error *err) {
    if (!count) return MDR_OK;
    size_t width = vector->width;
    size_t size = width ? count * width : (count + !node->strings) * sizeof(uint32_t);
    MDR_TRY(mdr_arrow_spend(allowance, size, err));
    uint8_t *values = mdr_buffer_reset(&vector->values, size);
    if (!values) return mdr_no_memory(err);
    vector->count = count;
    if (node->strings)
        read_codes(vector, node, positions);
    else if (!width)
        return read_strings(vector, node, positions, allowance, err);
    else if (width != node->width || node->factor || node->type.kind == MDR_TYPE_DECIMAL)
        return convert_values(vector, node, positions, err);
    else if (width == 4)
        copy_values(values, node->array->buffers[1], positions, count, 4);
    else
        copy_values(values, node->array->buffers[1], positions, count, 8);
    return MDR_OK;
}
