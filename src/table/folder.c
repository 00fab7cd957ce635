#include "table/folder.h"

#include "base/text.h"
#include "delta/path.h"
#include "delta/schema_json.h"
#include "source/hive.h"
#include "source/spark_log.h"
#include "table/footers.h"

/* A folder on its way to being a snapshot. */
typedef struct {
    const mdr_table *table;
    mdr_store *store;
    bool is_converting;
    mdr_arena arena;
    mdr_listing listing;
    mdr_footers footers;
    mdr_hive_partitions partitions;
    const mdr_schema *stored_schema, *schema, *data_schema;
} folder_survey;

static mdr_status spell_values(mdr_properties *out, mdr_properties found, const mdr_field *columns,
                               mdr_arena *arena, mdr_error *err) {
    mdr_property *items = mdr_arena_alloc(arena, found.count, sizeof *items);
    if (!items) return mdr_no_memory(err);
    *out = (mdr_properties){items, found.count};
    mdr_buffer text = {0};
    bool allocated = true;
    for (size_t i = 0; allocated && i < found.count; i++) {
        items[i] = (mdr_property){columns[i].name, found.items[i].value};
        mdr_value value;
        if (!items[i].value ||
            !mdr_value_parse(columns[i].type, mdr_bytes_of(items[i].value), &value))
            continue;
        mdr_buffer_clear(&text);
        mdr_partition_value_format(&text, columns[i].type, &value);
        allocated = !text.failed && (items[i].value = mdr_arena_copy(arena, text.data, text.size));
    }
    mdr_buffer_free(&text);
    return mdr_allocated(allocated, err);
}

/* Gives the entries their values as the log spells them, under the names of `columns`. */
static mdr_status set_partition_values(mdr_footers *footers, const mdr_hive_partitions *partitions,
                                       const mdr_field *columns, mdr_arena *arena, mdr_error *err) {
    const mdr_properties *values = partitions->values;
    for (size_t i = 0; partitions->column_count > 0 && i < footers->count; i++) {
        mdr_properties *spelled = &footers->entries[i].partition_values;
        if (i > 0 && values[i].items == values[i - 1].items)
            *spelled = footers->entries[i - 1].partition_values;
        else
            MDR_TRY(spell_values(spelled, values[i], columns, arena, err));
    }
    return MDR_OK;
}

static mdr_status check_storable(const mdr_schema *schema, const char *location, mdr_error *err) {
    for (size_t i = 0; i < schema->leaf_count; i++) {
        const mdr_field *leaf = schema->leaves[i];
        if (mdr_type_is_storable(leaf->type)) continue;
        if (mdr_type_is_timestamp(leaf->type))
            return mdr_fail(err, MDR_UNSUPPORTED,
                            "column \"%s\" of %s has timestamps in nanoseconds, which Delta lacks; "
                            "rewrite them with: meander append NEW_TABLE FOLDER --columns A,B",
                            leaf->path, location);
        return mdr_fail(err, MDR_UNSUPPORTED,
                        "column \"%s\" of %s has the type %s, which Delta lacks; rewrite the files "
                        "with another type",
                        leaf->path, location, mdr_type_name(leaf->type).text);
    }
    return MDR_OK;
}

static bool starts_new_schema(const mdr_footers *footers, size_t index) {
    return index == 0 || footers->schemas[index] != footers->schemas[index - 1];
}

/* Rewriting and vacuuming another table's files would destroy that table. */
static mdr_status check_no_inner_table(const mdr_listing *listing, mdr_error *err) {
    const char *other = listing->table_folder;
    if (other && strcmp(other, listing->root) != 0)
        return mdr_fail(err, MDR_INVALID, "%s holds another table, %s; name that one, or move it",
                        listing->root, other);
    for (size_t i = 0; i < listing->file_count; i++)
        if (mdr_ends_with(listing->files[i].relative, ".metadata.json"))
            return mdr_fail(err, MDR_UNSUPPORTED,
                            "%s belongs to an Iceberg table, whose files Meander cannot take over",
                            listing->files[i].location);
    return MDR_OK;
}

static mdr_status check_absent(folder_survey *survey, const char *folder, const char *log_name,
                               const char *format_name, mdr_error *err) {
    const char *log = mdr_arena_format(&survey->arena, "%s/%s", folder, log_name);
    if (!log) return mdr_no_memory(err);
    mdr_entry entry;
    mdr_status status = mdr_store_stat(survey->store, log, &entry, err);
    if (status != MDR_OK) return status == MDR_NOT_FOUND ? MDR_OK : status;
    return mdr_fail(err, MDR_INVALID, "the files in %s belong to the %s table at %s",
                    survey->table->name, format_name, folder);
}

/* A partition's folder looks like a folder of plain files. */
static mdr_status check_no_outer_table(folder_survey *survey, mdr_error *err) {
    char *folder = mdr_arena_strdup(&survey->arena, survey->listing.root);
    if (!folder) return mdr_no_memory(err);
    if (survey->listing.table_folder) MDR_TRY(check_absent(survey, folder, ".hoodie", "Hudi", err));
    for (char *slash; (slash = strrchr(folder, '/')) && strchr(slash, '=');) {
        *slash = '\0';
        MDR_TRY(check_absent(survey, folder, "_delta_log", "Delta", err));
    }
    return MDR_OK;
}

static mdr_status list_files(folder_survey *survey, mdr_error *err) {
    const mdr_table *table = survey->table;
    mdr_listing *listing = &survey->listing;
    MDR_TRY(mdr_walk(listing, survey->store, table->root, &survey->arena, err));
    if (survey->is_converting) {
        if (listing->is_file || listing->is_glob)
            return mdr_fail(err, MDR_INVALID, "%s is a %s, and only a whole folder can be a table",
                            table->name, listing->is_file ? "file" : "glob");
        MDR_TRY(check_no_inner_table(listing, err));
        MDR_TRY(check_no_outer_table(survey, err));
    } else if (listing->table_folder) {
        mdr_session_warn(table->session,
                         "%s is a table, and its files may include deleted or repeated rows; "
                         "name it alone to read it through its log",
                         listing->table_folder);
    }
    return mdr_listing_keep_committed(listing, survey->store, &survey->arena, err);
}

/* A partition column that the files store too keeps its type there, unless the user gives one. */
static mdr_status find_partitions(folder_survey *survey, mdr_properties given, mdr_error *err) {
    const mdr_footers *footers = &survey->footers;
    const mdr_schema *stored = survey->stored_schema;
    mdr_properties first;
    MDR_TRY(mdr_hive_parse(&first, footers->sources[0].relative, &survey->arena, err));
    mdr_property *types =
        mdr_arena_alloc(&survey->arena, first.count + given.count + 1, sizeof *types);
    if (!types) return mdr_no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < first.count; i++) {
        const char *name = first.items[i].key;
        const mdr_field *field = mdr_field_named(stored->columns, stored->column_count, name);
        if (!field || mdr_type_is_nested(field->type) || field->type.kind == MDR_TYPE_VOID ||
            !mdr_type_is_storable(field->type))
            continue;
        const char *type = mdr_arena_strdup(&survey->arena, mdr_type_name(field->type).text);
        if (!type) return mdr_no_memory(err);
        types[count++] = (mdr_property){name, type};
    }
    for (size_t i = 0; i < given.count; i++) types[count++] = given.items[i];
    return mdr_hive_infer(&survey->partitions, footers->sources, footers->count,
                          (mdr_properties){types, count}, &survey->arena, err);
}

/* The stored columns, then the partition columns. */
static mdr_status build_schemas(folder_survey *survey, mdr_error *err) {
    const mdr_schema *stored = survey->stored_schema;
    const mdr_hive_partitions *partitions = &survey->partitions;
    mdr_field *columns = mdr_arena_alloc(
        &survey->arena, stored->column_count + partitions->column_count + 1, sizeof *columns);
    if (!columns) return mdr_no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < stored->column_count; i++)
        if (!mdr_field_named(partitions->columns, partitions->column_count,
                             stored->columns[i].name))
            columns[count++] = stored->columns[i];
    MDR_TRY(mdr_schema_create(&survey->data_schema, columns, count, err));
    for (size_t i = 0; i < partitions->column_count; i++) columns[count++] = partitions->columns[i];
    return mdr_schema_create(&survey->schema, columns, count, err);
}

static bool is_spelled_alike(const mdr_field *a, const mdr_field *b) {
    return strcmp(a->path, b->path) == 0;
}

static void warn_of_letter_case(const mdr_footers *footers, const mdr_schema *data_schema,
                                mdr_session *session) {
    for (size_t i = 0; i < footers->count; i++) {
        const mdr_schema *schema = footers->schemas[i];
        if (!starts_new_schema(footers, i) || mdr_schema_equal(schema, data_schema)) continue;
        for (size_t k = 0; k < schema->leaf_count; k++) {
            const mdr_field *column = mdr_field_namesake(data_schema, schema->leaves[k]);
            if (!column || is_spelled_alike(column, schema->leaves[k])) continue;
            mdr_session_warn(session,
                             "%s spells column \"%s\" as \"%s\"; engines that mind letter case "
                             "read it as null there until optimize rewrites the file",
                             footers->sources[i].location, column->path, schema->leaves[k]->path);
            return;
        }
    }
}

/* Every engine takes a narrower integer or float for a wider one. */
static bool is_read_everywhere_as(mdr_type stored, mdr_type type) {
    return mdr_type_equal(stored, type) || stored.kind == MDR_TYPE_VOID ||
           (mdr_type_is_integer(stored) && mdr_type_is_integer(type)) ||
           (mdr_type_is_real(stored) && mdr_type_is_real(type));
}

static void warn_of_other_types(const mdr_footers *footers, const mdr_schema *data_schema,
                                mdr_session *session) {
    for (size_t i = 0; i < footers->count; i++) {
        const mdr_schema *schema = footers->schemas[i];
        if (!starts_new_schema(footers, i) || mdr_schema_equal(schema, data_schema)) continue;
        for (size_t k = 0; k < schema->leaf_count; k++) {
            const mdr_field *stored = schema->leaves[k];
            const mdr_field *column = mdr_field_namesake(data_schema, stored);
            if (!column || is_read_everywhere_as(stored->type, column->type)) continue;
            mdr_session_warn(
                session,
                "column \"%s\" is %s in the table but %s in %s; strict engines such as "
                "Polars refuse it until optimize rewrites the file",
                column->path, mdr_type_name(column->type).text, mdr_type_name(stored->type).text,
                footers->sources[i].location);
            return;
        }
    }
}

static mdr_status survey_files(folder_survey *survey, mdr_properties types, mdr_error *err) {
    mdr_footers *footers = &survey->footers;
    MDR_TRY(list_files(survey, err));
    MDR_TRY(mdr_footers_read(footers, survey->store, &survey->listing, &survey->arena, err));
    if (footers->count == 0)
        return mdr_fail(
            err, MDR_NOT_FOUND, "no Parquet files %s %s%s",
            survey->listing.is_glob ? "match" : "and no Delta log in", survey->table->name,
            survey->listing.file_count
                ? "; for CSV or JSON Lines, first run: meander append NEW_TABLE INPUT --columns A,B"
                : "");
    for (size_t i = 0; survey->is_converting && i < footers->count; i++)
        if (starts_new_schema(footers, i))
            MDR_TRY(check_storable(footers->schemas[i], footers->sources[i].location, err));
    MDR_TRY(mdr_footers_unite(&survey->stored_schema, footers, err));
    MDR_TRY(find_partitions(survey, types, err));
    MDR_TRY(build_schemas(survey, err));
    if (survey->is_converting) {
        warn_of_letter_case(footers, survey->data_schema, survey->table->session);
        warn_of_other_types(footers, survey->data_schema, survey->table->session);
    }
    MDR_TRY(set_partition_values(footers, &survey->partitions, survey->partitions.columns,
                                 &survey->arena, err));
    return mdr_footers_restate(footers, survey->store, survey->data_schema, &survey->arena, err);
}

static mdr_status snapshot_of_files(mdr_snapshot **out, const mdr_table *table,
                                    mdr_properties partition_types, bool is_converting,
                                    mdr_error *err) {
    *out = NULL;
    folder_survey survey = {table, mdr_store_plain(table->store), is_converting};
    mdr_status status;
    MDR_CHECK(survey_files(&survey, partition_types, err));
    size_t count = survey.partitions.column_count;
    const char **names = mdr_arena_alloc(&survey.arena, count + 1, sizeof *names);
    MDR_CHECK(mdr_allocated(names, err));
    for (size_t i = 0; i < count; i++) names[i] = survey.partitions.columns[i].name;
    mdr_table rooted = {table->session, is_converting ? table->store : survey.store,
                        (char *)survey.listing.root, table->name};
    mdr_arena arena = survey.arena;
    survey.arena = (mdr_arena){0};
    status = mdr_snapshot_assemble(out, &rooted, survey.schema, names, count,
                                   survey.footers.entries, survey.footers.count, &arena, err);
cleanup:
    mdr_schema_release(survey.stored_schema);
    mdr_schema_release(survey.schema);
    mdr_schema_release(survey.data_schema);
    mdr_footers_release(&survey.footers);
    mdr_arena_free(&survey.arena);
    return status;
}

mdr_status mdr_snapshot_of_folder(mdr_snapshot **out, const mdr_table *table,
                                  mdr_properties partition_types, mdr_error *err) {
    return snapshot_of_files(out, table, partition_types, false, err);
}

mdr_status mdr_snapshot_to_convert(mdr_snapshot **out, const mdr_table *table,
                                   mdr_properties partition_types, mdr_error *err) {
    return snapshot_of_files(out, table, partition_types, true, err);
}

mdr_status mdr_snapshot_of_anything(mdr_snapshot **out, const mdr_table *table, int64_t version,
                                    mdr_error *err) {
    mdr_status status = mdr_snapshot_load(out, table, version, err);
    if (status != MDR_NOT_FOUND) return status;
    if (version != MDR_LATEST)
        return mdr_fail(err, MDR_INVALID, "%s is not a Delta table, so it has no versions",
                        table->name);
    return mdr_snapshot_of_folder(out, table, (mdr_properties){0}, err);
}

static bool is_partition_column(const mdr_snapshot *snapshot, const char *name) {
    for (size_t i = 0; i < snapshot->partition_column_count; i++)
        if (mdr_equal_ignoring_case(snapshot->partition_columns[i]->name, name)) return true;
    return false;
}

static mdr_status check_fields_fit(const mdr_snapshot *snapshot, const mdr_field *fields,
                                   size_t count, mdr_error *err) {
    for (const mdr_field *field = fields; field < fields + count; field++) {
        if (!field->parent && is_partition_column(snapshot, field->name)) continue;
        const mdr_field *column = mdr_field_namesake(snapshot->data_schema, field);
        if (!column)
            return mdr_fail(err, MDR_INVALID, "the table has no column \"%s\"", field->path);
        if (mdr_type_is_nested(field->type) ? field->type.kind != column->type.kind
                                            : !mdr_type_widens(field->type, column->type))
            return mdr_fail(err, MDR_INVALID, "column \"%s\" is %s there but %s in the table",
                            field->path, mdr_type_name(field->type).text,
                            mdr_type_name(column->type).text);
        if (field->child_count)
            MDR_TRY(check_fields_fit(snapshot, field->children, field->child_count, err));
    }
    return MDR_OK;
}

static mdr_status check_file_fits(const mdr_snapshot *snapshot, const mdr_schema *schema,
                                  const char *location, mdr_error *err) {
    MDR_TRY(check_storable(schema, location, err));
    mdr_status status = check_fields_fit(snapshot, schema->columns, schema->column_count, err);
    return mdr_wrap(err, status, "move %s out of the table's folder and append it", location);
}

static mdr_status partition_like(const mdr_snapshot *snapshot, mdr_footers *footers,
                                 mdr_arena *arena, mdr_error *err) {
    size_t count = snapshot->partition_column_count;
    mdr_property *types = mdr_arena_alloc(arena, count + 1, sizeof *types);
    mdr_field *columns = mdr_arena_alloc(arena, count + 1, sizeof *columns);
    if (!types || !columns) return mdr_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        columns[i] = *snapshot->partition_columns[i];
        types[i] = (mdr_property){columns[i].name,
                                  mdr_arena_strdup(arena, mdr_type_name(columns[i].type).text)};
        if (!types[i].value) return mdr_no_memory(err);
    }
    mdr_hive_partitions found;
    MDR_TRY(mdr_hive_infer(&found, footers->sources, footers->count, (mdr_properties){types, count},
                           arena, err));
    for (size_t i = 0; i < found.column_count; i++)
        if (i >= count || !mdr_equal_ignoring_case(found.columns[i].name, columns[i].name))
            return mdr_fail(err, MDR_INVALID,
                            "%s is in a folder for \"%s\", which is not how %s is partitioned",
                            footers->sources[0].location, found.columns[i].name, snapshot->name);
    return set_partition_values(footers, &found, columns, arena, err);
}

static bool is_renamed_in_files(const mdr_field *field) {
    return strcmp(field->name, field->physical_name) != 0;
}

mdr_status mdr_folder_describe_for(const mdr_data_file **out, size_t *count,
                                   const mdr_snapshot *snapshot, const mdr_listing *listing,
                                   mdr_arena *arena, mdr_error *err) {
    MDR_TRY(check_no_inner_table(listing, err));
    if (listing->file_count > 0 && (snapshot->field_match == MDR_MATCH_ID ||
                                    mdr_schema_search(snapshot->schema, is_renamed_in_files)))
        return mdr_fail(err, MDR_UNSUPPORTED,
                        "%s uses column mapping, so it cannot adopt %s; move the file out and "
                        "append it",
                        snapshot->name, listing->files[0].location);
    mdr_store *store = mdr_store_plain(snapshot->store);
    mdr_footers footers;
    mdr_status status;
    MDR_CHECK(mdr_footers_read(&footers, store, listing, arena, err));
    for (size_t i = 0; i < footers.count; i++)
        if (starts_new_schema(&footers, i))
            MDR_CHECK(
                check_file_fits(snapshot, footers.schemas[i], footers.sources[i].location, err));
    warn_of_letter_case(&footers, snapshot->data_schema, snapshot->session);
    MDR_CHECK(partition_like(snapshot, &footers, arena, err));
    MDR_CHECK(mdr_footers_restate(&footers, store, snapshot->data_schema, arena, err));
    *out = footers.entries;
    *count = footers.count;
cleanup:
    mdr_footers_release(&footers);
    return status;
}
