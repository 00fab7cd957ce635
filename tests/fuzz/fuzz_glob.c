/* Three lines: a source's glob, a scan pattern, and a path, which may have Hive folders. */
#include "harness.h"
#include "source/hive.h"
#include "source/pattern.h"

void fuzz(mdr_bytes input) {
    const char *glob = fuzz_take_line(&input), *given = fuzz_take_line(&input);
    const char *path = fuzz_take_line(&input);
    mdr_properties folders;
    SUCCEEDS(mdr_hive_parse(&folders, path, &fuzz_arena, &fuzz_error));
    mdr_source_tree tree = {"/source"};
    mdr_pattern pattern, excluded;
    if (!SUCCEEDS(mdr_pattern_compile(&tree.glob, glob, &fuzz_arena, &fuzz_error))) return;
    bool is_admitted = mdr_source_tree_admits(&tree, path, false);
    if (SUCCEEDS(mdr_pattern_intersect(&pattern, &tree, given, &fuzz_arena, &fuzz_error))) {
        mdr_patterns_cover((mdr_patterns){&pattern, 1}, path);
        REQUIRE(mdr_pattern_spell(&pattern, tree.root, &fuzz_arena));
        REQUIRE(mdr_pattern_prefix(&pattern, &fuzz_arena));
    }
    if (SUCCEEDS(mdr_pattern_exclusion(&excluded, &tree, given, &fuzz_arena, &fuzz_error)))
        tree.excluded = (mdr_patterns){&excluded, 1};
    mdr_source_tree_admits(&tree, path, true);
    REQUIRE(is_admitted || !mdr_source_tree_admits(&tree, path, false));
}
