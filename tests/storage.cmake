# A plug-in for test_storage.py and test_encryption.py, alone in its folder.
add_library(storage_doubles MODULE storage_doubles.c)
set_target_properties(storage_doubles PROPERTIES PREFIX "" SUFFIX ".so"
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)
target_include_directories(storage_doubles PRIVATE ${PROJECT_SOURCE_DIR}/include)
