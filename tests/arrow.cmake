# Lets test_arrow.py pass other engines' streams through the library's internals.
add_library(arrow_bridge MODULE arrow_bridge.c)
set_target_properties(arrow_bridge PROPERTIES PREFIX "" SUFFIX ".so")
target_include_directories(arrow_bridge PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(arrow_bridge PRIVATE meander_static ${meander_dependencies})
