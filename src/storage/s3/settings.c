#include "storage/s3/settings.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "storage/http/remote.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define NAME_CHARACTERS LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ-._"

typedef struct {
    mdr_properties options;
    mdr_arena *arena;
    const char *profile;
    bool has_profile, lacks_memory;
    MDR_ARRAY(mdr_property) entries; /* The profile's. The first of a key counts. */
} sources;

static bool is_made_of(const char *text, const char *characters) {
    return !text[strspn(text, characters)];
}

bool mdr_s3_is_region(const char *text) {
    return *text && strlen(text) < MDR_S3_REGION_SIZE && is_made_of(text, LOWER_AND_DIGITS "-_");
}

static const char *keep(sources *from, const char *text) {
    const char *copy = text ? mdr_arena_strdup(from->arena, text) : NULL;
    from->lacks_memory |= text && !copy;
    return copy;
}

static char *trim(char *text) {
    text += strspn(text, " \t");
    size_t size = strlen(text);
    while (size && strchr(" \t\r\n", text[size - 1])) size--;
    text[size] = '\0';
    return text;
}

static bool names_profile(char *heading, const char *profile) {
    heading[strcspn(heading, "]")] = '\0';
    heading = trim(heading + 1);
    if (mdr_starts_with(heading, "profile ")) heading = trim(heading + strlen("profile "));
    return strcmp(heading, profile) == 0;
}

/* The settings nested under "s3 =" count as the profile's own, and other services' are skipped. */
static void read_entries(sources *from, FILE *file) {
    char line[16384];
    bool is_ours = false, in_other_service = false;
    while (fgets(line, sizeof line, file)) {
        bool is_indented = *line == ' ' || *line == '\t';
        char *key = trim(line), *equals = strchr(key, '=');
        if (*key == '[') {
            from->has_profile |= is_ours = names_profile(key, from->profile);
            in_other_service = false;
            continue;
        }
        if (!is_ours || !equals || *key == '#' || *key == ';') continue;
        if (is_indented && in_other_service) continue;
        *equals = '\0';
        const char *value = trim(equals + 1);
        key = trim(key);
        in_other_service = !*value && strcmp(key, "s3") != 0;
        if (!*value) continue;
        mdr_property entry = {keep(from, key), keep(from, value)};
        if (!entry.key || !MDR_ARRAY_PUSH(&from->entries, entry)) from->lacks_memory = true;
    }
}

static void read_profile_file(sources *from, const char *variable, const char *name) {
    const char *path = mdr_remote_setting(from->options, NULL, variable), *home = getenv("HOME");
    if (!path && home && !(path = mdr_arena_format(from->arena, "%s/.aws/%s", home, name)))
        from->lacks_memory = true;
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file) return;
    read_entries(from, file);
    fclose(file);
}

static const char *from_profile(const sources *from, const char *key) {
    return mdr_properties_get((mdr_properties){from->entries.items, from->entries.count}, key);
}

static const char *setting(sources *from, const char *option, const char *variable,
                           const char *older_variable, const char *profile_key) {
    const char *value = mdr_remote_setting(from->options, option, variable);
    if (!value) value = mdr_remote_setting(from->options, NULL, older_variable);
    if (!value && profile_key) value = from_profile(from, profile_key);
    return keep(from, value);
}

static mdr_status read_switch(bool *on, const sources *from, const char *key, mdr_error *err) {
    const char *text = mdr_properties_get(from->options, key);
    *on = text && strcmp(text, "true") == 0;
    if (!text || *on || strcmp(text, "false") == 0) return MDR_OK;
    return mdr_fail(err, MDR_INVALID, "the option %s must be true or false", key);
}

static bool fits_a_header(const char *text) {
    for (; text && *text; text++)
        if (*text <= ' ' || *text > '~') return false;
    return true;
}

/* All three parts come from one source, so that a token never goes with another's key. */
static mdr_status read_credentials(mdr_s3_settings *out, sources *from, mdr_error *err) {
    static const char *const names[][3] = {
        {"s3-access-key-id", "s3-secret-access-key", "s3-session-token"},
        {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"},
        {"aws_access_key_id", "aws_secret_access_key", "aws_session_token"}};
    enum { OPTIONS, VARIABLES, PROFILE };
    for (int source = OPTIONS; source <= PROFILE; source++) {
        if (source == VARIABLES && mdr_properties_get(from->options, "s3-profile")) continue;
        const char **parts[] = {&out->key_id, &out->secret, &out->token};
        for (size_t i = 0; i < MDR_COUNT_OF(parts); i++) {
            const char *name = names[source][i];
            *parts[i] =
                setting(from, source == OPTIONS ? name : NULL, source == VARIABLES ? name : NULL,
                        NULL, source == PROFILE ? name : NULL);
            if (parts[i] != &out->secret && !fits_a_header(*parts[i]))
                return mdr_fail(err, MDR_INVALID, "%s holds a space or a line break", name);
        }
        if (out->key_id && out->secret) return MDR_OK;
        if (out->key_id || out->secret)
            return mdr_fail(err, MDR_INVALID, "S3 needs both %s and %s", names[source][0],
                            names[source][1]);
    }
    return mdr_fail(err, MDR_INVALID,
                    "found no S3 credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or a "
                    "profile with keys, or use --option s3-anonymous=true");
}

static mdr_status read_endpoint(mdr_s3_settings *out, sources *from, mdr_error *err) {
    const char *url =
        setting(from, "s3-endpoint", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "endpoint_url");
    out->scheme = url && mdr_starts_with(url, "http://") ? "http" : "https";
    out->base_path = "";
    if (!url) return MDR_OK;
    bool has_scheme = mdr_starts_with(url, "http://") || mdr_starts_with(url, "https://");
    const char *host = has_scheme ? url + strlen(out->scheme) + strlen("://") : "";
    size_t host_size = strspn(host, NAME_CHARACTERS ":[]");
    const char *path = host + host_size;
    if (!host_size || (*path && *path != '/') || !is_made_of(path, NAME_CHARACTERS "/"))
        return mdr_fail(
            err, MDR_INVALID,
            "the S3 endpoint must look like https://host:port, with no user or password");
    size_t path_size = strlen(path);
    while (path_size && path[path_size - 1] == '/') path_size--;
    out->host = mdr_arena_copy(from->arena, host, host_size);
    out->base_path = mdr_arena_copy(from->arena, path, path_size);
    return mdr_allocated(out->host && out->base_path, err);
}

static mdr_status read_addressing(mdr_s3_settings *out, sources *from, const char *bucket,
                                  mdr_error *err) {
    if (!is_made_of(bucket, NAME_CHARACTERS) || *bucket == '.')
        return mdr_fail(err, MDR_INVALID,
                        "\"%s\" is not a bucket's name; a server is named by AWS_ENDPOINT_URL",
                        bucket);
    const char *style = setting(from, "s3-addressing", NULL, NULL, "addressing_style");
    /* Amazon's certificates do not cover a name with dots. */
    if (!style || strcmp(style, "auto") == 0)
        out->bucket_in_host = !out->host && is_made_of(bucket, LOWER_AND_DIGITS "-");
    else if (strcmp(style, "virtual") == 0)
        out->bucket_in_host = true;
    else if (strcmp(style, "path") != 0)
        return mdr_fail(err, MDR_INVALID, "the option s3-addressing must be auto, path or virtual");
    return MDR_OK;
}

static mdr_status read_all(mdr_s3_settings *out, sources *from, const char *bucket,
                           mdr_error *err) {
    const char *named = mdr_remote_setting(from->options, "s3-profile", "AWS_PROFILE");
    from->profile = named ? named : "default";
    read_profile_file(from, "AWS_SHARED_CREDENTIALS_FILE", "credentials");
    read_profile_file(from, "AWS_CONFIG_FILE", "config");
    if (named && !from->has_profile)
        return mdr_fail(err, MDR_INVALID, "no AWS profile is named \"%s\"", named);
    bool is_anonymous;
    MDR_TRY(read_switch(&is_anonymous, from, "s3-anonymous", err));
    MDR_TRY(read_switch(&out->unsafe_commits, from, "s3-unsafe-commits", err));
    if (!is_anonymous) MDR_TRY(read_credentials(out, from, err));
    out->ca_file = setting(from, NULL, "AWS_CA_BUNDLE", NULL, "ca_bundle");
    out->region = setting(from, "s3-region", "AWS_REGION", "AWS_DEFAULT_REGION", "region");
    if (!out->region) out->region = "us-east-1";
    if (!mdr_s3_is_region(out->region))
        return mdr_fail(err, MDR_INVALID, "\"%s\" is not an S3 region", out->region);
    MDR_TRY(read_endpoint(out, from, err));
    return read_addressing(out, from, bucket, err);
}

mdr_status mdr_s3_settings_read(mdr_s3_settings *out, mdr_properties options, const char *bucket,
                                mdr_arena *arena, mdr_error *err) {
    *out = (mdr_s3_settings){0};
    sources from = {options, arena};
    mdr_status status = read_all(out, &from, bucket, err);
    mdr_free(from.entries.items);
    return from.lacks_memory ? mdr_no_memory(err) : status;
}
