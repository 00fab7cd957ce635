#include "parquet/read/shape.h"

static bool is_collection(const mdr_field *field) {
    return field->type.kind == MDR_TYPE_LIST || field->type.kind == MDR_TYPE_MAP;
}

bool mdr_shape_is_sound(const mdr_field *leaf, const mdr_vector *vector) {
    if (!leaf->rep_level || !vector->def.size) return true;
    uint8_t entry_def[UINT8_MAX + 1] = {0}; /* By repetition level. */
    for (const mdr_field *field = leaf->parent; field; field = field->parent)
        if (is_collection(field)) entry_def[field->rep_level + 1] = field->def_level + 1;
    const uint8_t *def = vector->def.data, *rep = vector->rep.data;
    bool is_sound = true;
    for (size_t i = 1; i < vector->count; i++)
        is_sound &= MDR_MIN(def[i - 1], def[i]) >= entry_def[rep[i]];
    return is_sound;
}

/* For vectors of equal length. Compilers vectorise the loop of a fixed length. */
static bool levels_agree(const mdr_vector *a, const mdr_vector *b, uint8_t max_def) {
    enum { BLOCK = 64 };
    uint8_t full[BLOCK], differences = 0;
    memset(full, max_def, sizeof full);
    for (size_t first = 0; first < a->count; first += BLOCK) {
        const uint8_t *x = a->def.size ? a->def.data + first : full;
        const uint8_t *y = b->def.size ? b->def.data + first : full;
        if (a->count - first >= BLOCK)
            for (size_t i = 0; i < BLOCK; i++)
                differences |= MDR_MIN(x[i], max_def) ^ MDR_MIN(y[i], max_def);
        else
            for (size_t i = 0; i < a->count - first; i++)
                differences |= MDR_MIN(x[i], max_def) ^ MDR_MIN(y[i], max_def);
    }
    return !differences;
}

bool mdr_shapes_agree(const mdr_field *a, const mdr_vector *a_vector, const mdr_field *b,
                      const mdr_vector *b_vector) {
    if (!a->rep_level || !b->rep_level) return true;
    const mdr_field *shared = a->parent;
    while (shared &&
           !(is_collection(shared) && b->first_leaf - shared->first_leaf < shared->leaf_count))
        shared = shared->parent;
    if (!shared) return true;
    uint8_t max_rep = shared->rep_level + 1, max_def = shared->def_level + 1;
    const uint8_t *a_rep = a_vector->rep.data, *b_rep = b_vector->rep.data;
    if (a_vector->count == b_vector->count && !memcmp(a_rep, b_rep, a_vector->count))
        return levels_agree(a_vector, b_vector, max_def);
    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < a_vector->count && a_rep[i] > max_rep) i++;
        while (j < b_vector->count && b_rep[j] > max_rep) j++;
        if (i == a_vector->count || j == b_vector->count)
            return i == a_vector->count && j == b_vector->count;
        uint8_t a_def = mdr_vector_def(a_vector, i), b_def = mdr_vector_def(b_vector, j);
        if (a_rep[i] != b_rep[j] || MDR_MIN(a_def, max_def) != MDR_MIN(b_def, max_def))
            return false;
    }
}
