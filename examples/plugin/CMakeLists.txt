# Builds on its own, against an installed Meander:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(meander_audit LANGUAGES C)

# A plug-in needs only the headers. It does not link the library.
find_path(MEANDER_INCLUDE_DIR meander/storage.h REQUIRED)
add_library(audit MODULE audit.c)
target_include_directories(audit PRIVATE ${MEANDER_INCLUDE_DIR})
set_target_properties(audit PROPERTIES PREFIX "" C_STANDARD 11 C_VISIBILITY_PRESET hidden)
