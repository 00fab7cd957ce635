#include "text/records.h"

static const uint8_t *skip_space(const uint8_t *at) {
    return at + strspn((const char *)at, " \t\r\n");
}

static mdr_text_syntax sniff_syntax(const mdr_window *window) {
    const uint8_t *at = skip_space(window->at);
    if (*at == '[' && *(at = skip_space(at + 1)) == ']') return MDR_TEXT_JSON;
    return *at == '{' ? MDR_TEXT_JSON : MDR_TEXT_CSV;
}

mdr_status mdr_records_open(mdr_records *records, mdr_text_file *file, const mdr_schema *known,
                            mdr_error *err) {
    MDR_TRY(mdr_window_open(&records->window, file, err));
    if (file->syntax == MDR_TEXT_UNKNOWN) file->syntax = sniff_syntax(&records->window);
    records->is_csv = file->syntax == MDR_TEXT_CSV;
    if (!records->is_csv) return MDR_OK;
    return mdr_csv_table_open(&records->csv, &records->window, file, known, &records->record, err);
}

void mdr_records_close(mdr_records *records) {
    mdr_csv_table_close(&records->csv);
    mdr_record_free(&records->record);
    mdr_window_close(&records->window);
}

mdr_status mdr_records_next(mdr_records *records, mdr_error *err) {
    if (records->is_csv)
        return mdr_csv_next_record(&records->csv, &records->window, &records->record, err);
    return mdr_json_next_record(&records->window, &records->place, &records->record, err);
}
